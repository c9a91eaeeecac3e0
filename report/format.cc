#include "report/format.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace pgresidue::report {

std::string Grouped(std::int64_t number) {
  std::string text = absl::StrCat(number);
  for (auto at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string Counted(std::int64_t number, std::string_view noun) {
  return absl::StrCat(Grouped(number), " ", noun, number == 1 ? "" : "s");
}

std::string TimeSpan(double seconds) {
  if (seconds < 59.95) return absl::StrFormat("%.1f s", seconds);
  const std::int64_t whole = std::llround(seconds);
  const auto two_units = [](std::int64_t count, const char* large, const char* small) {
    return absl::StrCat(count / 60, large,
                        count % 60 == 0 ? "" : absl::StrCat(" ", count % 60, small));
  };
  if (whole < 3600) return two_units(whole, " min", " s");
  if (whole < std::int64_t{48} * 3600) return two_units(whole / 60, " h", " min");
  return Counted(whole / 86400, "day");
}

std::string Size(std::int64_t bytes) {
  if (bytes < 1024) return Counted(bytes, "byte");
  auto size = static_cast<double>(bytes) / 1024;
  int unit = 0;
  for (; size >= 999.5 && unit < 3; ++unit) size /= 1024;
  return absl::StrFormat("%.*f %cB", size < 9.95 ? 1 : 0, size, "kMGT"[unit]);
}

std::string LocalTime(std::int64_t unix_seconds) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixSeconds(unix_seconds),
                          absl::LocalTimeZone());
}

std::string EnumWord(std::string_view name) {
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

std::string Indented(std::string_view text, int spaces) {
  std::string result;
  for (const std::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    absl::StrAppend(&result, std::string(line.empty() ? 0 : spaces, ' '), line, "\n");
  }
  return result;
}

std::string Labelled(std::string_view label, std::string_view text, int indent) {
  constexpr std::size_t kWidth = 100;
  const std::size_t margin = indent + 11;
  std::string result;
  std::string line = absl::StrFormat("%*s%-10s ", indent, "", label);
  const auto end_line = [&] {
    absl::StrAppend(&result, absl::StripTrailingAsciiWhitespace(line), "\n");
    line.assign(margin, ' ');
  };
  // Text of several lines has a layout of its own.
  text = absl::StripTrailingAsciiWhitespace(text);
  const bool keep_lines = absl::StrContains(text, '\n');
  for (const std::string_view piece : absl::StrSplit(text, keep_lines ? '\n' : ' ')) {
    if (line.size() > margin && line.size() + piece.size() > kWidth) end_line();
    absl::StrAppend(&line, piece, " ");
    if (keep_lines) end_line();
  }
  if (!keep_lines) end_line();
  return result;
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&line, absl::StrReplaceAll(row[i], {{"\n", " "}}),
                      std::string(widths[i] - row[i].size() + 2, ' '));
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=.,:/@%", c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace pgresidue::report
