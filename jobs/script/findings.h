#pragma once

// Turns what went wrong in a workload into findings, and says whom to blame for each.

#include <optional>
#include <vector>

#include "jobs/script/plays.h"
#include "jobs/script/watch.h"
#include "verifier/verdict/known.h"

namespace pgresidue {

// The target crashed, hung or ended the session. Only a private server shows its log.
void AddCrash(const Plays& plays, bool target_is_private, const KnownList& known,
              v1::JobResult& result);

// `is_confirmed` if the baseline could run the script again to tell the difference from noise.
void AddDifference(const Plays& plays, std::size_t index,
                   const std::vector<Transcript>& target_runs, bool is_confirmed,
                   v1::JobResult& result);

// Takes the blame for the last finding, a difference at `index`, off the target if it follows from
// a violation of the baseline's alone; `theirs` has repaired those. Returns whether it surely does.
bool BlameBaseline(const Plays& plays, std::size_t index, const Watch& ours, const Watch& theirs,
                   v1::JobResult& result);

// `theirs` is the baseline's watch, if it could have one.
void AddViolations(const Plays& plays, const Watch& ours, const std::optional<Watch>& theirs,
                   v1::JobResult& result);

// Whether one statement of these runs of another script has both results of the difference at
// `index`.
bool RepeatsDifference(const Plays& plays, std::size_t index, const Transcript& expected,
                       const Transcript& seen);

}  // namespace pgresidue
