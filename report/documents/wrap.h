#pragma once

// Text and code within the 72 columns of a mail. Each result ends in a line feed.

#include <string>
#include <string_view>

namespace pgresidue::report {

// Breaks each line at spaces, or within a word that has no room. `margin` starts the continuations.
std::string WrapText(std::string_view text, std::string_view margin = "");

// For psql, pgbench or isolationtester, with its meaning kept. A line that cannot be broken stays.
std::string WrapSql(std::string_view script);

// One command of a POSIX shell, with its meaning kept.
std::string WrapCommand(std::string_view command);

}  // namespace pgresidue::report
