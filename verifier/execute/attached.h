#pragma once

// Working on a server that is not ours.

#include <string>
#include <vector>

#include "base/status.h"
#include "verifier/execute/scenario_server.h"

namespace pgresidue {

// The one number that the SQL returns. UNAVAILABLE, saying what was being done, otherwise.
absl::StatusOr<int> QueryNumber(Connection& connection, const std::string& sql,
                                std::string_view doing);

// UNAVAILABLE, naming the cause, unless each connection keeps one backend to itself.
// It changes nothing in a session, which might pass to another client.
absl::Status RefuseTransactionPooler(const Server& server);

// Removes the role's tables, databases and prepared transactions that killed runs left, and returns
// their names. Those of runs that are still going stay.
absl::StatusOr<std::vector<std::string>> DropLeftovers(ScenarioServer& server);

}  // namespace pgresidue
