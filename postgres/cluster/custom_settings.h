#pragma once

#include "base/status.h"
#include "postgres/cluster/cluster.h"

namespace pgresidue {

// PostgreSQL accepts any setting with a dot in its name, in case a library claims it later. This
// gives INVALID_ARGUMENT for one that the plan's running server does not define, and that neither
// its programs, modules and extensions nor the user's SQL name.
absl::Status CheckCustomSettings(const ClusterPlan& plan, const Server& server);

}  // namespace pgresidue
