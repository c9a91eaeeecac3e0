#include "verifier/check/rows.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pgresidue {
namespace {

std::string Describe(const std::vector<int64_t>& tags) {
  if (tags.empty()) return "no rows";
  constexpr size_t kMostShown = 6;
  const auto shown = std::span(tags).first(std::min(tags.size(), kMostShown));
  return absl::StrCat(tags.size(), tags.size() == 1 ? " row (id " : " rows (id ",
                      absl::StrJoin(shown, ", "), tags.size() > kMostShown ? ", ...)" : ")");
}

RowFault FaultOfExtraRow(const StepTrial& trial, int64_t tag) {
  const auto fate = trial.prediction.fates.find(static_cast<int>(tag));
  if (fate == trial.prediction.fates.end()) return RowFault::kStray;
  if (fate->second.connection != trial.step.connection()) return RowFault::kForeign;
  return fate->second.deleted_by_step.value_or(trial.index) < trial.index ? RowFault::kLeftOver
                                                                          : RowFault::kStray;
}

bool HasFault(const StepTrial& trial, const std::vector<int64_t>& expected,
              const std::vector<int64_t>& seen, RowFault fault) {
  if (fault == RowFault::kLost) return !std::ranges::includes(seen, expected);
  std::vector<int64_t> extra;
  std::ranges::set_difference(seen, expected, std::back_inserter(extra));
  return std::ranges::any_of(extra,
                             [&](int64_t tag) { return FaultOfExtraRow(trial, tag) == fault; });
}

}  // namespace

const std::vector<int64_t>* ValuesOf(const StepTrial& trial, int observation) {
  static const auto* const none = new std::vector<int64_t>;
  if (trial.outcome.end != Outcome::End::kAnswered || !trial.outcome.sqlstate.empty())
    return nullptr;
  return observation < std::ssize(trial.outcome.values) ? &trial.outcome.values[observation] : none;
}

std::optional<Violation> FindRowFault(const StepTrial& trial, RowFault fault,
                                      std::string_view complaint) {
  for (int i = 0; i < std::ssize(trial.expectation.observations); ++i) {
    const Observation& observation = trial.expectation.observations[i];
    const std::vector<int64_t>* seen = ValuesOf(trial, i);
    if (observation.measure || !observation.known || seen == nullptr ||
        std::ranges::equal(*seen, observation.rows))
      continue;
    const std::vector<int64_t> expected(observation.rows.begin(), observation.rows.end());
    // All that the model knows of an opaque table is that a commit has emptied it.
    if (observation.opaque ? fault != RowFault::kLeftOver
                           : !HasFault(trial, expected, *seen, fault))
      continue;
    return Violation{.observation = i,
                     .expected = Describe(expected),
                     .seen = Describe(*seen),
                     .summary = absl::StrCat(observation.table, " ", complaint, ": expected ",
                                             Describe(expected), ", saw ", Describe(*seen), ".")};
  }
  return std::nullopt;
}

bool ReadsAreRight(const StepTrial& trial) {
  for (int i = 0; i < std::ssize(trial.expectation.observations); ++i) {
    const Observation& observation = trial.expectation.observations[i];
    const std::vector<int64_t>* seen = ValuesOf(trial, i);
    if (!observation.measure && observation.known &&
        (seen == nullptr || !std::ranges::equal(*seen, observation.rows))) {
      return false;
    }
  }
  return true;
}

int CountParts(const StepTrial& trial, const std::set<std::string_view>& kinds) {
  return static_cast<int>(std::ranges::count_if(
      trial.step.parts(), [&](const v1::Part& part) { return kinds.contains(part.kind()); }));
}

int CountReads(const StepTrial& trial) {
  return static_cast<int>(
      std::ranges::count_if(trial.expectation.observations,
                            [](const Observation& each) { return !each.measure && each.known; }));
}

}  // namespace pgresidue
