#include "verifier/trial/trial.h"

#include <algorithm>

#include "verifier/model/model.h"
#include "verifier/scenario/rounds.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// Bounds the memory and the model's time for one session's rounds.
constexpr int kMostStepsInRounds = 2000;

absl::StatusOr<Trial> RunRounds(Executor& executor, const v1::Scenario& scenario,
                                const Prediction& prediction, int first, int most_rounds,
                                const TrialOptions& options) {
  const int length = scenario.steps_size() - first;
  const v1::Scenario repeated =
      InRounds(scenario, first, std::clamp(kMostStepsInRounds / length, 1, most_rounds));
  ASSIGN_OR_RETURN(Trial trial, RunTrial(executor, repeated, *Predict(repeated), options));
  trial.tries = std::max(0, static_cast<int>(trial.history.steps.size()) - 1 - first) / length + 1;
  for (Counterexample& example : trial.violations) {
    Violation violation = example.violation;
    if (violation.step >= first) violation.step = first + (violation.step - first) % length;
    example = MakeCounterexample(scenario, prediction, violation, example.server_log);
  }
  return trial;
}

}  // namespace

absl::StatusOr<Trial> RunTrial(Executor& executor, const v1::Scenario& scenario,
                               const Prediction& prediction, const TrialOptions& options) {
  const auto go_on = [&](const History& history) {
    const int last = static_cast<int>(history.steps.size()) - 1;
    return Clock::now() < options.until &&
           !EndsScenario(TrialOf(last, scenario, prediction, history), options.skipped);
  };
  Trial trial;
  ASSIGN_OR_RETURN(
      trial.history,
      executor.Run(scenario, prediction, options.patience.value_or(PatienceFor(scenario)), go_on));
  std::vector<Violation> violations = Check(scenario, prediction, trial.history, options.skipped);
  if (options.compare &&
      (violations.empty() || FindProperty(violations[0].property)->only_when_strict)) {
    ASSIGN_OR_RETURN(const std::optional<Violation> difference,
                     options.compare(executor, scenario, prediction, trial.history));
    if (difference) violations = {*difference};
  }
  for (Violation& violation : violations) {
    trial.violations.push_back(
        MakeCounterexample(scenario, prediction, std::move(violation), trial.history.server_log));
    trial.violations.back().order = trial.history.order;
    for (int step = 0; step < std::ssize(trial.history.steps); ++step) {
      if (!trial.history.steps[step].ok()) trial.violations.back().failed.insert(step);
    }
  }
  return trial;
}

absl::StatusOr<Trial> RunTrials(Executor& executor, const v1::Scenario& scenario,
                                const Prediction& prediction, const Repetition& repetition,
                                const TrialOptions& options) {
  const std::optional<int> first = repetition.in_rounds ? FirstStepOfRound(scenario) : std::nullopt;
  TrialOptions each = options;
  // Rounds do not add tables, however often they create them.
  each.patience = options.patience.value_or(PatienceFor(scenario));
  for (int tries = 0;;) {
    ASSIGN_OR_RETURN(Trial trial, first ? RunRounds(executor, scenario, prediction, *first,
                                                    repetition.times - tries, each)
                                        : RunTrial(executor, scenario, prediction, each));
    tries = trial.tries += tries;
    for (Counterexample& example : trial.violations) example.repetition = repetition;
    if (!trial.violations.empty() || tries >= repetition.times || Clock::now() >= options.until) {
      return trial;
    }
  }
}

}  // namespace pgresidue
