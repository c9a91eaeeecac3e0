#pragma once

// Working on a server that is not ours.

#include <string>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/evidence.pb.h"
#include "verifier/execute/scenario_server.h"
#include "verifier/generate/step_kind.h"

namespace pgresidue {

// UNAVAILABLE, naming the cause, unless each connection keeps one backend to itself.
// It changes nothing in a session, which might pass to another client.
absl::Status RefuseTransactionPooler(const Server& server);

// Lowers the space's limits to a share of the server's lock table and free connections, and
// says so in `evidence`. UNAVAILABLE if too few connections are free for `jobs` searches.
absl::Status FitToServer(ScenarioServer& server, int jobs, SearchSpace& space,
                         v1::Evidence& evidence);

// Removes the role's tables and prepared transactions that killed runs left, and returns their
// names. Those of runs that are still going stay.
absl::StatusOr<std::vector<std::string>> DropLeftovers(ScenarioServer& server);

}  // namespace pgresidue
