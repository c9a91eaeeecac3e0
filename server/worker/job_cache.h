#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "base/status.h"
#include "postgres/source/cache.h"
#include "server/worker/inputs.h"
#include "server/worker/sandbox.h"

namespace pgresidue {

// The cache as a sandbox sees it: a new folder of its own, into which the entries of other caches
// are mounted read-only. It has the path of the shared cache, because a compiled tree records where
// it was compiled.
class JobCache {
 public:
  // An entry comes from the shared cache, or else from the first of `layers` that has it. For a
  // compiled tree the layers come first, since theirs is nearer to the job's source.
  static absl::StatusOr<JobCache> Mount(const std::filesystem::path& shared,
                                        const std::vector<std::filesystem::path>& layers,
                                        Sandbox& sandbox);

  // Moves the entries that the job made into the first layer. With `renew_trees`, the source that
  // it compiled last is what later builds start from. Returns where the builds are on the host. The
  // sandbox must have ended; nothing that it left is trusted to be what it seems.
  Aliases Keep(bool renew_trees);

 private:
  absl::Status MountEntry(const CacheEntry& entry, Sandbox& sandbox);

  std::filesystem::path place_;
  std::filesystem::path folder_;
  std::filesystem::path layer_;
  std::map<std::filesystem::path, CacheEntry> mounted_;  // By KIND/KEY.
};

}  // namespace pgresidue
