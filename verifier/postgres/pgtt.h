#pragma once

// Debian's binary of pgtt, the extension that gives PostgreSQL 18 global temporary tables.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "verifier/postgres/cache.h"
#include "verifier/reporter.h"

namespace pgresidue {

inline constexpr int kPgttMajorVersion = 18;
inline constexpr std::string_view kPinnedPgtt = "pgtt 4.6";

// An entry whose "install" is that of `build` with pgtt added. With `must_work`, pgtt has been seen
// to work in it. After a failed download, it does not try again for an hour.
absl::StatusOr<CacheEntry> AddPinnedPgtt(const CacheEntry& build, bool must_work,
                                         const std::vector<std::string>& initdb_args,
                                         const std::filesystem::path& cache, Reporter& reporter);

}  // namespace pgresidue
