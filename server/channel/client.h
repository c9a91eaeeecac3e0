#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "google/protobuf/message.h"

namespace pgresidue {

// How to reach a service that listens.
struct Endpoint {
  std::string address;  // "unix:PATH", "HOST:PORT", or "tls://HOST:PORT" to insist on TLS.
  std::string token;
  std::string tls_ca;  // PEM certificates to trust instead of the system's. It implies TLS.
};

// A gRPC channel to VerifierService. Methods go by name, such as "GetRun", or by their whole path,
// which keeps gRPC's headers in one file. Errors have the call's status. Thread-safe.
class Client {
 public:
  // Uses TLS beyond loopback, so a token never crosses a network in the clear. Connects lazily.
  static absl::StatusOr<std::unique_ptr<Client>> To(const Endpoint& endpoint);
  // Takes over a connected socket.
  static std::unique_ptr<Client> OnSocket(int socket);
  virtual ~Client() = default;

  struct Receiver {
    std::function<absl::Status(std::string_view message)> on_message;
    // If set, asked every 100 ms and after each message; false ends the call with CANCELLED.
    std::function<bool()> keep_waiting;
  };

  // Sends one message and receives any number. A timeout of 0 is none.
  virtual absl::Status Exchange(std::string_view method, std::string_view request,
                                std::chrono::seconds timeout, const Receiver& receiver) = 0;

  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method, const google::protobuf::Message& request,
                                std::chrono::seconds timeout = std::chrono::seconds(60)) {
    Response response;
    RETURN_IF_ERROR(Exchange(method, request.SerializeAsString(), timeout,
                             {[&](std::string_view bytes) { return Parse(bytes, response); }}));
    return response;
  }

  static absl::Status Parse(std::string_view bytes, google::protobuf::Message& message);
};

}  // namespace pgresidue
