#include "server/web/web_server.h"

#include <atomic>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "server/api/listeners.h"
#include "server/api/service.h"
#include "server/scheduler/log.h"
#include "server/web/bounded_server.h"
#include "server/web/routes.h"

namespace pgresidue {
namespace {

// A body stays in memory for as long as its reader takes, so few large ones are sent at once.
constexpr std::size_t kLargeBodyBytes = 256 << 10;
constexpr int kLargeBodies = 32;

int HttpStatus(const absl::Status& error) {
  if (absl::IsUnauthenticated(error)) return httplib::Unauthorized_401;
  if (absl::IsNotFound(error)) return httplib::NotFound_404;
  return absl::IsInvalidArgument(error) ? httplib::BadRequest_400 : httplib::ServiceUnavailable_503;
}

// A browser sends what its user types as the name and password of Basic; either may be the token.
std::string AsBearer(const std::string& authorization) {
  constexpr std::string_view kBasic = "Basic ";
  std::string pair;
  if (!absl::StartsWithIgnoreCase(authorization, kBasic) ||
      !absl::Base64Unescape(authorization.substr(kBasic.size()), &pair))
    return authorization;
  const std::size_t colon = pair.find(':');
  return "Bearer " + (colon + 1 == pair.size() ? pair.substr(0, colon) : pair.substr(colon + 1));
}

class HttpServer final : public WebServer {
 public:
  explicit HttpServer(Service& service) : service_(service) {}

  ~HttpServer() override {
    if (!thread_.joinable()) return;
    server_->stop();
    thread_.join();
  }

  absl::Status Start() {
    const v1::ServiceConfig& config = service_.config();
    const bool has_tls = !config.tls_cert().empty();
    const std::string& address = config.http();
    if (address.starts_with("unix:"))
      return absl::InvalidArgumentError("--http: it must be HOST:PORT");
    RETURN_IF_ERROR(ParseListener(address, has_tls || config.http_public(), "--http").status());
    server_ =
        std::make_unique<BoundedServer>(config.connections(), config.tls_cert(), config.tls_key());
    Configure();

    const std::string shown = address.substr(0, address.rfind(':'));
    const std::string host = shown.starts_with('[') ? shown.substr(1, shown.size() - 2) : shown;
    int port = 0;
    std::ignore = absl::SimpleAtoi(address.substr(shown.size() + 1), &port);
    const bool bound = port == 0 ? (port = server_->bind_to_any_port(host)) > 0
                                 : server_->bind_to_port(host, port);
    if (!bound) {
      return absl::FailedPreconditionError(
          absl::StrCat("--http: cannot listen on ", address,
                       "; it is in use or cannot be bound, or the TLS files are wrong"));
    }
    url_ = absl::StrCat(has_tls ? "https://" : "http://", shown, ":", port, "/");
    thread_ = std::thread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
    return absl::OkStatus();
  }

  const std::string& url() const override { return url_; }

 private:
  void Configure() {
    // The library's default would share a port that is in use.
    server_->set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_->set_payload_max_length(1024);
    server_->set_keep_alive_timeout(2);
    server_->set_tcp_nodelay(true);
    server_->set_default_headers({{"Content-Security-Policy",
                                   "default-src 'none'; style-src 'self'; img-src 'self'; "
                                   "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
                                  {"X-Content-Type-Options", "nosniff"},
                                  {"Referrer-Policy", "no-referrer"},
                                  {"Cache-Control", "no-store"}});
    server_->set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          Answer(request, response);
          return httplib::Server::HandlerResponse::Handled;
        });
  }

  // Null if all are taken.
  std::shared_ptr<void> TakePlaceForLargeBody() {
    const int taken = ++large_bodies_;
    const std::shared_ptr<void> place(this, [this](void*) { --large_bodies_; });
    return taken <= kLargeBodies ? place : nullptr;
  }

  void Answer(const httplib::Request& request, httplib::Response& response) {
    if (request.method != "GET" && request.method != "HEAD") {
      response.status = httplib::MethodNotAllowed_405;
      response.set_header("Allow", "GET, HEAD");
      response.set_header("Connection", "close");
      return;
    }
    const absl::StatusOr<Caller> caller =
        service_.config().http_public()
            ? Caller()
            : service_.Authenticate(AsBearer(request.get_header_value("Authorization")));
    report::Query query;
    for (const auto& [name, value] : request.params)
      query.emplace(ValidUtf8(name), ValidUtf8(value));
    absl::StatusOr<Resource> found =
        caller.ok() ? Route(service_, ValidUtf8(request.path), query) : caller.status();
    const bool is_large = found.ok() && found->body.size() > kLargeBodyBytes;
    const std::shared_ptr<void> place = is_large ? TakePlaceForLargeBody() : nullptr;
    if (is_large && place == nullptr) {
      found = absl::UnavailableError(
          absl::StrCat(kLargeBodies, " large pages are being sent; try again later."));
    }
    response.status = found.ok() ? httplib::OK_200 : HttpStatus(found.status());
    if (response.status == httplib::Unauthorized_401) {
      response.set_header("WWW-Authenticate",
                          R"(Basic realm="pgresidue: a token as the password")");
      found = absl::UnauthenticatedError(
          "Give a token as the password, with any name. `pgresidue tokens create` makes one.");
    }
    if (!found.ok())
      found = Resource{
          report::ErrorPage(httplib::status_message(response.status), found.status().message())};
    response.set_content(std::move(found->body), found->type);
    // The response holds the place until it has been sent.
    response.content_provider_resource_releaser_ = [place](bool) {};
    // A mistaken address could hold a token, so only the path of a page that exists is logged.
    Log("http", {{"path", response.status == httplib::OK_200 ? request.path : ""},
                 {"peer", request.remote_addr},
                 {"caller", caller.ok() ? caller->name : ""},
                 {"status", absl::StrCat(response.status)}});
  }

  Service& service_;
  std::atomic<int> large_bodies_ = 0;
  std::unique_ptr<BoundedServer> server_;
  std::string url_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(Service& service) {
  auto server = std::make_unique<HttpServer>(service);
  RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace pgresidue
