#pragma once

#include <string>
#include <vector>

#include "pgresidue/v1/finding.pb.h"
#include "verifier/trial/counterexample.h"

namespace pgresidue {

struct Attribution {
  v1::Origin origin = v1::ORIGIN_UNKNOWN;
  // Why the two sides cannot be compared; empty if they can, or if there is no baseline.
  std::string reason;

  bool incomparable() const { return !reason.empty(); }
};

// Whose bug the target's violation is, given the baseline's violations in the same scenario. It is
// the baseline's only if that goes wrong in the same way, at the same step and in the same table.
// It is the patch's only if the baseline gets every step up to that one right. Pure.
Attribution Attribute(const Counterexample& ours, const std::vector<Counterexample>& theirs);

// The scenario with its last disturbance striking at other points. Right servers make other system
// calls and evict other pages, so the baseline may need one of these to show a bug that it has too.
std::vector<v1::Scenario> WithDisturbanceMoved(const v1::Scenario& scenario);

}  // namespace pgresidue
