#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "base/supervisor.h"
#include "jobs/bench/statistics.h"
#include "postgres/client/server.h"

namespace pgresidue::bench {

// What a session can be told to run. Each string is pgbench's input, without a last semicolon.
// pgbench interprets colons and backslashes in it, so a user's SQL or settings must not be in it.
struct Script {
  std::string transaction;
  // Untimed work. In it, ":argument" stands for the number given to Step().
  std::vector<std::string> steps;
};

// Consecutive transactions, as pgbench timed them.
struct Slice {
  std::int64_t transactions = 0;
  double seconds = 0;
  Histogram latencies;
};

// One pgbench client that keeps its connection, and so its temporary tables, between orders.
//
// pgbench cannot be paused, and its own totals would count set-up. So its script waits in a
// \setshell that reads our next order, and the figures come from its per-transaction log.
//
// Belongs to one thread. Errors are CANCELLED after a stop request, DEADLINE_EXCEEDED if an order
// takes 10 minutes, and UNAVAILABLE with pgbench's words if it exits; it is unusable afterwards.
class Pgbench {
 public:
  static absl::StatusOr<std::unique_ptr<Pgbench>> Start(const std::filesystem::path& program,
                                                        const ConnectionParameters& parameters,
                                                        const Script& script);
  Pgbench(const Pgbench&) = delete;
  ~Pgbench();

  // Runs one of the script's steps, by index.
  absl::Status Step(int step, int argument = 0);

  // Runs the script's transaction one or more times.
  absl::StatusOr<Slice> Time(int transactions);

 private:
  Pgbench(GuardedFolder folder, int steps) : folder_(std::move(folder)), steps_(steps) {}

  absl::Status Order(std::int64_t order);
  absl::Status AwaitReady();
  void ReadErrors();
  absl::Status ReadLog();
  // Removes up to so many whole lines from the start of the unread log.
  std::string TakeLines(std::int64_t count);

  const GuardedFolder folder_;
  const int steps_;
  int orders_ = -1;  // A socket: pgbench's standard input.
  int errors_ = -1;
  int log_ = -1;
  std::string unread_log_;
  std::int64_t untimed_lines_ = 0;  // Those that precede the next timed transaction's.
  std::string last_errors_;
  std::optional<Supervised> process_;
};

}  // namespace pgresidue::bench
