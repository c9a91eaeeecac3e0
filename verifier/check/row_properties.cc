// The properties that compare a table's rows with the model's.

#include <algorithm>

#include "verifier/check/rows.h"

namespace pgresidue {
namespace {

std::optional<Violation> CheckEmpty(const StepTrial& trial) {
  if (trial.outcome.sqlstate != kNotEmptySqlstate) {
    return FindRowFault(trial, RowFault::kLeftOver, "kept rows past a commit");
  }
  return Violation{.expected = "no rows",
                   .seen = trial.outcome.message,
                   .summary = "Expected no rows after a transaction had ended, but " +
                              trial.outcome.message + "."};
}

std::optional<Violation> CheckIsolation(const StepTrial& trial) {
  const Outcome& outcome = trial.outcome;
  if (outcome.sqlstate != kForeignAccessSqlstate)
    return FindRowFault(trial, RowFault::kForeign, "shows another session's rows");
  return Violation{
      .sqlstate = outcome.sqlstate,
      .symptom = outcome.message,
      .words = outcome.message,
      .expected = "a refusal",
      .seen = "success",
      .summary = "A session could use another's temporary table: " + outcome.message + "."};
}

}  // namespace

Property EmptyAfterCommit() {
  return {"empty-after-commit", "No `DELETE ROWS` table holds a row after a commit.", CheckEmpty,
          CountReads};
}

Property NoLostRows() {
  return {"no-lost-rows",
          "A `DELETE ROWS` table keeps all its rows until the commit, and other tables keep theirs "
          "after it.",
          [](const StepTrial& trial) { return FindRowFault(trial, RowFault::kLost, "lost rows"); },
          CountReads};
}

Property SessionIsolation() {
  return {"session-isolation",
          "No session sees another's rows, or changes another's temporary tables.", CheckIsolation,
          [](const StepTrial& trial) {
            return CountParts(trial, {"foreign-access", "foreign-ddl"}) +
                   static_cast<int>(std::ranges::count_if(
                       trial.expectation.observations,
                       [](const Observation& each) { return each.global && !each.measure; }));
          }};
}

}  // namespace pgresidue
