#pragma once

// A library that our clusters preload, whoever built them. It lets a session make one system call
// of its next round trip fail, or bring a signal. The session asks by listing a folder that does
// not exist, so a repro needs nothing but psql and such a cluster:
//
//   SELECT FROM pg_ls_dir('pgresidue/fail/extension/3', true, false)
//
// The calls are read, write, extension and truncation of a temporary relation's file, and
// allocation. `cancel` and `termination` bring their signal at any use of such a file.

#include <filesystem>

#include "base/status.h"
#include "postgres/source/cache.h"

namespace pgresidue {

inline constexpr char kFailuresLibrary[] = "pgresidue_failures.so";

// An entry that holds the library. An error if there is no C compiler.
absl::StatusOr<CacheEntry> BuildFailures(const std::filesystem::path& cache);

}  // namespace pgresidue
