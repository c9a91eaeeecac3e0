#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "jobs/bench/pgbench.h"
#include "jobs/bench/workload.h"
#include "postgres/cluster/cluster.h"

namespace pgresidue {
class Side;
}

namespace pgresidue::bench {

// What all the servers of a run have in common.
struct Setup {
  std::filesystem::path pgbench;
  // For private clusters: they override PostgreSQL's defaults, and the subject's override them.
  Settings settings;
  std::vector<std::string> session_sql;
  // That of a user's script.
  std::string transaction;
  // Whether each cell's limit is measured too.
  bool limit = false;
  // What the target's sessions get beside their variant's settings.
  Settings target_settings;
};

// Starts a cluster with the setup's settings, the side's and then `variant`, or attaches.
absl::StatusOr<std::unique_ptr<Server>> StartServer(const Setup& setup, const Side& side,
                                                    const Settings& variant = {},
                                                    const std::filesystem::path& data_folder = {});

// A pgbench session with its tables, ready to be timed. Unless the side is attached, it has a
// server to itself: every truncation sends the other backends of a server an invalidation.
class Session {
 public:
  // Sets the workload's session SQL and settings, and its prefix if `global`. FAILED_PRECONDITION
  // if the server has no global temporary tables.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const Setup& setup, const Side& side,
                                                       Workload workload, bool global,
                                                       const Settings& variant,
                                                       const std::filesystem::path& data_dir);

  absl::StatusOr<Slice> Time(int transactions);

  // Checks that the commits emptied their table, and drops the tables from an attached server.
  absl::Status Finish();

  // Where a private cluster's data is; otherwise empty.
  std::filesystem::path folder() const;

 private:
  Session(const Setup& setup, Workload workload) : setup_(setup), workload_(std::move(workload)) {}

  absl::Status Prepare();
  // Replaces the session with a new one.
  absl::Status Connect();
  absl::Status Empty();
  absl::Status InBatches(Step step, int tables);
  // Adds the end of the server's log to a failure.
  absl::Status Explain(const absl::Status& status);

  const Setup& setup_;
  Workload workload_;
  std::optional<GuardedFolder> data_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Pgbench> pgbench_;
  int rows_kept_ = 0;  // In a table that preserves them.
};

}  // namespace pgresidue::bench
