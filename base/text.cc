#include "base/text.h"

#include <bit>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace pgresidue {
namespace {

void AppendUtf8(char32_t code, std::string& text) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? code : (0xFF80 >> extra) | (code >> (6 * extra)));
  for (int shift = 6 * (extra - 1); shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | ((code >> shift) & 0x3F));
  }
}

absl::StatusOr<std::string> FromUtf16(std::string_view bytes, bool big_endian) {
  absl::Status malformed = absl::InvalidArgumentError("it is not valid UTF-16");
  if (bytes.size() % 2 != 0) return malformed;
  const auto take_unit = [&]() -> char32_t {
    const auto high = static_cast<unsigned char>(bytes[big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return high << 8 | low;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if ((code & 0xF800) == 0xD800) {
      const char32_t second = bytes.empty() ? 0 : take_unit();
      if (code >= 0xDC00 || (second & 0xFC00) != 0xDC00) return malformed;
      code = 0x10000 + ((code & 0x3FF) << 10 | (second & 0x3FF));
    }
    AppendUtf8(code, text);
  }
  return text;
}

// The length of the text's first character, or 0 if that is not valid.
std::size_t CharacterLength(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(first);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) code = code << 6 | (byte & 0x3F);
  std::string encoded;
  AppendUtf8(code, encoded);
  const bool is_character = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return is_character && encoded == text.substr(0, length) ? length : 0;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  if (absl::ConsumePrefix(&bytes, "\xFF\xFE")) return FromUtf16(bytes, false);
  if (absl::ConsumePrefix(&bytes, "\xFE\xFF")) return FromUtf16(bytes, true);
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {
    return FromUtf16(bytes, bytes[0] == '\0');
  }
  return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
}

std::string WithUnixLineEnds(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return absl::StrReplaceAll(text, {{"\r", "\n"}});
  if (end > 0 && text[end - 1] == '\r') return absl::StrReplaceAll(text, {{"\r\n", "\n"}});
  return std::string(text);
}

std::string ValidUtf8(std::string_view text, std::size_t limit) {
  std::string result;
  while (!text.empty() && result.size() < limit) {
    const std::size_t length = CharacterLength(text);
    result += length == 0 ? "?" : text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return text.empty() ? result : result + "...";
}

}  // namespace pgresidue
