// The properties about files: those of an emptied table, and those of one that is gone.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "verifier/check/rows.h"

namespace pgresidue {
namespace {

template <bool kRolledBack>
bool Applies(const Observation& observation) {
  return observation.measure && observation.rolled_back_rows == kRolledBack;
}

template <bool kRolledBack>
std::optional<Violation> CheckSizes(const StepTrial& trial) {
  for (int i = 0; i < std::ssize(trial.expectation.observations); ++i) {
    const Observation& observation = trial.expectation.observations[i];
    const std::vector<int64_t>* seen = ValuesOf(trial, i);
    if (!Applies<kRolledBack>(observation) || seen == nullptr || seen->empty()) continue;
    const v1::Measure& measure = *observation.measure;
    if (seen->back() <= measure.new_bytes()) continue;
    return Violation{
        .observation = i,
        .symptom = measure.relation(),
        .expected = absl::StrCat(measure.new_bytes(), " bytes"),
        .seen = absl::StrCat(seen->back(), " bytes"),
        .summary = absl::StrCat(
            kRolledBack ? "A later commit left rolled-back rows in " : "A commit did not reset ",
            measure.relation(), " of ", observation.table, ": expected ", measure.new_bytes(),
            " bytes, saw ", seen->back(), ".")};
  }
  return std::nullopt;
}

template <bool kRolledBack>
int Count(const StepTrial& trial) {
  return static_cast<int>(
      std::ranges::count_if(trial.expectation.observations, Applies<kRolledBack>));
}

}  // namespace

Property StorageReset() {
  return {"storage-reset",
          "After the commit, a written table's heap, forks, indexes and TOAST table are as they "
          "were when new.",
          CheckSizes<false>, Count<false>};
}

Property SpaceReclaimed() {
  return {"space-reclaimed",
          "Rolled-back rows are removed when stock PostgreSQL removes them, at the next commit "
          "that uses any temporary table.",
          CheckSizes<true>, Count<true>, /*only_when_strict=*/true};
}

Property NothingLeftBehind() {
  return {"nothing-left-behind",
          "A dropped table or an ended session leaves no file or catalog row.",
          [](const StepTrial& trial) -> std::optional<Violation> {
            const Outcome& outcome = trial.outcome;
            if (outcome.sqlstate != kLeftBehindSqlstate) return std::nullopt;
            return Violation{
                .sqlstate = outcome.sqlstate,
                .symptom = outcome.message,
                .expected = "nothing",
                .seen = outcome.message,
                .summary = (outcome.moment == Moment::kSessionEnd ? "A session that ended left "
                                                                  : "A table that is gone left ") +
                           outcome.message + "."};
          },
          [](const StepTrial& trial) {
            return CountParts(trial, {"session-end", "end-beside-transaction", "termination",
                                      "leftover-rows", "leftover-files"});
          }};
}

}  // namespace pgresidue
