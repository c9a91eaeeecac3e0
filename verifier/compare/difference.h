#pragma once

// Compares a scenario's outcomes with those of a reference: the baseline or the twin. Pure.

#include <optional>
#include <string>
#include <vector>

#include "verifier/check/check.h"

namespace pgresidue {

using Outcomes = std::vector<Outcome>;

struct Reference {
  // kSameAsBaseline or kSameAsTwin.
  std::string_view property;
  // Such as "the baseline".
  std::string title;
  // Whether the target's tables are global and the reference's are not.
  bool lacks_global_tables = false;
  // One or more runs of the scenario's first steps. What varies between them is noise.
  std::vector<Outcomes> runs;
};

struct Comparison {
  // The statements before the violation, or before right servers may part, that were found equal.
  int equal = 0;
  std::optional<Violation> violation;
};

// How many of the first steps have one right result: up to a race, a failure that was brought
// about, or the end of the history.
int ComparableSteps(const v1::Scenario& scenario, const History& history);

Comparison CompareOutcomes(const v1::Scenario& scenario, const Outcomes& ours,
                           const Reference& reference);

// Equal for runs of the scenario whose steps have the same results.
uint64_t DigestOf(const v1::Scenario& scenario, const Outcomes& outcomes);

}  // namespace pgresidue
