#include "server/channel/client.h"

#include <arpa/inet.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace pgresidue {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxResponseBytes = 256 << 20;

bool IsLoopback(const std::string& host) {
  in_addr address = {};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

class GrpcClient final : public Client {
 public:
  GrpcClient(const std::shared_ptr<grpc::Channel>& channel, Endpoint endpoint)
      : stub_(channel), endpoint_(std::move(endpoint)) {}

  absl::Status Exchange(std::string_view method, std::string_view request,
                        std::chrono::seconds timeout, const Receiver& receiver) override {
    grpc::ClientContext context;
    if (timeout > 0s) context.set_deadline(std::chrono::system_clock::now() + timeout);
    if (!endpoint_.token.empty()) context.AddMetadata("authorization", "Bearer " + endpoint_.token);
    grpc::CompletionQueue queue;
    // Waits for the one operation in flight, and says whether it succeeded.
    const auto completes = [&] {
      void* tag = nullptr;
      bool ok = false;
      if (!receiver.keep_waiting) return queue.Next(&tag, &ok) && ok;
      do {
        if (!receiver.keep_waiting()) context.TryCancel();
      } while (queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + 100ms) ==
               grpc::CompletionQueue::TIMEOUT);
      return ok;
    };

    const std::string path =
        absl::StrCat(method.starts_with('/') ? "" : "/pgresidue.v1.VerifierService/", method);
    const auto call = stub_.PrepareCall(&context, path, &queue);
    absl::Status received;
    call->StartCall(this);
    if (completes()) {
      const grpc::Slice bytes(request.data(), request.size());
      call->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, this);
      completes();
      for (grpc::ByteBuffer buffer; call->Read(&buffer, this), completes(); buffer.Clear()) {
        grpc::Slice message;
        if (!received.ok() || !buffer.DumpToSingleSlice(&message).ok()) continue;
        received =
            receiver.on_message({reinterpret_cast<const char*>(message.begin()), message.size()});
        if (!received.ok()) context.TryCancel();
      }
    }
    grpc::Status status;
    call->Finish(&status, this);
    completes();
    queue.Shutdown();
    RETURN_IF_ERROR(received);
    const bool unreachable =
        status.error_code() == grpc::StatusCode::UNAVAILABLE && !endpoint_.address.empty();
    return {static_cast<absl::StatusCode>(status.error_code()),
            absl::StrCat(unreachable ? "the service at " + endpoint_.address + ": " : "",
                         status.error_message())};
  }

 private:
  grpc::GenericStub stub_;
  const Endpoint endpoint_;
};

grpc::ChannelArguments CommonArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  return arguments;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::To(const Endpoint& endpoint) {
  if (!std::ranges::all_of(endpoint.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("PGRESIDUE_TOKEN holds characters that no token has");
  }
  grpc::ChannelArguments arguments = CommonArguments();
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2'000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  std::string_view address = endpoint.address;
  std::string target;
  if (absl::ConsumePrefix(&address, "unix:") && !address.empty()) {
    target = "unix:" + std::filesystem::absolute(address).lexically_normal().string();
  } else {
    const bool insists = absl::ConsumePrefix(&address, "tls://");
    const std::size_t colon = address.rfind(':');
    if (int port = 0; colon == std::string_view::npos || address.find('/') != std::string::npos ||
                      !absl::SimpleAtoi(address.substr(colon + 1), &port)) {
      return absl::InvalidArgumentError("the server's address must be unix:PATH or HOST:PORT");
    }
    const bool is_loopback = IsLoopback(std::string(address.substr(0, colon)));
    if (is_loopback) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    if (insists || !is_loopback || !endpoint.tls_ca.empty()) {
      credentials = grpc::SslCredentials({.pem_root_certs = endpoint.tls_ca});
    }
    target = absl::StrCat("dns:///", address);
  }
  return std::make_unique<GrpcClient>(grpc::CreateCustomChannel(target, credentials, arguments),
                                      endpoint);
}

std::unique_ptr<Client> Client::OnSocket(int socket) {
  grpc::ChannelArguments arguments = CommonArguments();
  // A ping that Ctrl-Z leaves unanswered would close the connection.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return std::make_unique<GrpcClient>(
      grpc::CreateCustomInsecureChannelFromFd("private", socket, arguments), Endpoint());
}

absl::Status Client::Parse(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the service sent a malformed ", message.GetTypeName()));
}

}  // namespace pgresidue
