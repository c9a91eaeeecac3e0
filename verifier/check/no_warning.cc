// The server complains of nothing that the model does not expect, to a client or in its log.

#include "absl/strings/str_cat.h"
#include "verifier/check/check.h"

namespace pgresidue {
namespace {

std::optional<Violation> CheckWarning(const StepTrial& trial) {
  const Outcome& outcome = trial.outcome;
  if (outcome.warning.empty() || trial.expectation.may_warn) return std::nullopt;
  // What follows a bracket describes the one object, such as a leaked buffer.
  const std::string words = WordsOf(outcome.warning.substr(0, outcome.warning.find_first_of("([")));
  return Violation{.symptom = words,
                   .words = words,
                   .expected = "no warning",
                   .seen = outcome.warning,
                   .summary = absl::StrCat("The server complained (", outcome.warning, ")",
                                           InWords(outcome.moment))};
}

}  // namespace

Property NoWarning() {
  return {kNoWarning,
          "No session gets an unexpected WARNING, and a private cluster's log has no warning or "
          "error that no session was told of.",
          CheckWarning, [](const StepTrial&) { return 1; }};
}

}  // namespace pgresidue
