#include "verifier/probe/prober.h"

#include "absl/algorithm/container.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

constexpr int kStepsPerProbe = 3;

void AppendSteps(const Probe& probe, int group, v1::Scenario& scenario) {
  for (v1::Part part :
       {plain::Control(v1::Control::COMMAND_BEGIN),
        MakePart("", "CREATE TEMP TABLE pgr_probe (id int, note text); " + probe.sql),
        plain::Control(v1::Control::COMMAND_ROLLBACK)}) {
    part.set_kind(probe.kind);
    (*scenario.add_steps() = MakeStep({part})).set_group(group);
  }
}

}  // namespace

bool IsRefusal(std::string_view sqlstate) {
  static constexpr auto kRefusals = std::to_array<std::string_view>(
      {"0A000", "42601", "42501", "42704", "42883", "42P01", "42703", "3F000"});
  return absl::c_linear_search(kRefusals, sqlstate);
}

bool Answer::refused(std::string_view also) const {
  return outcome && outcome->end == Outcome::End::kAnswered && !outcome->sqlstate.empty() &&
         violations.size() == 1 && (outcome->sqlstate == also || IsRefusal(outcome->sqlstate));
}

absl::StatusOr<Trial> Prober::Run(const v1::Scenario& scenario) {
  // A warning is no answer to whether the server can do something.
  TrialOptions options{.skipped = {kNoWarning}};
  // One hang is enough to examine. The kinds of the others stay in the search.
  if (has_hung_) options.patience = std::chrono::milliseconds(500);
  ASSIGN_OR_RETURN(Trial trial, RunTrial(executor_, scenario, *Predict(scenario), options));
  for (const Counterexample& example : trial.violations) {
    has_hung_ |= example.violation.IsHang();
    halted_ |= example.violation.IsCrashOrHang() && executor_.server().is_shared();
  }
  return trial;
}

absl::StatusOr<std::vector<Answer>> Prober::Ask(const std::vector<Probe>& probes) {
  std::vector<Answer> answers(probes.size());
  // One session answers them all, up to one that fails.
  for (size_t next = 0; next < probes.size() && !halted_;) {
    v1::Scenario scenario;
    for (size_t i = next; i < probes.size(); ++i) {
      AppendSteps(probes[i], static_cast<int>(i) + 1, scenario);
    }
    ASSIGN_OR_RETURN(Trial trial, Run(scenario));
    const std::vector<Outcome>& steps = trial.history.steps;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (i % kStepsPerProbe != 1 && steps[i].ok()) continue;
      answers[next + i / kStepsPerProbe].outcome = steps[i];
    }
    const size_t last = next + (steps.size() - 1) / kStepsPerProbe;
    // An error is shown by its probe alone, so that another's warning cannot get in the way.
    if (last > next && trial.violations.size() == 1 &&
        !trial.violations[0].violation.IsCrashOrHang()) {
      v1::Scenario alone;
      AppendSteps(probes[last], 1, alone);
      ASSIGN_OR_RETURN(Trial again, Run(alone));
      if (!again.violations.empty()) trial.violations = std::move(again.violations);
    }
    answers[last].violations = std::move(trial.violations);
    next = last + 1;
  }
  return answers;
}

absl::StatusOr<Answer> Prober::Ask(std::vector<v1::Step> steps) {
  if (halted_) return Answer{};
  v1::Scenario scenario;
  for (v1::Step& step : steps) (*scenario.add_steps() = std::move(step)).set_group(1);
  ASSIGN_OR_RETURN(Trial trial, Run(scenario));
  return Answer{trial.history.steps.back(), std::move(trial.violations), trial.history};
}

}  // namespace pgresidue
