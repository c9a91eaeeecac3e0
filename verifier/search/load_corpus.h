#pragma once

#include <filesystem>

#include "base/reporter.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// Gives the plan's search space the regression tests of the target's source, or of the matching
// release, and the user's files; and says in its evidence what they are. INVALID_ARGUMENT if the
// user's files cannot be used.
absl::Status LoadCorpus(Executor& target, Plan& plan, Reporter& reporter);

}  // namespace pgresidue
