#pragma once

#include "pgresidue/v1/evidence.pb.h"
#include "verifier/check/check.h"

namespace pgresidue {

// Counts that a scenario has run.
void TallyScenario(const v1::Scenario& scenario, const History& history, v1::Stats& stats);

// Counts what its steps from `first` on exercised: only those that were judged and found right.
// False if one was not.
bool TallySteps(const v1::Scenario& scenario, const Prediction& prediction, const History& history,
                const Skipped& skipped, int first, v1::Stats& stats);

}  // namespace pgresidue
