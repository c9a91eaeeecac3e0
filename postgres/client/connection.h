#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

struct pg_conn;

namespace pgresidue {

// libpq's connection parameters, by keyword.
using ConnectionParameters = std::map<std::string, std::string>;

using Patience = std::chrono::milliseconds;

inline constexpr char kNullText[] = "(null)";

// The server's answer to one round trip.
struct Reply {
  enum class End { kAnswered, kConnectionLost, kNoAnswer };

  End end = End::kAnswered;
  // Of the first error.
  std::string sqlstate;
  std::string message;
  std::string detail;
  // The message of the first WARNING.
  std::string warning;
  // The first column of every row that any statement returned, and the lines of COPY TO.
  std::vector<std::string> rows;
  // The command tag of each statement that succeeded.
  std::vector<std::string> tags;
  // If the connection keeps them: every row as `psql --no-align` prints it, with kNullText for
  // NULL.
  std::vector<std::string> lines;
  // Whether the error has stopped the whole server.
  bool panic = false;

  bool ok() const { return end == End::kAnswered && sqlstate.empty(); }
};

struct Notice {
  std::string message;
  std::string detail;
};

// A libpq connection on which nothing waits past its deadline or a stop request; both end as
// kNoAnswer, after which the connection is good only for destroying. For one thread.
class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection();

  // Comes first, once. UNAVAILABLE with libpq's words.
  absl::Status Open(ConnectionParameters parameters);

  // The simple query protocol.
  virtual Reply Query(const std::string& sql, Patience patience = std::chrono::seconds(30),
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
  // Whether its process ended before it had read our last statement. One that is told to quit while
  // it sends a reply cannot say why.
  bool ended_while_idle() const { return ended_while_idle_; }
  // Whether the other end has closed it. This sends nothing.
  bool HasEnded() const;
  bool in_transaction() const;
  bool in_failed_transaction() const;
  // Whether replies get their `lines`.
  bool keeps_lines = false;
  std::function<void(const Notice&)> on_notice;
  // Called now and then while the server is silent. True starts the patience afresh.
  std::function<bool()> on_silence;

 private:
  void NoteIfEnded();
  Reply Collect(bool sent, Patience patience, std::string_view copy_data);
  // These are false if the patience ends first. A lost connection shows in the next result.
  bool AwaitInput(int socket);
  bool Receive();
  bool ReceiveCopy(Reply& reply);

  Patience patience_{};
  std::chrono::steady_clock::time_point deadline_;
  pg_conn* connection_ = nullptr;
  bool told_of_crash_ = false;
  bool ended_while_idle_ = false;
  std::string warning_;
};

// Runs SQL on a new connection, for at most 60 s. UNAVAILABLE with libpq's words if there is no
// connection, and INVALID_ARGUMENT with the server's if the SQL fails.
absl::Status ExecuteSql(const ConnectionParameters& parameters, const std::string& sql);

}  // namespace pgresidue
