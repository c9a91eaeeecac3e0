#pragma once

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#define CPPHTTPLIB_HEADER_MAX_COUNT 50
// How often the thread of an idle connection wakes.
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 900'000
#include <httplib.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace pgresidue {

// An HTTP server on which a slow caller holds up nobody else. The library's own shares a pool of
// threads, and times each read, so a byte now and then keeps a thread for ever. Here each
// connection has its own thread and a deadline, and one past the limit is closed at once.
class BoundedServer final : public httplib::Server {
 public:
  // Speaks TLS unless `certificate` is empty.
  BoundedServer(int max_connections, const std::string& certificate, const std::string& key);
  // Closes every connection, and waits for their threads. It must have stopped listening.
  ~BoundedServer() override;

  bool is_valid() const override { return tls_ == nullptr || tls_->is_valid(); }

 private:
  using Clock = std::chrono::steady_clock;

  bool process_and_close_socket(socket_t socket) override;
  void Converse(socket_t socket);
  void Allow(socket_t socket, Clock::duration time);
  void Close(socket_t socket);
  void CutOffLateConnections();

  const int max_connections_;
  const std::unique_ptr<httplib::SSLServer> tls_;  // Only holds the certificate.
  std::mutex mutex_;
  std::condition_variable closed_;
  std::map<socket_t, Clock::time_point> deadlines_;  // Of all open connections.
  bool closing_ = false;
  std::thread watchdog_;
};

}  // namespace pgresidue
