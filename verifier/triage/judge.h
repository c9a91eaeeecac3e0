#pragma once

#include <optional>

#include "verifier/repro/repro.h"
#include "verifier/triage/attribution.h"
#include "verifier/triage/references.h"

namespace pgresidue {

// Runs counterexamples again, on the target and on the baseline, and
// writes them up as findings. For one thread. Errors are the machine's, or CANCELLED.
class Judge {
 public:
  using Shown = absl::StatusOr<std::optional<Counterexample>>;

  Judge(const Plan& plan, Executor& target) : plan_(plan), target_(target), references_(plan) {}

  Executor& target() { return target_; }
  References& references() { return references_; }

  // The target's violation with the symptom of `wanted` in a valid scenario, if it has one.
  // ABORTED if it crashed a server that others depend on.
  Shown Show(const v1::Scenario& scenario, const Prediction& prediction, const Violation& wanted,
             const Repetition& repetition = {}, TrialOptions options = {});
  // The wrong rows that come before the example's own violation, and so probably cause it, if any.
  Shown ShowWrongRows(const Counterexample& example);
  // Whether each of `runs` more runs shows the same symptom at the same step.
  absl::StatusOr<bool> Recurs(const Counterexample& example, int runs);
  // Measures how often a scenario shows the symptom, for as long as it does so every few seconds.
  // Nothing if it does not.
  Shown Measure(const v1::Scenario& scenario, const Violation& wanted, bool in_rounds);

  // Gives the baseline as many tries as the example's repetition says.
  absl::StatusOr<Attribution> Compare(const Counterexample& example);

  // Runs nothing. A finding that is not `minimal` is never known, since its features are not its
  // own.
  v1::Finding Describe(const Counterexample& example, const Attribution& attribution,
                       bool minimal) const;
  // Whether the finding might have proved to be a known one, had it been shrunk to the end.
  bool MightBeKnown(const v1::Finding& finding) const;
  // Counts how often the finding's repro shows its own symptom on the target. One that fails the
  // run is tried on new clusters, and on the baseline too.
  absl::Status Confirm(const Counterexample& example, v1::Finding& finding);

 private:
  // Runs the isolationtester spec or pgbench script as printed on new clusters, and says in it if
  // that shows nothing.
  absl::Status ConfirmWithSessions(const Counterexample& example, const Repro& repro,
                                   v1::Finding& finding);
  const Plan& plan_;
  Executor& target_;
  References references_;
};

}  // namespace pgresidue
