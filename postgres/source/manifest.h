#pragma once

// The content of a source tree, for naming it and for finding what differs between two.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pgresidue {

// For each relative path, a text that changes with the file's content and kind.
using Manifest = std::map<std::string, std::string>;

// Reads the listed files and folders below `root`; by default all of it. Leaves out what is
// missing, .git, compiled objects, separate build folders, and links that lead out of the tree.
// INVALID_ARGUMENT for a file that cannot be read or over 200,000 of them.
absl::StatusOr<Manifest> ScanTree(const std::filesystem::path& root,
                                  const std::vector<std::string>& paths = {""});

// Copies the files that the manifest lists. ABORTED if they no longer match it.
absl::Status CopyTree(const std::filesystem::path& from, const Manifest& manifest,
                      const std::filesystem::path& to);

std::string SerializeManifest(const Manifest& manifest);
Manifest ParseManifest(std::string_view text);

// The paths that were added, removed or changed.
std::vector<std::string> Differences(const Manifest& before, const Manifest& after);

}  // namespace pgresidue
