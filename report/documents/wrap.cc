#include "report/documents/wrap.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace pgresidue::report {
namespace {

constexpr std::size_t kColumns = 72;

std::vector<std::string_view> LinesOf(std::string_view text) {
  return absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
}

bool IsWithinCharacter(char byte) { return (byte & 0xc0) == 0x80; }

// `quote` is the one that is open at the line's start, or 0, and becomes that at its end.
std::string WrapSqlLine(std::string_view line, char& quote) {
  std::string wrapped;
  std::string current;
  std::size_t gap = 0;  // Where `current` can be broken, or 0.
  bool gap_is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    // A backslash command ends with its line, and so does a comment.
    if (quote == 0 && (c == '\\' || line.substr(at).starts_with("--"))) {
      const bool fits = current.size() + line.size() - at <= kColumns ||
                        absl::StripAsciiWhitespace(current).empty();
      return absl::StrCat(wrapped, fits ? current : absl::StripTrailingAsciiWhitespace(current),
                          fits ? "" : "\n  ", line.substr(at), "\n");
    }
    current += c;
    if (c == quote)
      quote = 0;
    else if (quote == 0 && (c == '\'' || c == '"'))
      quote = c;
    // SQL joins two strings that have only a line break between them.
    if (c == ' ' && current.size() > 8 && current.size() < kColumns &&
        (quote == 0 || (quote == '\'' && (gap == 0 || gap_is_quoted)))) {
      gap = current.size();
      gap_is_quoted = quote != 0;
    }
    if (current.size() <= kColumns || gap == 0) continue;
    const std::string head = current.substr(0, gap);
    absl::StrAppend(
        &wrapped,
        gap_is_quoted ? head + "'" : std::string(absl::StripTrailingAsciiWhitespace(head)), "\n");
    const std::size_t tail = current.size() - std::exchange(gap, 0);
    // The rest is read again, for the gaps that it has.
    at -= tail;
    quote = gap_is_quoted ? '\'' : 0;
    current = gap_is_quoted ? "  '" : "  ";
  }
  return absl::StrCat(wrapped, current, "\n");
}

}  // namespace

std::string WrapText(std::string_view text, std::string_view margin) {
  std::string wrapped;
  for (std::string_view line : LinesOf(text)) {
    for (std::string_view start;; start = margin) {
      const std::size_t room = kColumns - start.size();
      std::size_t end = line.size() <= room ? line.size() : line.rfind(' ', room);
      if (line.size() > room &&
          (end == std::string_view::npos || end <= line.find_first_not_of(' '))) {
        for (end = room; end > 1 && IsWithinCharacter(line[end]);) --end;
      }
      absl::StrAppend(&wrapped, start, absl::StripTrailingAsciiWhitespace(line.substr(0, end)),
                      "\n");
      line = absl::StripLeadingAsciiWhitespace(line.substr(end));
      if (line.empty()) break;
    }
  }
  return wrapped;
}

std::string WrapSql(std::string_view script) {
  std::string wrapped;
  char quote = 0;
  bool in_copy = false;
  for (const std::string_view line : LinesOf(script)) {
    if (in_copy) {
      absl::StrAppend(&wrapped, line, "\n");
    } else if (quote == 0 && (line.starts_with("--") || line.starts_with('#'))) {
      wrapped += WrapText(line, line.starts_with('#') ? "# " : "-- ");
    } else {
      wrapped += WrapSqlLine(line, quote);
    }
    in_copy = in_copy ? line != "\\." : absl::StrContains(line, "FROM STDIN");
  }
  return wrapped;
}

std::string WrapCommand(std::string_view command) {
  const std::size_t remark = std::min(command.rfind("  # and"), command.size());
  std::string wrapped = remark < command.size() ? WrapText(command.substr(remark + 2), "# ") : "";
  command = command.substr(0, remark);
  std::size_t column = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const std::size_t option = std::min(command.find(" --", at + 1), command.size()) - at;
    if (!quoted && command.substr(at).starts_with(" --") && column + option > kColumns - 2) {
      wrapped += " \\\n ";
      column = 1;
    } else if (column >= kColumns - 3 && !IsWithinCharacter(c) && command[at - 1] != '\\' &&
               at + 1 < command.size()) {
      wrapped += quoted ? "'\\\n'" : "\\\n";
      column = 1;
    }
    if (c == '\'' && (quoted || command[at - 1] != '\\')) quoted = !quoted;
    wrapped += c;
    column = c == '\n' ? 0 : column + 1;
  }
  return wrapped + "\n";
}

}  // namespace pgresidue::report
