#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// As a scenario starts: switches on the profiles' traces whose kinds are on.
void StartTraces(Builder& builder);

// Changes each of the varied settings in turn, before and after a write.
void VaryEachSetting(Builder& builder);

}  // namespace pgresidue
