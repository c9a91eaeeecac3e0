#include "verifier/triage/site.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

// The two innermost functions of the server's own, beyond those that only report.
std::string CrashingFunctions(const v1::Finding& finding) {
  std::string functions;
  int count = 0;
  for (const std::string& frame : finding.backtrace()) {
    const std::string function = frame.substr(0, frame.find(' '));
    const bool is_servers =
        absl::StrContains(frame, " at src/") || absl::StrContains(frame, " at contrib/");
    if (!is_servers || function == "ExceptionalCondition" || function == "errfinish" || count == 2)
      continue;
    absl::StrAppend(&functions, count++ == 0 ? " in " : " from ", function);
  }
  return functions;
}

std::string PlaceOfFailure(const Violation& violation, const v1::Finding& finding) {
  if (violation.IsHang()) return "";
  if (violation.IsCrashOrHang())
    return finding.backtrace().empty() ? "" : violation.symptom + CrashingFunctions(finding);
  if (violation.property == kNoWarning) return "warning " + violation.words;
  const bool is_error = violation.mismatch ? violation.mismatch->shown.seen(0).starts_with("ERROR ")
                                           : violation.symptom.starts_with(violation.sqlstate);
  if (!is_error || violation.sqlstate.empty()) return "";
  for (const std::string_view start : {"22", "23", "58", "XX001", "XX002", "ZR", "P0"}) {
    if (violation.sqlstate.starts_with(start)) return "";
  }
  std::string site = absl::StrCat("error ", violation.sqlstate, " ",
                                  WordsOf(violation.seen.substr(violation.seen.find('(') + 1)));
  absl::RemoveExtraAsciiWhitespace(&site);
  return site;
}

}  // namespace

std::string SiteOf(const Violation& violation, const v1::Finding& finding) {
  const std::string place = PlaceOfFailure(violation, finding);
  const bool is_extensions = absl::c_linear_search(finding.features(), "global-table") &&
                             !absl::c_linear_search(finding.features(), "native");
  return place.empty() || !is_extensions ? place : place + ", with an extension's global tables";
}

}  // namespace pgresidue
