#pragma once

#include <cstdint>

#include "verifier/steps/step_kind.h"

namespace pgresidue {

// Scenario `number` of a seed. It depends on nothing but the arguments, and the model finds it
// valid. Not thread-safe, because RapidCheck is not.
v1::Scenario GenerateScenario(uint64_t seed, int64_t number, const Repertoire& repertoire);

}  // namespace pgresidue
