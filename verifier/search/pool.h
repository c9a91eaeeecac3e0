#pragma once

#include "base/reporter.h"
#include "base/status.h"
#include "verifier/generate/schedule.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// Forks `jobs` search processes, since RapidCheck is not thread-safe, and adds their stats and
// findings to `result`. The error of any one stops the others; what they found is still added.
// `kept` gets the scenarios for the next search to start from.
absl::Status SearchInParallel(const Plan& plan, const Schedule& schedule, int jobs,
                              Reporter& reporter, v1::JobResult& result,
                              v1::KeptScenarios* kept = nullptr);

}  // namespace pgresidue
