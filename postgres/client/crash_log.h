#pragma once

#include <string>
#include <string_view>

namespace pgresidue {

// Whether the log has the postmaster's report that a process crashed, which is the last sign of a
// crash to be written.
bool ReportsDeath(std::string_view log);

// How the log says that a server process died: the failed assertion, "PANIC", or the signal or
// exit code. It has no process id or line number, so it is the same for each crash of one bug.
// Empty if none died.
std::string CrashInLog(std::string_view log);

}  // namespace pgresidue
