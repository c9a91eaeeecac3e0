// No crash, failed assertion or hang.

#include "absl/strings/str_cat.h"
#include "verifier/check/check.h"

namespace pgresidue {
namespace {

std::optional<Violation> CheckAnswered(const StepTrial& trial) {
  const Outcome& outcome = trial.outcome;
  if (outcome.end == Outcome::End::kAnswered) return std::nullopt;
  const std::string& crash = trial.history.crash;
  Violation violation{.expected = "an answer", .at_session_end = outcome.at_session_end};
  if (outcome.end == Outcome::End::kNoAnswer) {
    violation.symptom = "hang";
    violation.seen = "a hang";
  } else if (crash.empty()) {
    violation.symptom = "lost " + outcome.sqlstate;
    violation.seen = absl::StrCat("a lost connection (",
                                  outcome.message.substr(0, outcome.message.find('\n')), ")");
  } else {
    violation.symptom = crash;
    violation.seen = absl::StrCat("a crash (", crash, ")");
  }
  // SIGKILL comes from outside the server, as when the machine runs out of memory.
  violation.may_be_the_machine = crash.empty() || crash == "terminated by signal 9";
  violation.summary = absl::StrCat("The server failed: expected an answer, saw ", violation.seen,
                                   outcome.at_session_end ? " as a session ended." : ".");
  return violation;
}

}  // namespace

Property NoCrash() {
  return {"no-crash", CheckAnswered, [](const StepTrial&) { return 1; }};
}

}  // namespace pgresidue
