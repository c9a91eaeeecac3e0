#pragma once

#include <vector>

#include "verifier/trial/counterexample.h"

namespace pgresidue {

// For a bug that shows only now and then: valid scenarios that have a round (trial/rounds.h) and
// might show it, the cheapest first. Pure.
std::vector<v1::Scenario> ScenariosWithRounds(const Counterexample& example);

}  // namespace pgresidue
