#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "verifier/execute/history.h"
#include "verifier/postgres/server.h"

struct pg_conn;

namespace pgresidue {

using Patience = std::chrono::milliseconds;

// The server's answer to one round trip.
struct Reply {
  Outcome::End end = Outcome::End::kAnswered;
  // Of the first error.
  std::string sqlstate;
  std::string message;
  // The first column of every row that any statement returned, and the lines of COPY TO.
  std::vector<std::string> rows;

  bool ok() const { return end == Outcome::End::kAnswered && sqlstate.empty(); }
};

struct Notice {
  std::string_view sqlstate;
  std::string_view message;
  std::string_view detail;
};

// A libpq connection on which nothing waits past its deadline or a stop request; both end as
// kNoAnswer, after which the connection is good only for destroying. For one thread.
class Connection {
 public:
  // UNAVAILABLE with libpq's words.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const ConnectionParameters& parameters);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // The simple query protocol.
  Reply Query(const std::string& sql, Patience patience = std::chrono::seconds(30),
              std::string_view copy_data = "");
  // The extended protocol, with one Sync at the end.
  Reply Pipeline(const std::vector<std::string>& statements, Patience patience);
  // Asks the server to abandon the statement that gave no answer.
  void Cancel();
  // Disconnects and waits for the server's end to close, which is when its process has exited.
  bool Close(Patience patience);

  int backend_pid() const;
  // Whether the server has said that it ends this session because another process crashed.
  bool told_of_crash() const { return told_of_crash_; }
  std::function<void(const Notice&)> on_notice;

 private:
  explicit Connection(pg_conn* connection) : connection_(connection) {}
  Reply Collect(bool sent, Patience patience, std::string_view copy_data);

  pg_conn* connection_;
  bool told_of_crash_ = false;
};

}  // namespace pgresidue
