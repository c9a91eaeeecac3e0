#pragma once

// The jobs that run scenarios. They follow the contract of RunJob() in jobs/job.h, and leave
// the verdict to it.

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "postgres/cluster/provision.h"

namespace pgresidue {

// How many processes search at once.
int JobsFor(const v1::Verification& options, const v1::Subject& subject);

// With a duration, it ends at most 20 s later than that after the servers have been probed.
absl::StatusOr<v1::JobResult> Verify(const v1::Verification& options, const v1::Subject& subject,
                                     const Sides& sides, Reporter& reporter,
                                     const std::filesystem::path& cache);

absl::StatusOr<v1::JobResult> ReplayFindings(const v1::FindingReplay& replay,
                                             const v1::Subject& subject, const Sides& sides,
                                             Reporter& reporter);

}  // namespace pgresidue
