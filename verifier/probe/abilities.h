#pragma once

#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "verifier/execute/settings.h"
#include "verifier/generate/space.h"
#include "verifier/trial/trial.h"

namespace pgresidue {

struct Abilities {
  SearchSpace space;
  // The optional kinds that it refuses, with its words.
  std::map<std::string, std::string, std::less<>> absent;
  // Says what is searched and what is not. Its shortfall is set if a requested table kind is not.
  v1::Evidence evidence;
  SessionSettings settings;
  // The kinds whose probes succeeded, with "global-table" if there are such tables.
  std::set<std::string, std::less<>> shown;
  // What the server did wrong while it was probed: it failed in a way that is no refusal, or it
  // refused what the baseline does.
  std::vector<Counterexample> suspects;

  // What this scenario needs and the server is known to lack; empty if nothing.
  std::string Lacking(const v1::Scenario& scenario) const;
};

// Finds what the server can do by trying it, never from its version. `baseline` may be null. `jobs`
// jobs will share a server that is not ours. INVALID_ARGUMENT if it refuses a varied setting; any
// other error if it cannot be tested at all.
absl::StatusOr<Abilities> ProbeAbilities(Executor& executor, const v1::Subject& subject,
                                         const v1::Verification& options, int jobs,
                                         const Abilities* baseline);

}  // namespace pgresidue
