#pragma once

#include "verifier/generate/draft.h"

namespace pgresidue {

// As a scenario starts: switches on the profiles' traces whose kinds are on.
void StartTraces(Draft& draft);

}  // namespace pgresidue
