#include "server/api/listeners.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace pgresidue {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr address = {};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

// gRPC would take a socket over from whoever listens on it.
absl::Status CheckIsFree(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (!std::filesystem::exists(status)) return absl::OkStatus();
  if (!std::filesystem::is_socket(status)) {
    return absl::FailedPreconditionError(absl::StrCat("--listen: ", path, " is not a socket"));
  }
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool is_stale =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED;
  close(probe);
  if (is_stale) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("--listen: ", path, " is in use"));
}

}  // namespace

absl::StatusOr<Listener> ParseListener(const std::string& text, bool has_tls,
                                       std::string_view flag) {
  if (std::string_view rest = text; absl::ConsumePrefix(&rest, "unix:") && !rest.empty()) {
    const std::string path = std::filesystem::absolute(rest).lexically_normal();
    if (path.size() >= sizeof(sockaddr_un::sun_path)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--listen: a socket's path may have 107 bytes, and ", path, " has ", path.size()));
    }
    RETURN_IF_ERROR(CheckIsFree(path));
    return Listener{"unix:" + path, path};
  }
  const std::size_t colon = text.rfind(':');
  const std::string host = text.substr(0, colon);
  int port = -1;
  const bool is_plain_host =
      !host.empty() && (host.find(':') == std::string::npos || host[0] == '[');
  if (colon == std::string::npos || !is_plain_host || host == "unix-abstract" ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, ": '", text,
        flag == "--listen" ? "' is neither unix:PATH nor HOST:PORT" : "' is not HOST:PORT"));
  }
  if (!has_tls && !IsLoopback(host)) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, ": ", text, " is beyond loopback, so it needs --tls-cert and --tls-key"));
  }
  return Listener{text, ""};
}

}  // namespace pgresidue
