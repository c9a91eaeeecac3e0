#include "server/api/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>
#include <grpcpp/support/server_interceptor.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "pgresidue/v1/service.grpc.pb.h"
#include "server/api/listeners.h"
#include "server/api/service.h"
#include "server/scheduler/log.h"

namespace pgresidue {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBufferBytes = 256 << 20;
constexpr int kSpareThreads = 100;
constexpr int kReflectionCalls = 16;
constexpr int kCallsOfAConnection = 1000;
constexpr auto kHandshakeTime = 30s;
constexpr auto kIdleTime = 5min;

// A call of reflection needs no token, and has a thread for as long as its caller keeps it open.
class ReflectionLimit final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    if (!std::string_view(info->method()).starts_with("/grpc.reflection.")) return nullptr;
    return new Call(open_, *info->server_context());
  }

 private:
  class Call final : public grpc::experimental::Interceptor {
   public:
    Call(std::shared_ptr<std::atomic<int>> open, grpc::ServerContextBase& context)
        : open_(std::move(open)), context_(context), is_excess_(++*open_ > kReflectionCalls) {}
    ~Call() override { --*open_; }

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      if (std::exchange(is_excess_, false)) context_.TryCancel();
      batch->Proceed();
    }

   private:
    const std::shared_ptr<std::atomic<int>> open_;
    grpc::ServerContextBase& context_;
    bool is_excess_;
  };

  const std::shared_ptr<std::atomic<int>> open_ = std::make_shared<std::atomic<int>>(0);
};

class Handlers final : public v1::VerifierService::Service {
 public:
  explicit Handlers(pgresidue::Service& service) : service_(service) {}

#define PGRESIDUE_UNARY(Method, Response)                                               \
  grpc::Status Method(grpc::ServerContext* context, const v1::Method##Request* request, \
                      std::add_pointer_t<Response> response) override {                 \
    return Handle(#Method, *context, [&](const Caller& caller) -> absl::Status {        \
      ASSIGN_OR_RETURN(*response, service_.Method(caller, *request));                   \
      return absl::OkStatus();                                                          \
    });                                                                                 \
  }

  PGRESIDUE_UNARY(CreateRun, v1::Run)
  PGRESIDUE_UNARY(GetRun, v1::Run)
  PGRESIDUE_UNARY(CancelRun, v1::Run)
  PGRESIDUE_UNARY(DeleteRun, google::protobuf::Empty)
  PGRESIDUE_UNARY(ListRuns, v1::ListRunsResponse)
  PGRESIDUE_UNARY(ListFindings, v1::ListFindingsResponse)
  PGRESIDUE_UNARY(CompareRuns, v1::CompareRunsResponse)
  PGRESIDUE_UNARY(MergeRuns, v1::Run)
  PGRESIDUE_UNARY(GetServerInfo, v1::ServerInfo)
  PGRESIDUE_UNARY(ListBuilds, v1::ListBuildsResponse)
  PGRESIDUE_UNARY(PruneBuilds, v1::PruneBuildsResponse)
  PGRESIDUE_UNARY(CreateToken, v1::Token)
  PGRESIDUE_UNARY(ListTokens, v1::ListTokensResponse)
  PGRESIDUE_UNARY(DeleteToken, google::protobuf::Empty)
