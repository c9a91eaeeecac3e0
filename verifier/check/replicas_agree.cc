// A standby and a logical subscriber keep up and see no temporary row, and neither does pg_dump.
// verifier/compare checks that they answer as the baseline's do.

#include "verifier/check/check.h"

namespace pgresidue {

Property ReplicasAgree() {
  return {kReplicasAgree,
          "A standby and a subscriber keep up, and answer as the baseline's do. Neither they nor "
          "`pg_dump` see a temporary row.",
          [](const StepTrial& trial) -> std::optional<Violation> {
            const Outcome& outcome = trial.outcome;
            if (outcome.sqlstate != kReplicaSqlstate) return std::nullopt;
            return Violation{.sqlstate = outcome.sqlstate,
                             .symptom = WordsOf(outcome.message),
                             .words = WordsOf(outcome.message),
                             .expected = "a copy of the permanent tables, and nothing else",
                             .seen = outcome.message,
                             .summary = "A copy of the database is wrong: " + outcome.message + ".",
                             // A slow machine, too, can keep a replica behind.
                             .other_cause = OtherCause::kTransient};
          },
          [](const StepTrial& trial) {
            return trial.step.server() == v1::Step::SERVER_UNSPECIFIED ? 0 : 1;
          }};
}

}  // namespace pgresidue
