#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "postgres/build/install.h"
#include "postgres/build/shipped.h"
#include "postgres/source/cache.h"

namespace pgresidue {

// Names and values, in order; a later setting overrides an earlier one.
using Settings = std::vector<std::pair<std::string, std::string>>;

// All that starting a private cluster takes. Copies share what they hold on to.
struct ClusterPlan {
  Install install;  // Runnable.
  std::filesystem::path psql;
  CacheEntry initial_data;
  std::vector<CacheEntry> in_use;  // Those that the install lies in.

  // Holds the library of failures.h, if it could be built.
  std::optional<CacheEntry> failures;

  // Leaves PostgreSQL's own defaults in place of those that suit the search.
  bool stock_settings = false;
  Settings settings;
  // Refuses a setting with a dot that nothing reads. `user_sql` is what the user will run.
  bool checks_custom_settings = false;
  std::string user_sql;
  std::vector<std::pair<std::string, std::string>> setup_scripts;  // Names and contents.
  std::string table_am;
  // A profile's extension that the install has. Each new cluster creates it.
  const ShippedExtension* extension = nullptr;
  // If set, an empty folder of the install's account that takes the data. It stays the caller's.
  std::filesystem::path data_folder;
  // If the install has counters: where all clusters of this plan and its copies add to them.
  std::shared_ptr<GuardedFolder> counts;
};

// Runs initdb, unless the cache has its output. INVALID_ARGUMENT if initdb fails.
absl::StatusOr<ClusterPlan> PlanCluster(const Install& install,
                                        const std::vector<std::string>& initdb_args,
                                        const std::filesystem::path& cache);

// A folder of the server's account, for "data", "log" and the socket.
absl::StatusOr<GuardedFolder> CreateClusterFolder(const Install& install);

// The account that the install's servers run as.
Account Owner(const Install& install);

}  // namespace pgresidue
