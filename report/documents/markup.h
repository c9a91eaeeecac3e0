#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pgresidue::report {

// The text as valid UTF-8 that XML can hold. Control characters other than line feeds and tabs
// are spelled out, as are those that would reorder a repro on the screen.
std::string Visible(std::string_view text);

// Any text as one segment or parameter of a URL.
std::string UrlPart(std::string_view text);

// An element of XML or HTML. Text and attribute values are escaped; names must be literals.
class Element {
 public:
  using Attributes = std::vector<std::pair<const char*, std::string>>;

  explicit Element(std::string_view name, const Attributes& attributes = {});

  Element& Text(std::string_view text);
  Element& Add(const Element& child);
  // For markup of our own making, in which users' text is already escaped.
  Element& AddTrusted(std::string_view markup);

  // Ends with a line feed.
  std::string ToString() const;

 private:
  std::string_view name_;
  std::string markup_;  // All but the end tag.
};

}  // namespace pgresidue::report
