#include "report/documents/markup.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace pgresidue::report {
namespace {

std::vector<std::pair<std::string, std::string>> Spellings() {
  std::vector<std::pair<std::string, std::string>> spellings = {{"\x7f", "\\x7f"}};
  for (char c = 0; c < ' '; ++c) {
    if (c != '\n' && c != '\t')
      spellings.emplace_back(std::string(1, c), absl::StrFormat("\\x%02x", c));
  }
  // The second set of controls, those of writing direction, and two that XML forbids.
  for (const auto& [first, last] :
       {std::pair(0x80, 0x9f), {0x202a, 0x202e}, {0x2066, 0x2069}, {0xfffe, 0xffff}}) {
    for (int code = first; code <= last; ++code) {
      spellings.emplace_back(absl::StrFormat("%lc", static_cast<wchar_t>(code)),
                             absl::StrFormat("\\u%04x", code));
    }
  }
  return spellings;
}

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Visible(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace

std::string Visible(std::string_view text) {
  static const auto spellings = Spellings();
  return absl::StrReplaceAll(absl::StrReplaceAll(ValidUtf8(text), {{"\r\n", "\n"}}), spellings);
}

std::string UrlPart(std::string_view text) {
  std::string part;
  for (const char c : text) {
    part += absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'
                ? std::string(1, c)
                : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  }
  return part;
}

Element::Element(std::string_view name, const Attributes& attributes)
    : name_(name), markup_(absl::StrCat("<", name)) {
  for (const auto& [key, value] : attributes) {
    absl::StrAppend(
        &markup_, " ", key, "=\"",
        absl::StrReplaceAll(Escaped(value), {{"\"", "&quot;"}, {"\n", "&#10;"}, {"\t", "&#9;"}}),
        "\"");
  }
  markup_ += '>';
}

Element& Element::Text(std::string_view text) {
  markup_ += Escaped(text);
  return *this;
}

Element& Element::Add(const Element& child) { return AddTrusted(child.ToString()); }

Element& Element::AddTrusted(std::string_view markup) {
  absl::StrAppend(&markup_, markup_.ends_with('\n') ? "" : "\n", markup);
  return *this;
}

std::string Element::ToString() const { return absl::StrCat(markup_, "</", name_, ">\n"); }

}  // namespace pgresidue::report
