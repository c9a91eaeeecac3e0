#pragma once

#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "verifier/execute/site.h"
#include "verifier/steps/step_kind.h"

namespace pgresidue {

struct Abilities {
  Repertoire repertoire;
  // Says what is searched and what is not. Its shortfall is set if a requested table kind is not.
  v1::Evidence evidence;
};

// Finds what the server can do by trying it, never from its version. `jobs` sites will share a
// server that is not ours. UNAVAILABLE if it cannot be tested at all; INVALID_ARGUMENT if it
// refuses a varied setting.
absl::StatusOr<Abilities> ProbeAbilities(Site& site, const v1::Subject& subject,
                                         const v1::Verification& options, int jobs);

}  // namespace pgresidue
