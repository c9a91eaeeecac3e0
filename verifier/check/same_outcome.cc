// Each statement succeeds or fails as the model says, and returns no row that should not be there.

#include "absl/strings/str_cat.h"
#include "verifier/check/rows.h"

namespace pgresidue {
namespace {

std::optional<Violation> CheckOutcome(const StepTrial& trial) {
  const Outcome& outcome = trial.outcome;
  const std::string& right = trial.expectation.sqlstate;
  if (outcome.end != Outcome::End::kAnswered || outcome.sqlstate.starts_with("ZR"))
    return std::nullopt;
  if (trial.expectation.Allows(outcome.sqlstate)) {
    return FindRowFault(trial, RowFault::kStray, "has rows that should not be there");
  }
  // XX000 covers every internal error, so the words of its message tell them apart.
  Violation violation{
      .sqlstate = outcome.sqlstate.empty() ? right : outcome.sqlstate,
      .symptom = absl::StrCat(outcome.sqlstate.empty() ? "missing " + right : outcome.sqlstate,
                              outcome.sqlstate == "XX000" ? WordsOf(outcome.message) : ""),
      .words = WordsOf(outcome.message),
      .expected = right.empty() ? "success" : "error " + right,
      .seen = outcome.sqlstate.empty()
                  ? "success"
                  : absl::StrCat("error ", outcome.sqlstate, " (", outcome.message, ")"),
      .other_cause = OtherCauseOf(outcome.sqlstate)};
  if (!trial.expectation.may_fail.empty()) violation.expected = "success or an orderly error";
  violation.summary = absl::StrCat("A statement ended wrongly: expected ", violation.expected,
                                   ", saw ", violation.seen, InWords(outcome.moment));
  return violation;
}

}  // namespace

Property SameOutcome() {
  return {"same-outcome",
          "Each statement succeeds, or fails with the SQLSTATE that the model expects. It returns "
          "no stray row.",
          CheckOutcome, [](const StepTrial&) { return 1; }};
}

}  // namespace pgresidue
