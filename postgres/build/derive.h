#pragma once

// Turning a compiled tree of PostgreSQL into that of a similar source, so that make has little left
// to do and still gets everything right.

#include <filesystem>
#include <string>

#include "base/status.h"
#include "postgres/source/manifest.h"

namespace pgresidue {

// A digest of the files that configure reads or that govern the whole build. A tree can be derived
// only from one with the same digest.
std::string BuildSystemDigest(const Manifest& manifest);

// Roughly, the number of files to compile after such a change.
int EstimateWork(const Manifest& built, const Manifest& wanted);

// Makes `tree` equal to a copy of it that was taken earlier, times included.
absl::Status RestoreTree(const std::filesystem::path& copy, const std::filesystem::path& tree);

// Copies what differs from `source` into `tree`, and removes the products that make would wrongly
// keep. Returns whether config.status must run again.
absl::StatusOr<bool> UpdateTree(const std::filesystem::path& tree, const Manifest& built,
                                const std::filesystem::path& source, const Manifest& wanted);

}  // namespace pgresidue
