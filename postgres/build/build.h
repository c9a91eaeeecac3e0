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
#include "postgres/patch/patch.h"
#include "postgres/source/cache.h"
#include "postgres/source/source.h"

namespace pgresidue {

// Changes to the patched source that are ours, and not the user's.
struct Instruments {
  // By path, the text that a file gets.
  std::map<std::string, std::string> replaced;
  // The files of the server to compile with gcov's counters. The rest stay as fast as they were.
  std::vector<std::string> counted;
};

// Below an install's share folder: gcov's notes for the counted files, by their paths in the
// source.
inline constexpr char kNotesFolder[] = "gcov-notes";

struct Recipe {
  Source source;
  std::vector<PatchFile> patches;
  bool assertions = true;
  std::vector<std::string> configure_args;
  bool sanitize = false;
  Instruments instruments;
  // Files of the source that are under test, and so are compiled as those that a patch changes.
  std::vector<std::string> changed_files;

  // These do not affect the result.
  std::string title;
  std::vector<v1::PassedOver> passed_over;
  std::string log_artifact = "build.log";
  absl::StatusCode on_failure = absl::StatusCode::kInvalidArgument;
};

// One build, in two steps so that a run can refuse a bad patch before it compiles anything. Any
// number of processes may make the same build, and any may be killed.
class Build {
 public:
  // Unless the cache has the build, takes a copy of the source and patches it.
  static absl::StatusOr<Build> Prepare(Recipe recipe, const std::filesystem::path& cache,
                                       Reporter& reporter);

  // Unless the cache has the build, compiles it, starting from the nearest compiled tree. The entry
  // holds the prefix "install" and, if the source has it, the compiled suite "regress".
  absl::StatusOr<CacheEntry> Finish(Reporter& reporter);

  const Recipe& recipe() const { return recipe_; }

  // Whether this one of the recipe's patches applies only with some of its context ignored.
  bool TakesFuzz(const PatchFile& patch) const;

 private:
  Build() = default;
  absl::Status Compile(const std::filesystem::path& destination, Reporter& reporter);
  std::filesystem::path patched() const { return scratch_->path() / "source"; }

  Recipe recipe_;
  std::filesystem::path cache_;
  std::vector<std::string> arguments_;
  std::string options_key_;
  CacheEntry entry_;
  std::optional<GuardedFolder> scratch_;
  Manifest manifest_;  // Of the patched source.
  std::string fuzz_;   // As WritePatched() gives it.
};

// Writes the recipe's source, with its patches, to a new folder. Returns the digests of the diffs
// of those that took fuzz.
absl::StatusOr<std::string> WritePatched(const Recipe& recipe, const std::filesystem::path& folder,
                                         Reporter& reporter);

// A folder for work in progress, on the cache's file system.
absl::StatusOr<GuardedFolder> CreateScratchFolder(const std::filesystem::path& cache);

}  // namespace pgresidue
