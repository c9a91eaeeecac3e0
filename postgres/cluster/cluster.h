#pragma once

#include <memory>

#include "base/status.h"
#include "postgres/client/server.h"
#include "postgres/cluster/plan.h"

namespace pgresidue {

// Starts a cluster whose superuser and database are both "postgres". It keeps its connection
// parameters when it is renewed. INVALID_ARGUMENT if it refuses a setting, a set-up script or the
// access method.
absl::StatusOr<std::unique_ptr<Server>> StartCluster(const ClusterPlan& plan);

}  // namespace pgresidue
