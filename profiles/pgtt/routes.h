#pragma once

// The two ways to get pgtt. Each returns an entry whose "install" is that of `build` with pgtt
// added, or UNAVAILABLE if its download cannot be reached.

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/reporter.h"
#include "base/status.h"
#include "postgres/source/cache.h"

namespace pgresidue {

inline constexpr std::string_view kPinnedPgtt = "pgtt 4.6";

// Compiles the makers' release. $PGRESIDUE_PGTT_SOURCE names another place that has the same files,
// as --postgres would, or is "none". FAILED_PRECONDITION if the files differ.
absl::StatusOr<CacheEntry> AddPgttFromSource(const CacheEntry& build,
                                             const std::filesystem::path& cache,
                                             Reporter& reporter);

// Takes Debian's binary, for machines that reach only a package mirror.
absl::StatusOr<CacheEntry> AddPgttFromDebian(const CacheEntry& build,
                                             const std::filesystem::path& cache,
                                             Reporter& reporter);

}  // namespace pgresidue
