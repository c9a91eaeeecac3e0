#pragma once

// The jobs that run scenarios. They follow the contract of RunJob() in verifier/job.h.

#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "verifier/postgres/provision.h"
#include "verifier/reporter.h"

namespace pgresidue {

// Leaves the verdict to Conclude().
absl::StatusOr<v1::JobResult> Verify(const v1::Verification& options, const v1::Subject& subject,
                                     const Sides& sides, Reporter& reporter);

// Passes if none of the findings shows on the target, or if those that do fail no run.
absl::StatusOr<v1::JobResult> ReplayFindings(const v1::FindingReplay& replay,
                                             const v1::Subject& subject, const Sides& sides,
                                             Reporter& reporter);

}  // namespace pgresidue
