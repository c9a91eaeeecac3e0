#pragma once

// A server's configuration can explain a wrong result that is no bug.

#include <map>
#include <string>

#include "base/status.h"
#include "verifier/execute/scenario_server.h"

namespace pgresidue {

using SessionSettings = std::map<std::string, std::string>;

// The settings that a new session of a scenario gets.
absl::StatusOr<SessionSettings> ReadSessionSettings(ScenarioServer& server);

// FAILED_PRECONDITION, naming the setting and the remedy, if one changes what right SQL does.
absl::Status CheckSuitable(const SessionSettings& settings);

// Why two right servers with these settings would give different results; empty if they would not.
std::string WhyResultsDiffer(const SessionSettings& one, const SessionSettings& other);

// The names of the settings that differ; empty if none does.
std::string Changes(const SessionSettings& before, const SessionSettings& after);

}  // namespace pgresidue
