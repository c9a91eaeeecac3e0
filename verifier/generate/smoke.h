#pragma once

#include <cstdint>

#include "verifier/generate/space.h"

namespace pgresidue {

// Smoke scenario `number` of a seed. It deals the kinds like cards, one to each short transaction,
// and has only what the model judges by itself, so it needs no reference. It depends on nothing but
// the arguments.
v1::Scenario SmokeScenario(uint64_t seed, int64_t number, const SearchSpace& space);

}  // namespace pgresidue
