#pragma once

// Compressed files and archives. Malformed input is INVALID_ARGUMENT.

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue {

// Unpacks a tar, zip or ar file, compressed or not, into a new folder. Refuses one that would write
// outside it or holds over 4 GB or 200,000 entries.
absl::Status Unpack(const std::filesystem::path& archive, const std::filesystem::path& folder);

// The same, but an archive's single top folder becomes `folder` itself.
absl::Status UnpackTree(const std::filesystem::path& archive, const std::filesystem::path& folder);

// The entries of a tar or zip file, compressed or not, by path; nothing if it is neither. A link
// has no content.
absl::StatusOr<std::optional<std::map<std::string, std::string>>> ReadArchive(
    std::string_view bytes, std::size_t max_bytes);

// The files of a folder, without its subfolders, as a tar file. INVALID_ARGUMENT if they hold over
// `max_bytes`.
absl::StatusOr<std::string> PackFolder(const std::filesystem::path& folder, std::size_t max_bytes);

// Undoes gzip, bzip2, xz or zstd; returns anything else as it is.
absl::StatusOr<std::string> Decompress(std::string_view bytes, std::size_t max_bytes);

}  // namespace pgresidue
