#pragma once

#include "pgresidue/v1/job.pb.h"
#include "postgres/cluster/provision.h"
#include "verifier/probe/abilities.h"

namespace pgresidue {

// All that searching and examining need. What it refers to must outlive it.
struct Plan {
  const v1::Subject& subject;
  const Sides& sides;
  v1::Verification options;
  // Bugs of what we installed on both sides. They never excuse what the baseline does not have.
  v1::KnownFindings shipped;
  Abilities target;
  // If there is a baseline: what it can do, or why it cannot be used.
  absl::StatusOr<Abilities> baseline = absl::NotFoundError("there is none");
  // Whether right results are the same on both, and the baseline can take a search's load.
  bool compares_with_baseline = false;
  // Whether the edges that scenarios reach steer the search, and the kept scenarios to start from.
  bool steers = false;
  v1::KeptScenarios starting_corpus;
  // Empty if nothing is to be kept or fetched.
  std::filesystem::path cache;
  // With a duration: when shrinking ends, and when everything does.
  TimePoint wrap_up = TimePoint::max();
  TimePoint end = TimePoint::max();

  // Whether a finding is made small and given a tried repro, or only attributed.
  bool shrinks = true;

  Skipped skipped() const {
    Skipped names(options.skip().begin(), options.skip().end());
    if (std::ranges::none_of(options.only(), FindProperty)) return names;
    for (const Property& property : AllProperties()) {
      // Nothing can be judged after a crash or a wrong outcome, so those always count.
      const bool is_needed = property.name == "no-crash" || property.name == "same-outcome";
      if (!is_needed && std::ranges::count(options.only(), property.name) == 0)
        names.emplace(property.name);
    }
    return names;
  }
};

}  // namespace pgresidue
