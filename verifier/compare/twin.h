#pragma once

// A scenario's twin: the same steps on the same server, with a plainer kind of table. Pure.

#include <optional>
#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

struct Twin {
  v1::Scenario scenario;
  // Words for its tables.
  std::string title;
  bool had_global_tables = false;
  // Its steps that stand for the original's. The others empty its tables after a commit.
  std::vector<bool> is_original;
};

// The twin of as many of the first `steps` as it can follow; nothing if that is too few to show
// anything. Global tables become local ones. Otherwise tables are emptied by hand after each
// commit, and those that we made are ordinary ones if `may_be_permanent`.
std::optional<Twin> TwinOf(const v1::Scenario& scenario, int steps, bool may_be_permanent);

}  // namespace pgresidue
