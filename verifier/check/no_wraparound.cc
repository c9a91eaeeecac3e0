// No temporary table holds a transaction ID that is older than the catalogs say.

#include "verifier/check/rows.h"

namespace pgresidue {

Property NoWraparound() {
  return {
      "no-wraparound",
      "No local table holds a transaction ID older than its `relfrozenxid`, and no table, local "
      "or global, one older than its database's `datfrozenxid`.",
      [](const StepTrial& trial) -> std::optional<Violation> {
        const Outcome& outcome = trial.outcome;
        if (outcome.sqlstate != kWraparoundSqlstate) return std::nullopt;
        return Violation{
            .sqlstate = outcome.sqlstate,
            .symptom = WordsOf(outcome.message),
            .words = WordsOf(outcome.message),
            .expected = "no transaction ID older than the catalogs say",
            .seen = outcome.message,
            .summary = "A table is older than the catalogs say: " + outcome.message + "."};
      },
      [](const StepTrial& trial) { return CountParts(trial, {"check-xids", "freeze-database"}); }};
}

}  // namespace pgresidue
