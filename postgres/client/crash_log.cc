#include "postgres/client/crash_log.h"

#include "absl/strings/match.h"

namespace pgresidue {
namespace {

// From `marker` to the end of its line or to `until`; empty if the log lacks it.
std::string_view Excerpt(std::string_view log, std::string_view marker, std::string_view until) {
  const size_t start = log.find(marker);
  if (start == std::string_view::npos) return "";
  const std::string_view line = log.substr(start, log.find('\n', start) - start);
  return line.substr(0, line.find(until));
}

// The parenthesis closes a process id, which a shell command that died does not get. A worker may
// exit with a code in good order, so that counts only if the postmaster then ends all the others.
std::string_view Death(std::string_view log) {
  if (const size_t at = log.find(") was terminated by signal"); at != std::string_view::npos) {
    return Excerpt(log.substr(at), "terminated by signal", ":");
  }
  const size_t reset = log.find("terminating any other active server processes");
  if (reset == std::string_view::npos) return "";
  const size_t at = log.rfind(") exited with exit code", reset);
  return at == std::string_view::npos ? "a server process crashed"
                                      : Excerpt(log.substr(at), "exited with", "\n");
}

}  // namespace

bool ReportsDeath(std::string_view log) { return !Death(log).empty(); }

std::string CrashInLog(std::string_view log) {
  const std::string_view assertion = Excerpt(log, "TRAP: ", ", Line");
  if (!assertion.empty()) return std::string(assertion);
  return absl::StrContains(log, "PANIC:  ") ? "PANIC" : std::string(Death(log));
}

}  // namespace pgresidue
