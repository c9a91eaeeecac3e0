#pragma once

#include <cstdint>

#include "verifier/generate/space.h"

namespace pgresidue {

// Scenario `number` of a seed. It depends on nothing but the arguments, and the model finds it
// valid. Not thread-safe, because RapidCheck is not.
v1::Scenario GenerateScenario(uint64_t seed, int64_t number, const SearchSpace& space);

using KindNames = std::set<std::string, std::less<>>;

struct Wish {
  KindNames kinds;
  int steps = 0;
  bool global = false;
};

// Likewise, a scenario that is likely to have the wished kinds.
v1::Scenario GenerateWith(const Wish& wish, uint64_t seed, int64_t attempt,
                          const SearchSpace& space);

}  // namespace pgresidue
