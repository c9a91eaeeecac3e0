#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/target.pb.h"
#include "postgres/build/build.h"
#include "postgres/build/shipped.h"
#include "postgres/client/server.h"

namespace pgresidue {

struct ClusterPlan;

struct RegressOptions {
  // Tests to run, after those that set up the suite's shared tables. Empty means all.
  std::vector<std::string> tests;
  // Adds the tests that mention ON COMMIT to `tests`.
  bool on_commit_tests_only = false;
  // Settings beyond the side's own.
  std::vector<v1::Setting> settings;
  // If no test ends for so long, those at work have hung, and fail.
  std::chrono::seconds patience = std::chrono::minutes(2);
  // The artifact that gets the differences, if there are any.
  std::string artifact = "regression.diffs";
};

struct RegressOutcome {
  std::vector<std::string> tests;  // All that ran.
  std::vector<std::string> failed;
};

// One side of a run, built and ready to start any number of servers.
class Side {
 public:
  virtual ~Side() = default;

  virtual const v1::ServerDescription& description() const = 0;

  // The extension that it has in the release that its profile pins, or null.
  virtual const ShippedExtension* pinned_extension() const { return nullptr; }

  // Starts a private cluster with the subject's settings and set-up SQL, or attaches. May be
  // called in a forked child. INVALID_ARGUMENT if the server refuses a setting or the set-up SQL.
  virtual absl::StatusOr<std::unique_ptr<Server>> Start() const = 0;

  // The changes whose lines its servers count; null if they count none.
  virtual const std::vector<ChangedFile>* changes() const { return nullptr; }

  // What Start() follows, for a caller to copy and adapt (plan.h). Null for an attached side.
  virtual const ClusterPlan* plan() const { return nullptr; }

  // Runs PostgreSQL's regression suite, as `make check` does, in a cluster of its own with the
  // side's settings. INVALID_ARGUMENT for an unknown test or a side that we did not build.
  virtual absl::StatusOr<RegressOutcome> Regress(const RegressOptions& options,
                                                 Reporter& reporter) const;
};

struct Sides {
  std::unique_ptr<Side> target;
  std::unique_ptr<Side> baseline;  // Null if there is none.
};

// What a job may need otherwise than the subject says.
struct Variation {
  // By path, the text that a file of the target gets. Its changes are then not counted.
  std::map<std::string, std::string> replaced;
  // Counts what differs from the baseline's source, or else all of these files, or refuses the
  // subject. Otherwise the changes of patches and since a base ref are counted, where they can be.
  bool must_count = false;
  std::vector<std::string> whole_files;
  bool without_baseline = false;
};

// Refuses a subject that contradicts itself or is past a limit. Quick and thread-safe.
absl::Status ValidateSubject(const v1::Subject& subject);

// Fetches, patches and builds what the cache lacks. `assertions` applies to what we build.
// Removes libpq's PG* variables from the process, so no other thread may be running.
absl::StatusOr<Sides> Provision(const v1::Subject& subject, bool assertions,
                                const std::filesystem::path& cache, Reporter& reporter,
                                const Variation& variation = {});

}  // namespace pgresidue
