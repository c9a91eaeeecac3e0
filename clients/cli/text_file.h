#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue::cli {

// The most that the CLI reads of a configuration file, a finding or a report.
inline constexpr std::size_t kMaxTextBytes = 64 << 20;

// UTF-8 without a byte-order mark, from UTF-8 with or without one, or from UTF-16 with one, which
// is what PowerShell's ">" writes. Other bytes stay as they are.
std::string DecodeText(std::string_view bytes);

// Reads and decodes. INVALID_ARGUMENT if the file cannot be read.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path);

}  // namespace pgresidue::cli
