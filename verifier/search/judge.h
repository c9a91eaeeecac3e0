#pragma once

#include <memory>
#include <optional>

#include "base/status.h"
#include "verifier/execute/executor.h"
#include "verifier/search/plan.h"
#include "verifier/shrink/shrink.h"

namespace pgresidue {

// Runs counterexamples again, on the target and on a baseline that it starts when first needed, and
// writes them up as findings. For one thread. Errors are the machine's, or CANCELLED.
class Judge {
 public:
  Judge(const Plan& plan, Executor& target) : plan_(plan), target_(target) {}

  Executor& target() { return target_; }

  // The target's first violation in a valid scenario, if it has one.
  absl::StatusOr<std::optional<Counterexample>> RunOnTarget(v1::Scenario scenario,
                                                            Prediction prediction,
                                                            Patience patience);
  // Whether the target shows the same symptom in one of `tries` runs.
  absl::StatusOr<bool> Recurs(const Counterexample& example, int tries);
  // The baseline shares a violation only if, in one of `tries` runs, its own first violation is at
  // the same step, of the same property and with the same SQLSTATE.
  absl::StatusOr<v1::Origin> Attribute(const Counterexample& example, int tries);

  // Runs nothing. A finding that is not `minimal` is never known, since its features are not its
  // own.
  v1::Finding Describe(const Counterexample& example, v1::Origin origin, bool minimal) const;
  // Counts how often the finding's repro shows the violation on the target.
  absl::Status Confirm(const Counterexample& example, v1::Finding& finding);

 private:
  absl::StatusOr<std::optional<Counterexample>> RunOn(Executor& executor, v1::Scenario scenario,
                                                      Prediction prediction, Patience patience);

  const Plan& plan_;
  Executor& target_;
  std::optional<Executor> baseline_;
};

}  // namespace pgresidue
