#pragma once

// Pieces of text for people.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace pgresidue::report {

// "12,345".
std::string Grouped(std::int64_t number);
// "1 table", "2,000 tables".
std::string Counted(std::int64_t number, std::string_view noun);
// "4.2 s", "3 min 20 s", "2 h 5 min", "90 days".
std::string TimeSpan(double seconds);
// "35 MB", in powers of 1024.
std::string Size(std::int64_t bytes);
// "2026-01-31 14:05", in the local time zone.
std::string LocalTime(std::int64_t unix_seconds);
// "fail" for "VERDICT_FAIL".
std::string EnumWord(std::string_view name);

// Each line indented, and ending in a line feed.
std::string Indented(std::string_view text, int spaces);
// A label in a column of its own, and text wrapped beside it.
std::string Labelled(std::string_view label, std::string_view text, int indent = 0);
// Rows in aligned columns.
std::string Table(const std::vector<std::vector<std::string>>& rows);

// Protobuf's maps have no fixed order.
template <typename Map>
std::map<std::string, typename Map::mapped_type> Sorted(const Map& map) {
  return {map.begin(), map.end()};
}

// One word for a POSIX shell.
std::string ShellWord(std::string_view text);

}  // namespace pgresidue::report
