#pragma once

#include <string>
#include <string_view>

namespace pgresidue {

// The script, with psql also printing what \g and \o write to a file, so that it is compared. No
// line's number changes.
std::string EchoOutputFiles(std::string_view script);

// psql's commands to close and print the file that the last \o left open.
inline constexpr std::string_view kCloseOutputFile =
    R"(\o \echo -n `test -f :'pgresidue_o' && cat :'pgresidue_o'` \set pgresidue_o)";

}  // namespace pgresidue
