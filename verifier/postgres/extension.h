#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"
#include "verifier/postgres/cache.h"
#include "verifier/postgres/install.h"
#include "verifier/postgres/source.h"
#include "verifier/reporter.h"

namespace pgresidue {

struct Extension {
  CacheEntry entry;
  std::filesystem::path addition;  // For Install::additions.
  std::vector<std::string> names;  // Such as "pgtt 4.6.0".
};

// Builds a PGXS extension against an install, which it does not write to, unless the cache has it.
// INVALID_ARGUMENT if it does not compile, or the install lacks PGXS.
absl::StatusOr<Extension> BuildExtension(const Source& source, const Install& install,
                                         const std::filesystem::path& cache, Reporter& reporter);

}  // namespace pgresidue
