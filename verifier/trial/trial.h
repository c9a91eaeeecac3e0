#pragma once

// Running a scenario and checking what happened. Errors are the machine's, or CANCELLED.

#include <chrono>
#include <vector>

#include "base/status.h"
#include "verifier/execute/executor.h"
#include "verifier/trial/counterexample.h"

namespace pgresidue {

using TimePoint = std::chrono::steady_clock::time_point;

struct TrialOptions {
  Skipped skipped;
  // Unset means what the scenario's size calls for.
  std::optional<Patience> patience;
  // No step but the first starts after this.
  TimePoint until = TimePoint::max();
  // Judges a history in which the model has found nothing wrong, by running the scenario elsewhere.
  std::function<absl::StatusOr<std::optional<Violation>>(Executor&, const v1::Scenario&,
                                                         const Prediction&, const History&)>
      compare;
};

struct Trial {
  // Of the last run, if there were several.
  History history;
  // As Check() gives them.
  std::vector<Counterexample> violations;
  // How many runs or rounds were started.
  int tries = 1;
};

// Runs a valid scenario once, up to its first violation.
absl::StatusOr<Trial> RunTrial(Executor& executor, const v1::Scenario& scenario,
                               const Prediction& prediction, const TrialOptions& options = {});

// Tries it as `repetition` says, until there is a violation. In rounds, the scenario must have one
// (rounds.h), and a violation is given as if it had come in the first.
absl::StatusOr<Trial> RunTrials(Executor& executor, const v1::Scenario& scenario,
                                const Prediction& prediction, const Repetition& repetition,
                                const TrialOptions& options = {});

}  // namespace pgresidue
