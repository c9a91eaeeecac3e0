#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue {

// Text as editors save it, made plain: drops a byte-order mark, and turns UTF-16 that has one into
// UTF-8. Other bytes pass unchanged. INVALID_ARGUMENT for malformed UTF-16.
absl::StatusOr<std::string> DecodeText(std::string_view bytes);

inline constexpr std::size_t kMaxTextFileBytes = 64 << 20;

// Reads and decodes a file of at most that size. INVALID_ARGUMENT, with its name, if it cannot.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path);

// Ends every line with LF, if the first one ends with CRLF or there are only CRs. Otherwise a CR is
// taken to be data.
std::string WithUnixLineEnds(std::string_view text);

// The text with "?" for each byte that is not UTF-8, which a protobuf string cannot hold. If it is
// longer than about `limit` bytes, it is cut between characters and ends with "...".
std::string ValidUtf8(std::string_view text, std::size_t limit = std::string::npos);

// A string constant for SQL.
std::string SqlLiteral(std::string_view text);

}  // namespace pgresidue
