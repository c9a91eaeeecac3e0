#pragma once

#include <filesystem>
#include <string>

#include "postgres/cluster/plan.h"

namespace pgresidue {

// Autovacuum would make scenarios unrepeatable. But sessions act otherwise when it is off: an index
// build then leaves a table's statistics alone. So it stays on, and is kept from starting by
// track_counts, which is off for the postmaster and on for every session.
bool HoldsAutovacuumBack(const ClusterPlan& plan);

// The lines to add to postgresql.conf, for a cluster whose socket is in `folder`.
std::string Configuration(const ClusterPlan& plan, const std::filesystem::path& folder);

}  // namespace pgresidue