#undef PGRESIDUE_UNARY

  grpc::Status WatchRun(grpc::ServerContext* context, const v1::WatchRunRequest* request,
                        grpc::ServerWriter<v1::RunEvent>* writer) override {
    return Handle("WatchRun", *context, [&](const Caller& caller) {
      writer->SendInitialMetadata();
      return service_.WatchRun(caller, *request, StreamTo(*context, *writer));
    });
  }

  grpc::Status ReadArtifact(grpc::ServerContext* context, const v1::ReadArtifactRequest* request,
                            grpc::ServerWriter<v1::ReadArtifactResponse>* writer) override {
    return Handle("ReadArtifact", *context, [&](const Caller& caller) {
      return service_.ReadArtifact(caller, *request, StreamTo(*context, *writer));
    });
  }

  grpc::Status RenderReport(grpc::ServerContext* context, const v1::RenderReportRequest* request,
                            grpc::ServerWriter<v1::RenderReportResponse>* writer) override {
    return Handle("RenderReport", *context, [&](const Caller& caller) {
      return service_.RenderReport(caller, *request, StreamTo(*context, *writer));
    });
  }

 private:
  template <typename Response>
  static pgresidue::Service::Stream<Response> StreamTo(grpc::ServerContext& context,
                                                       grpc::ServerWriter<Response>& writer) {
    return {[&writer](const Response& response) { return writer.Write(response); },
            [&context] { return context.IsCancelled(); }};
  }

  absl::StatusOr<Caller> Identify(const grpc::ServerContext& context) {
    // Only the owner can open the socket file, or hold a private service's connection.
    if (service_.config().listen().empty() || context.peer().starts_with("unix:")) {
      return Caller{"", v1::ROLE_ADMIN};
    }
    const auto header = context.client_metadata().find("authorization");
    if (header == context.client_metadata().end()) return service_.Authenticate("");
    return service_.Authenticate({header->second.data(), header->second.size()});
  }

  grpc::Status Handle(std::string_view method, const grpc::ServerContext& context,
                      const std::function<absl::Status(const Caller&)>& call) {
    const auto start = std::chrono::steady_clock::now();
    const absl::StatusOr<Caller> caller = Identify(context);
    absl::Status status = caller.status();
    if (status.ok() && std::chrono::system_clock::now() >= context.deadline()) {
      status = absl::DeadlineExceededError("the deadline passed before the call began");
    }
    if (status.ok()) status = call(*caller);
    const auto elapsed = std::chrono::steady_clock::now() - start;
    Log("rpc", {{"method", method},
                {"peer", context.peer()},
                {"caller", caller.ok() ? caller->name : ""},
                {"code", absl::StatusCodeToString(status.code())},
                {"error", status.message()},
                {"milliseconds", absl::StrCat(elapsed / 1ms)}});
    // gRPC sends the message as a header, and clients refuse long headers.
    return {static_cast<grpc::StatusCode>(status.code()),
            std::string(status.message().substr(0, 2000))};
  }

  pgresidue::Service& service_;
};

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> TcpCredentials(
    const v1::ServiceConfig& config) {
  if (config.tls_cert().empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  auto& pair = options.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(pair.cert_chain, ReadFile(config.tls_cert()));
  ASSIGN_OR_RETURN(pair.private_key, ReadFile(config.tls_key()));
  return grpc::SslServerCredentials(options);
}

void SetLimits(const v1::ServiceConfig& config, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(config.limits().request_bytes()));
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(kBufferBytes)
                               .SetMaxThreads(config.limits().watchers() + kSpareThreads));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A private connection cannot be made again, so it must outlast Ctrl-Z.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             config.listen().empty() ? INT_MAX : 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  if (config.listen().empty()) {
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    return;
  }
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, config.connections());
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kCallsOfAConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, int{kHandshakeTime / 1ms});
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, int{kIdleTime / 1ms});
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(std::make_unique<ReflectionLimit>());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
}

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Service& service) : service_(service), handlers_(service) {}

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    service_.EndWatches();
    server_->Shutdown(std::chrono::system_clock::now() + 500ms);
  }

  absl::Status Start() {
    const v1::ServiceConfig& config = service_.config();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.RegisterService(&handlers_);
    SetLimits(config, builder);
    ASSIGN_OR_RETURN(const auto tcp_credentials, TcpCredentials(config));
    std::vector<int> ports(config.listen_size());
    for (const std::string& text : config.listen()) {
      ASSIGN_OR_RETURN(const Listener listener, ParseListener(text, !config.tls_cert().empty()));
      builder.AddListeningPort(
          listener.address,
          listener.socket_path.empty() ? tcp_credentials : grpc::InsecureServerCredentials(),
          &ports[addresses_.size()]);
      addresses_.push_back(listener.address);
    }
    // The socket file must never be open to others, not even until a chmod.
    const mode_t mask = umask(0177);
    server_ = builder.BuildAndStart();
    umask(mask);
    if (server_ == nullptr) {
      return absl::FailedPreconditionError(
          "cannot listen; an address is in use or cannot be bound, or the TLS files are wrong");
    }
    for (std::size_t i = 0; i < ports.size(); ++i) {
      std::string& address = addresses_[i];
      if (address.starts_with("unix:")) continue;
      address = absl::StrCat(address.substr(0, address.rfind(':') + 1), ports[i]);
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::VerifierService::service_full_name(),
                                                       true);
    return absl::OkStatus();
  }

  const std::vector<std::string>& addresses() const override { return addresses_; }

  absl::StatusOr<int> Connect() override {
    std::array<int, 2> ends;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return absl::UnavailableError(absl::StrCat("cannot make a socket: ", std::strerror(errno)));
    }
    grpc::AddInsecureChannelFromFd(server_.get(), ends[0]);
    return ends[1];
  }

  void ReportDraining() override { server_->GetHealthCheckService()->SetServingStatus(false); }

 private:
  Service& service_;
  Handlers handlers_;
  std::vector<std::string> addresses_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Service& service) {
  auto server = std::make_unique<GrpcServer>(service);
  RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace pgresidue
