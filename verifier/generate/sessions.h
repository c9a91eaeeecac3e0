#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// As a scenario starts: switches on the profiles' traces whose kinds are on.
void StartTraces(Builder& builder);

// Takes each of the varied settings through a few of its values, changing it between a write and
// its commit, and then resets it.
void VaryEachSetting(Builder& builder);

}  // namespace pgresidue
