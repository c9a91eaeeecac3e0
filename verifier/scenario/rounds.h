#pragma once

// Repeating the end of a scenario in one session, which meets a rare bug many times sooner than
// running all of it again. Pure.

#include <optional>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// The first step of the longest ending that adds rows and can be repeated with the same right
// results: one that defines nothing, or that starts with DISCARD ALL. Nothing if there is none.
std::optional<int> FirstStepOfRound(const v1::Scenario& scenario);

// The scenario with its steps from `first` on run `rounds` times in all.
v1::Scenario InRounds(const v1::Scenario& scenario, int first, int rounds);

}  // namespace pgresidue
