#pragma once

// Adding up the evidence of searches that ran side by side. All here is pure.

#include <vector>

#include "base/status.h"
#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

void AddStats(const v1::Stats& part, v1::Stats& total);

// Counts trouble that was not held against the server, and describes it if it is among the first.
void AddIncident(int64_t scenario_number, std::string_view description, v1::JobResult& result);

// Adds a search's stats, incidents, notices and findings. Like findings become one, with the
// shorter repro, and those that fail the run come first.
void AddResult(const v1::JobResult& part, v1::JobResult& total);

// The evidence of the unsplit search, from its shards'. A shard that is `missing`, or that fell
// short, is a shortfall of the whole.
v1::JobResult SumOfShards(const std::vector<v1::JobResult>& shards,
                          const std::vector<int>& missing);

// Records an error as what kept a job from its end: CANCELLED is a stop, and UNIMPLEMENTED
// something that the target lacks.
void FallShort(const absl::Status& why, v1::Evidence& evidence);

}  // namespace pgresidue
