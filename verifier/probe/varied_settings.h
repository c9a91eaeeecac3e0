#pragma once

// The settings that sessions change as they go.

#include "verifier/probe/abilities.h"
#include "verifier/probe/prober.h"

namespace pgresidue {

// Whether the user has given the setting one value.
bool IsFixed(const v1::Subject& subject, std::string_view setting);

// Adds to `found`, with the values that the server accepts: those of the profiles, those that a
// private server has and a baseline of its version lacks, and those of the options. `suspect` gets
// each answer, with its crashes and hangs. INVALID_ARGUMENT if it refuses a value of the options.
absl::Status ProbeSettings(ScenarioServer& server, Prober& prober, const v1::Subject& subject,
                           const v1::Verification& options, const Abilities* baseline,
                           const std::function<void(const Answer&)>& suspect, Abilities& found);

}  // namespace pgresidue
