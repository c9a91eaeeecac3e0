#pragma once

#include <filesystem>
#include <vector>

#include "base/status.h"

namespace pgresidue::cli {

// The files to upload for one --patch, in order: the file itself, those that a series file lists,
// or a folder's patches by name. INVALID_ARGUMENT if there are none.
absl::StatusOr<std::vector<std::filesystem::path>> PatchFiles(const std::filesystem::path& path);

}  // namespace pgresidue::cli
