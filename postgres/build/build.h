#pragma once

// Builds of PostgreSQL, cached by source, patches and options.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/guarded_folder.h"
#include "base/reporter.h"
#include "base/status.h"
#include "postgres/build/instrument.h"
#include "postgres/patch/patch.h"
#include "postgres/source/cache.h"
#include "postgres/source/source.h"

namespace pgresidue {

struct Recipe {
  Source source;
  std::vector<PatchFile> patches;
  bool assertions = true;
  std::vector<std::string> configure_args;
  bool sanitize = false;
  // By path, the text that a file gets after the patches.
  std::map<std::string, std::string> replaced;
  // If set, the build keeps its changes, and counts and traces them.
  std::optional<ChangeScope> scope;
  // Files of the source that are under test, and so are compiled as those that a patch changes.
  std::vector<std::string> changed_files;

  // These do not affect the result.
  std::string title;
  std::vector<v1::PassedOver> passed_over;
  std::string log_artifact = "build.log";
  absl::StatusCode on_failure = absl::StatusCode::kInvalidArgument;
};

inline constexpr char kChangesFolder[] = "changes";

// One build, in two steps so that a run can refuse a bad patch before it compiles anything. Any
// number of processes may make the same build, and any may be killed.
class Build {
 public:
  // Unless the cache has the build, takes a copy of the source and patches it.
  static absl::StatusOr<Build> Prepare(Recipe recipe, const std::filesystem::path& cache,
                                       Reporter& reporter);

  // Unless the cache has the build, compiles it, starting from the nearest compiled tree. The entry
  // holds the prefix "install" and, if the source has it, the compiled suite "regress". With a
  // scope, its folder kChangesFolder is for LoadChanges().
  absl::StatusOr<CacheEntry> Finish(Reporter& reporter);

  const Recipe& recipe() const { return recipe_; }

  // Whether this one of the recipe's patches applies only with some of its context ignored.
  bool TakesFuzz(const PatchFile& patch) const;

 private:
  Build() = default;
  absl::Status WriteSource(Reporter& reporter);
  absl::Status Compile(const std::filesystem::path& destination, Reporter& reporter);
  std::filesystem::path patched() const { return scratch_->path() / "source"; }

  Recipe recipe_;
  std::filesystem::path cache_;
  std::vector<std::string> arguments_;
  std::string options_key_;
  CacheEntry entry_;
  std::optional<GuardedFolder> scratch_;
  Manifest manifest_;  // Of the patched source.
  std::string fuzz_;   // The digests of the diffs of the patches that took fuzz.
  std::vector<ChangedFile> changes_;
  Instrumentation instrumentation_;
};

// A folder for work in progress, on the cache's file system.
absl::StatusOr<GuardedFolder> CreateScratchFolder(const std::filesystem::path& cache);

}  // namespace pgresidue
