#pragma once

#include "verifier/generate/generate.h"

namespace pgresidue {

// Leaves the space only these step kinds, which it then favours, and those that they need.
// Other names are passed over; with none of a step kind, nothing changes.
void Narrow(const std::vector<std::string>& only, SearchSpace& space);

}  // namespace pgresidue
