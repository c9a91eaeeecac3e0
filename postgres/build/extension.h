#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "postgres/build/install.h"
#include "postgres/source/cache.h"
#include "postgres/source/source.h"

namespace pgresidue {

struct Extension {
  CacheEntry entry;
  std::filesystem::path addition;  // For Install::additions.
  std::vector<std::string> names;  // Such as "myam 1.0".
};

// Builds a PGXS extension against an install, which it does not write to, unless the cache has it.
// INVALID_ARGUMENT if it does not compile, or the install lacks PGXS.
absl::StatusOr<Extension> BuildExtension(const Source& source, const Install& install,
                                         const std::filesystem::path& cache, Reporter& reporter);

}  // namespace pgresidue
