#pragma once

// The SQL of a benchmark.

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "jobs/bench/pgbench.h"

namespace pgresidue::bench {

constexpr std::array<std::string_view, 3> kWorkloads = {"insert-one", "insert-all", "read-one"};
// What cells call a user's script.
constexpr char kScriptWorkload[] = "script";

// A user's pgbench script as a Script's transaction. INVALID_ARGUMENT if it is empty, is over 64
// KB, or would disturb the script that it becomes a part of.
absl::StatusOr<std::string> TransactionOf(std::string_view bytes);

struct Workload {
  std::string name;  // One of kWorkloads.
  int tables = 0;
  int touched = 0;  // How many of them the session uses.
  bool indexes = false;
  // If set, the tables are global, and their names are this and a number.
  std::string global_prefix;
  std::vector<std::string> session_sql;
  std::vector<std::pair<std::string, std::string>> session_settings;
  // For kScriptWorkload, what TransactionOf() gave.
  std::string transaction;
  // Gives each transaction a key of its own, as a table that keeps its rows needs.
  bool distinct_keys = false;
  bool preserves_rows = false;
};

// Tables are created and dropped this many to a transaction, to fit the default lock table.
constexpr int kBatch = 200;

// The steps of a workload's script. The last four take the number of a batch's first table.
enum Step { kStartSession, kCheckEmpty, kCreate, kUse, kEmpty, kDrop };

Script WorkloadScript(const Workload& workload);

// The tables and the transaction of a built-in workload, for a reader.
std::string SqlForReaders(const Workload& workload);

}  // namespace pgresidue::bench
