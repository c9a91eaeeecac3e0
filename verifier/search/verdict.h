#pragma once

#include <vector>

#include "base/status.h"
#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

// Sets the verdict, its reason and the stated minimum, from the rest of the result.
void Conclude(const v1::Verification& options, v1::JobResult& result);

// Sets a failing verdict and returns true if a finding or the regression suite calls for one.
bool FailIfFaulty(v1::JobResult& result);

// The result of the unsplit search, from those of its shards. A shard that is `missing`, or that
// fell short, makes it inconclusive unless there is a finding that fails it.
v1::JobResult MergeShards(const v1::Verification& options, const std::vector<v1::JobResult>& shards,
                          const std::vector<int>& missing);

}  // namespace pgresidue
