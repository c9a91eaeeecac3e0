#pragma once

#include "jobs/kind.h"
#include "postgres/cluster/counts.h"

namespace pgresidue {

// Builds the job's sides, counting the changed lines as the options say.
absl::Status ProvisionCounted(Job& job, const v1::Verification& options);

// Searches those sides, and adds which of the changed lines ran, if the target counts them.
// `counts` gets those of every line of the changed files.
absl::StatusOr<v1::JobResult> VerifyAndCount(Job& job, const v1::Verification& options,
                                             Counts* counts = nullptr);

}  // namespace pgresidue
