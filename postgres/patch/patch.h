#pragma once

// Patches as people save them. Whatever is wrong with one is INVALID_ARGUMENT, and names it.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"

namespace pgresidue {

struct PatchFile {
  std::string name;
  std::string sha256;              // Of the file as it was given.
  std::vector<std::string> diffs;  // Plain, in order, one for each mail or attachment; never empty.
};

// Reads a unified, git or context diff, a mail or an mbox, perhaps compressed.
absl::StatusOr<PatchFile> ParsePatch(std::string_view name, std::string_view bytes);

// The patches of a folder, in the order of its "series" file or else of their names; those of a
// series file; or any other file itself.
absl::StatusOr<std::vector<std::filesystem::path>> PatchFiles(const std::filesystem::path& path);

// Reads those files.
absl::StatusOr<std::vector<PatchFile>> ReadPatches(const std::filesystem::path& path);

// Patches a tree in place, and never writes outside it. An error shows the hunks that failed and
// leaves the tree partly patched.
absl::Status ApplyPatch(const PatchFile& patch, const std::filesystem::path& tree,
                        Reporter& reporter);

}  // namespace pgresidue
