#pragma once

#include <cstdint>
#include <map>

#include "postgres/cluster/cluster.h"

namespace pgresidue {

struct LineCount {
  int64_t runs = 0;
  // How often each way out of the line's conditions was taken.
  std::vector<int64_t> branches;
};

// By file, from the top of the source, and line. A line without code has no entry.
using Counts = std::map<std::string, std::map<int, LineCount>>;

// What the plan's processes that have ended have executed. Empty if it has no counters.
absl::StatusOr<Counts> ReadCounts(const ClusterPlan& plan);

}  // namespace pgresidue
