#pragma once

#include "verifier/generate/space.h"

namespace pgresidue {

// A new scenario from one that reached new code. It keeps what that one did to the tables of its
// step, perhaps less or on a table of another shape, and goes on to change and use those tables,
// or puts that step itself among other writes, savepoints and reads. Some
// of what follows is spliced in from `other`. It depends on nothing but the arguments, and the
// model finds it valid. Not thread-safe, because RapidCheck is not.
v1::Scenario Mutate(const v1::KeptScenario& parent, const v1::KeptScenario& other, uint64_t seed,
                    int64_t number, const SearchSpace& space);

}  // namespace pgresidue
