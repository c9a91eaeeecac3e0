#include "server/web/bounded_server.h"

#include <sys/socket.h>
#include <unistd.h>

#include <system_error>

namespace pgresidue {
namespace {

constexpr std::chrono::seconds kTimeToAsk(30);
constexpr std::chrono::minutes kTimeToRead(5);

// Leaves it to process_and_close_socket() to start a thread.
class AtOnce final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> task) override {
    task();
    return true;
  }
  void shutdown() override {}
};

}  // namespace

BoundedServer::BoundedServer(int max_connections, const std::string& certificate,
                             const std::string& key)
    : max_connections_(max_connections),
      tls_(certificate.empty()
               ? nullptr
               : std::make_unique<httplib::SSLServer>(certificate.c_str(), key.c_str())),
      watchdog_([this] { CutOffLateConnections(); }) {
  new_task_queue = [] { return new AtOnce; };
  set_read_timeout(kTimeToAsk);
  set_write_timeout(kTimeToAsk);
}

BoundedServer::~BoundedServer() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closed_.notify_all();
  watchdog_.join();
}

void BoundedServer::CutOffLateConnections() {
  std::unique_lock lock(mutex_);
  while (!closing_ || !deadlines_.empty()) {
    const bool was_closing = closing_;
    for (const auto& [socket, deadline] : deadlines_) {
      if (closing_ || Clock::now() > deadline) shutdown(socket, SHUT_RDWR);
    }
    closed_.wait_for(lock, std::chrono::seconds(1),
                     [&] { return closing_ && (!was_closing || deadlines_.empty()); });
  }
}

bool BoundedServer::process_and_close_socket(socket_t socket) {
  {
    const std::lock_guard lock(mutex_);
    if (std::ssize(deadlines_) >= max_connections_) {
      constexpr std::string_view kRefusal =
          "HTTP/1.1 503 Too Many Connections\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
      if (tls_ == nullptr) send(socket, kRefusal.data(), kRefusal.size(), MSG_NOSIGNAL);
      close(socket);
      return false;
    }
    deadlines_[socket] = Clock::now() + kTimeToAsk;
  }
  try {
    std::thread([this, socket] {
      Converse(socket);
      Close(socket);
    }).detach();
  } catch (const std::system_error&) {
    Close(socket);  // The machine has no thread left.
  }
  return true;
}

void BoundedServer::Converse(socket_t socket) {
  namespace detail = httplib::detail;
  std::string peer;
  int port = 0;
  detail::get_remote_ip_and_port(socket, peer, port);
  const auto answer = [&](httplib::Stream& stream, bool is_last, bool& is_closed) {
    const bool answered = process_request(stream, peer, port, "", 0, is_last, is_closed,
                                          [&](httplib::Request&) { Allow(socket, kTimeToRead); });
    Allow(socket, kTimeToAsk);
    return answered;
  };
  if (tls_ == nullptr) {
    detail::process_server_socket(svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_,
                                  read_timeout_sec_, 0, write_timeout_sec_, 0, answer);
    return;
  }
  const httplib::tls::session_t session = httplib::tls::create_session(tls_->tls_context(), socket);
  if (session == nullptr) return;
  if (httplib::tls::accept_nonblocking(session, socket, read_timeout_sec_, 0, nullptr)) {
    httplib::tls::shutdown(
        session, detail::process_server_socket_ssl(
                     svr_sock_, session, socket, keep_alive_max_count_, keep_alive_timeout_sec_,
                     read_timeout_sec_, 0, write_timeout_sec_, 0, answer));
  }
  httplib::tls::free_session(session);
}

void BoundedServer::Allow(socket_t socket, Clock::duration time) {
  const std::lock_guard lock(mutex_);
  deadlines_[socket] = Clock::now() + time;
}

// Under the mutex, or the watchdog could shut down another file that has been given this number.
void BoundedServer::Close(socket_t socket) {
  const std::lock_guard lock(mutex_);
  deadlines_.erase(socket);
  shutdown(socket, SHUT_RDWR);
  close(socket);
  if (closing_) closed_.notify_all();
}

}  // namespace pgresidue
