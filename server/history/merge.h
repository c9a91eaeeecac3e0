#pragma once

// Joining the shards of a search. These are pure.

#include <vector>

#include "base/status.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue {

// The run that ended `runs` add up to, whatever their order: each is a shard or an earlier merge.
// It has the labels that the counted runs share. A shard's counts come from
// one attempt, but no attempt's findings are dropped. A lone run that is no shard is returned as it
// is. Errors are INVALID_ARGUMENT, and call each run by its `name`.
absl::StatusOr<v1::Run> Merge(std::vector<v1::Run> runs);

// Whether it is a shard, or a merge of shards.
bool IsShard(const v1::Run& run);

// The shards in such a run.
v1::MergedShards ShardsOf(const v1::Run& run);

// The part of a run that its job produced.
v1::JobResult ResultOf(const v1::Run& run);

// The same for runs that differ only in where and when they were stored.
std::string Digest(const v1::Run& run);

}  // namespace pgresidue
