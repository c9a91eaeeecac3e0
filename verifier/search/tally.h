#pragma once

#include "pgresidue/v1/evidence.pb.h"
#include "verifier/check/check.h"

namespace pgresidue {

// Counts what a scenario exercised: only the steps that were judged and found right.
void Tally(const v1::Scenario& scenario, const Prediction& prediction, const History& history,
           const Skipped& skipped, v1::Stats& stats);

}  // namespace pgresidue
