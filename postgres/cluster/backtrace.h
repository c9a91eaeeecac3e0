#pragma once

#include <string_view>

#include "pgresidue/v1/finding.pb.h"

namespace pgresidue {

// Gives the finding a server's log, and a backtrace in place of the stack of the first crash in it.
// The server's files must still exist.
void AddLog(std::string_view log, v1::Finding& finding);

}  // namespace pgresidue
