#pragma once

#include <optional>

#include "verifier/compare/answers.h"
#include "verifier/compare/difference.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// Gets right answers by running a scenario again: on the baseline, which it starts when first
// needed, and as its twin. For one thread. Errors are the machine's, or CANCELLED.
class References {
 public:
  using Found = absl::StatusOr<std::optional<Violation>>;

  explicit References(const Plan& plan) : plan_(plan) {}

  // Why the baseline cannot run the scenario; empty if it can. The plan must have a baseline.
  std::string WhyNotOnBaseline(const v1::Scenario& scenario) const;
  absl::StatusOr<Executor*> Baseline();

  // For TrialOptions::compare: checks each of the two properties that applies and is not skipped,
  // and counts what was equal in `stats`, which must outlive the result.
  decltype(TrialOptions::compare) Comparing(v1::Stats& stats);
  // The same for one of the two, or for neither.
  decltype(TrialOptions::compare) Comparing(bool with_baseline, bool with_twin);
  decltype(TrialOptions::compare) Comparing(const Violation& wanted) {
    return Comparing(wanted.IsAgainstBaseline(), wanted.property == kSameAsTwin);
  }

  // By symptom, a sentence for each bug of the baseline that the search has seen the target lack.
  const std::map<std::string, std::string>& fixes() const { return fixes_; }

 private:
  // Runs the reference once, in the nth of the ways that should make no difference.
  using Run = std::function<absl::StatusOr<Outcomes>(int nth)>;

  bool BaselineJudges(const v1::Scenario& scenario) const;
  Found Compare(const v1::Scenario& scenario, const Outcomes& ours, Reference reference,
                const Run& run, v1::Stats* stats);
  Found WithBaseline(const v1::Scenario& whole, const History& history, v1::Stats* stats);
  // What the baseline itself violates, every time, in a scenario that the target has passed.
  Found BaselinesOwnBug(const v1::Scenario& scenario);
  Found WithTwin(Executor& executor, const v1::Scenario& scenario, const History& history,
                 v1::Stats* stats);
  Found OfDeadlock(const v1::Scenario& scenario, const Prediction& prediction);

  const Plan& plan_;
  std::optional<Executor> baseline_;
  std::optional<Answers> answers_;
  std::map<std::string, std::string> fixes_;
};

}  // namespace pgresidue
