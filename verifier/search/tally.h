#pragma once

// Counting what a search exercised and found.

#include "pgresidue/v1/job.pb.h"
#include "verifier/check/check.h"

namespace pgresidue {

// Counts a scenario, as far as its history goes and its checks held.
void Tally(const v1::Scenario& scenario, const Prediction& prediction, const History& history,
           const std::set<std::string, std::less<>>& skipped, v1::Stats& stats);

// Adds the stats and findings of a search that ran beside those already in `total`. Like findings
// become one, with the shorter repro, and those that fail the run come first.
void AddResult(const v1::JobResult& part, v1::JobResult& total);

}  // namespace pgresidue
