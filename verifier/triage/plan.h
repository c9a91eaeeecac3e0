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
  // With a duration: when shrinking ends, and when everything does.
  TimePoint wrap_up = TimePoint::max();
  TimePoint end = TimePoint::max();

  Skipped skipped() const { return {options.skip().begin(), options.skip().end()}; }
};

}  // namespace pgresidue
