#pragma once

#include "pgresidue/v1/evidence.pb.h"
#include "verifier/execute/scenario_server.h"
#include "verifier/generate/space.h"

namespace pgresidue {

// Lowers the space's limits to a share of the server's lock table and free connections, and
// says so in `evidence`. UNAVAILABLE if too few connections are free for `jobs` searches.
absl::Status FitToServer(ScenarioServer& server, int jobs, SearchSpace& space,
                         v1::Evidence& evidence);

}  // namespace pgresidue
