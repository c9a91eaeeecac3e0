#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

// Whether the log has the postmaster's report that a process crashed, which is the last sign of a
// crash to be written.
bool ReportsDeath(std::string_view log);

// How the log says that a server process died: the failed assertion, a sanitizer's report, "PANIC",
// or the signal or exit code. It has no process id or line number, so it is the same for each crash
// of one bug. Empty if none died.
std::string CrashInLog(std::string_view log);

// Starts a line of our clusters' logs, so that complaints can be told by their SQLSTATE.
inline constexpr char kLogLinePrefix[] = "%m [%p] %e ";

// A WARNING, ERROR or FATAL in such a log.
struct Complaint {
  std::string sqlstate;
  std::string message;
};
std::vector<Complaint> ComplaintsInLog(std::string_view log);

}  // namespace pgresidue
