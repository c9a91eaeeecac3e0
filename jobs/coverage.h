#pragma once

#include "jobs/kind.h"
#include "postgres/build/changes.h"
#include "postgres/cluster/counts.h"

namespace pgresidue {

// Gives the job its sides, with counters in the target's changed files, and searches. The result
// has the coverage, and the run gets the artifact "coverage.info". `counts` may be null.
absl::StatusOr<v1::JobResult> VerifyAndCount(Job& job, const v1::Verification& options,
                                             const std::vector<ChangedFile>& changes,
                                             Reporter& reporter, Counts* counts = nullptr);

}  // namespace pgresidue
