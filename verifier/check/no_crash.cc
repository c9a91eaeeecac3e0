// No crash, failed assertion or hang.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "verifier/check/check.h"

namespace pgresidue {
namespace {

OtherCause OtherCauseOfFailure(const Outcome& outcome, const History& history) {
  if (absl::StrContains(history.server_log, "No space left on device") ||
      absl::StrContains(outcome.message, "No space left on device")) {
    return OtherCause::kMachine;
  }
  if (outcome.end == Outcome::End::kNoAnswer)
    return history.starved ? OtherCause::kStarved : OtherCause::kTransient;
  if (history.crash.empty()) {
    return outcome.sqlstate.empty()
               ? OtherCause::kShortage
               : std::max(OtherCause::kTransient, OtherCauseOf(outcome.sqlstate));
  }
  // SIGKILL comes from outside the server, as when the machine runs out of memory.
  if (history.crash == "terminated by signal 9") return OtherCause::kShortage;
  return history.crash_may_be_foreign ? OtherCause::kTransient : OtherCause::kNone;
}

std::optional<Violation> CheckAnswered(const StepTrial& trial) {
  const Outcome& outcome = trial.outcome;
  if (outcome.end == Outcome::End::kAnswered) return std::nullopt;
  const std::string& crash = trial.history.crash;
  Violation violation{.expected = "an answer",
                      .other_cause = OtherCauseOfFailure(outcome, trial.history)};
  if (outcome.end == Outcome::End::kNoAnswer) {
    violation.symptom = "hang";
    violation.seen = "a hang";
  } else if (crash.empty()) {
    violation.symptom = "lost " + outcome.sqlstate;
    violation.seen = absl::StrCat("a lost connection (",
                                  outcome.message.substr(0, outcome.message.find('\n')), ")");
  } else {
    violation.symptom = crash;
    violation.seen = trial.history.crash_may_be_foreign
                         ? "a crash of a server process that was not one of our sessions"
                         : absl::StrCat("a crash (", crash, ")");
  }
  if (trial.history.starved) {
    violation.seen = "no answer from a server process that the machine kept from running";
  } else if (violation.other_cause == OtherCause::kMachine)
    violation.seen += ", with no space left on the disk";
  violation.summary = absl::StrCat("The server failed: expected an answer, saw ", violation.seen,
                                   InWords(outcome.moment));
  return violation;
}

}  // namespace

Property NoCrash() {
  return {"no-crash", "There is no crash, failed assertion, sanitizer's report or hang.",
          CheckAnswered, [](const StepTrial&) { return 1; }};
}

}  // namespace pgresidue
