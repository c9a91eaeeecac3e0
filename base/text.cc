#include "base/text.h"

#include <iconv.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "utf8_validity.h"

namespace pgresidue {
namespace {

absl::StatusOr<std::string> FromUtf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) return absl::InvalidArgumentError("it is not valid UTF-16");
  return text.substr(0, text.size() - to_left);
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return FromUtf16(std::string(bytes));
  return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxTextFileBytes));
  absl::StatusOr<std::string> text = DecodeText(bytes);
  if (text.ok()) return text;
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": ", text.status().message()));
}

std::string WithUnixLineEnds(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return absl::StrReplaceAll(text, {{"\r", "\n"}});
  if (end > 0 && text[end - 1] == '\r') return absl::StrReplaceAll(text, {{"\r\n", "\n"}});
  return std::string(text);
}

std::string ValidUtf8(std::string_view text, std::size_t limit) {
  std::string result(text);
  for (std::size_t at = 0;
       (at += utf8_range::SpanStructurallyValid(text.substr(at))) < text.size();) {
    result[at++] = '?';
  }
  while (limit < result.size() && (result[limit] & 0xC0) == 0x80) ++limit;
  return limit < result.size() ? result.substr(0, limit) + "..." : result;
}

std::string SqlLiteral(std::string_view text) {
  return absl::StrCat(absl::StrContains(text, '\\') ? "E'" : "'",
                      absl::StrReplaceAll(text, {{"'", "''"}, {"\\", "\\\\"}}), "'");
}

}  // namespace pgresidue
