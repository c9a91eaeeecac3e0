#include "postgres/client/crash_log.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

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
  static const RE2 address(R"(SUMMARY: (AddressSanitizer: \S+) .* in (\S+))", RE2::Latin1);
  static const RE2 undefined(R"(([\w.]+):\d+:\d+: runtime error: ([a-z ]*[a-z]))", RE2::Latin1);
  std::string what;
  std::string where;
  if (RE2::PartialMatch(log, address, &what, &where) ||
      RE2::PartialMatch(log, undefined, &where, &what)) {
    return absl::StrCat(what, " in ", where);
  }
  return absl::StrContains(log, "PANIC:  ") ? "PANIC" : std::string(Death(log));
}

std::vector<Complaint> ComplaintsInLog(std::string_view log) {
  static const RE2 line(R"(\] ([0-9A-Z]{5}) (?:WARNING|ERROR|FATAL):  (.*))", RE2::Latin1);
  std::vector<Complaint> complaints;
  for (Complaint next; RE2::FindAndConsume(&log, line, &next.sqlstate, &next.message);)
    complaints.push_back(next);
  return complaints;
}

}  // namespace pgresidue
