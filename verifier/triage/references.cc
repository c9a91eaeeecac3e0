#include "verifier/triage/references.h"

#include "absl/strings/str_cat.h"
#include "postgres/cluster/cluster.h"
#include "verifier/compare/twin.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/shrink/normal_form.h"

namespace pgresidue {
namespace {

// A difference counts once the reference has given one answer under each of these. So a result that
// is random, or that depends on the plan, as with LIMIT or ties in an order, is noise.
constexpr auto kPlannings = std::to_array<std::string_view>(
    {"", "", "SET enable_seqscan = off; SET enable_nestloop = off",
     "SET enable_hashjoin = off; SET enable_hashagg = off; SET enable_indexscan = off"});
// A deadlock in a race is a matter of chance.
constexpr int kRunsWithoutDeadlock = 10;
// The model knows all that the plain writes to so many tables give, and stock is slow with them.
constexpr int kMostTablesCompared = 100;

// Runs the steps whatever their outcomes, and returns those of the steps that `is_wanted`, up to
// the first that has no answer or that is not wanted and fails.
absl::StatusOr<Outcomes> RunFreely(Executor& executor, v1::Scenario scenario,
                                   std::vector<bool> is_wanted, int nth, v1::Stats* stats) {
  if (!kPlannings[nth].empty()) {
    *scenario.add_steps() =
        On(scenario.steps(0).connection(), MakePart("setting", std::string(kPlannings[nth])));
    std::rotate(scenario.mutable_steps()->pointer_begin(),
                scenario.mutable_steps()->pointer_end() - 1,
                scenario.mutable_steps()->pointer_end());
    is_wanted.insert(is_wanted.begin(), false);
  }
  const Prediction anything{std::vector(is_wanted.size(), Expectation{.may_fail = {""}})};
  ASSIGN_OR_RETURN(History history, executor.Run(scenario, anything, PatienceFor(scenario)));
  const bool is_cut_short =
      !history.crash.empty() || std::ranges::any_of(history.steps, [](const Outcome& each) {
        return each.end != Outcome::End::kAnswered;
      });
  if (is_cut_short && stats != nullptr)
    stats->set_comparisons_cut_short(stats->comparisons_cut_short() + 1);
  Outcomes outcomes;
  for (size_t i = 0; i < history.steps.size(); ++i) {
    Outcome& outcome = history.steps[i];
    if (outcome.end != Outcome::End::kAnswered || outcome.sqlstate.starts_with("ZR") ||
        (!is_wanted[i] && !outcome.ok()))
      break;
    if (is_wanted[i]) outcomes.push_back(std::move(outcome));
  }
  return outcomes;
}

// Differs whenever the baseline's answers might. Empty for a running server, which can change.
std::string IdentityOf(const Side& baseline, const v1::Subject& subject) {
  const ClusterPlan* plan = baseline.plan();
  if (plan == nullptr) return "";
  std::string identity =
      absl::StrCat(plan->install.identity, "\n", plan->initial_data.path().string());
  for (const CacheEntry& entry : plan->in_use)
    absl::StrAppend(&identity, "\n", entry.path().string());
  for (const auto* pairs : {&plan->settings, &plan->setup_scripts}) {
    for (const auto& [name, value] : *pairs) absl::StrAppend(&identity, "\n", name, "=", value);
  }
  for (const std::string& sql : subject.session_sql()) absl::StrAppend(&identity, "\n", sql);
  return absl::StrCat(identity, "\n", plan->table_am);
}

void Count(std::string_view property, int statements, v1::Stats* stats) {
  if (stats == nullptr) return;
  stats->set_statements_compared(stats->statements_compared() + statements);
  (*stats->mutable_checks_by_property())[property] += statements;
}

}  // namespace

std::string References::WhyNotOnBaseline(const v1::Scenario& scenario) const {
  if (!plan_.baseline.ok())
    return absl::StrCat("the baseline cannot be used: ", plan_.baseline.status().message());
  const std::string lacking = plan_.baseline->Lacking(scenario);
  return lacking.empty() ? "" : "the baseline cannot run it, for lack of " + lacking;
}

absl::StatusOr<Executor*> References::Baseline() {
  if (!baseline_) {
    ASSIGN_OR_RETURN(std::unique_ptr<ScenarioServer> server,
                     ScenarioServer::Open(*plan_.sides.baseline, plan_.subject));
    baseline_.emplace(std::move(server));
  }
  return &*baseline_;
}

bool References::BaselineJudges(const v1::Scenario& scenario) const {
  // A patch's own tests are there because the baseline fails them.
  const bool is_patch_test = std::ranges::any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && step.parts(0).kind() == "patch-tests";
  });
  return plan_.compares_with_baseline && !is_patch_test && WhyNotOnBaseline(scenario).empty();
}

References::Found References::Compare(const v1::Scenario& scenario, const Outcomes& ours,
                                      Reference reference, const Run& run, v1::Stats* stats) {
  Comparison comparison;
  for (int nth = 0; nth < std::ssize(kPlannings) && (nth == 0 || comparison.violation); ++nth) {
    ASSIGN_OR_RETURN(reference.runs.emplace_back(), run(nth));
    comparison = CompareOutcomes(scenario, ours, reference);
  }
  Count(reference.property, comparison.equal, stats);
  return comparison.violation;
}

References::Found References::WithBaseline(const v1::Scenario& whole, const History& history,
                                           v1::Stats* stats) {
  const int steps = ComparableSteps(whole, history);
  v1::Scenario scenario;
  scenario.mutable_steps()->Assign(whole.steps().begin(), whole.steps().begin() + steps);
  if (steps == 0 || !BaselineJudges(scenario) || CountTables(scenario) > kMostTablesCompared)
    return std::nullopt;
  const Outcomes ours(history.steps.begin(), history.steps.begin() + steps);
  const Reference reference{kSameAsBaseline, "the baseline"};
  if (!answers_) {
    const std::string identity = IdentityOf(*plan_.sides.baseline, plan_.subject);
    answers_ = identity.empty() || plan_.cache.empty()
                   ? Answers()
                   : Answers(plan_.cache, identity, plan_.options.seed());
  }
  if (stats != nullptr && answers_->Has(scenario, DigestOf(scenario, ours))) {
    stats->set_baseline_answers_cached(stats->baseline_answers_cached() + 1);
    return Compare(scenario, ours, reference, [&](int) -> const Outcomes& { return ours; }, stats);
  }
  ASSIGN_OR_RETURN(Executor* const baseline, Baseline());
  bool ended_early = false;
  const auto run = [&](int nth) {
    absl::StatusOr<Outcomes> theirs =
        RunFreely(*baseline, scenario, std::vector(steps, true), nth, stats);
    if (!theirs.ok() || nth > 0 || stats == nullptr) return theirs;
    answers_->Add(scenario, DigestOf(scenario, *theirs));
    ended_early = std::ssize(*theirs) < steps;
    return theirs;
  };
  ASSIGN_OR_RETURN(std::optional<Violation> difference,
                   Compare(scenario, ours, reference, run, stats));
  if (stats == nullptr || (!difference && !ended_early)) return difference;
  // Where the baseline is wrong, it is right to differ from it.
  ASSIGN_OR_RETURN(std::optional<Violation> bug, BaselinesOwnBug(scenario));
  if (difference && (!bug || difference->step < bug->step)) {
    // Its rows may have been wrong before any check read them.
    scenario.mutable_steps()->DeleteSubrange(difference->step + 1, steps - difference->step - 1);
    const std::optional<v1::Scenario> checked = WithRowsChecked(scenario);
    if (!checked) return difference;
    ASSIGN_OR_RETURN(bug, BaselinesOwnBug(*checked));
  }
  if (!bug) return difference;
  fixes_.try_emplace(
      absl::StrCat(bug->property, bug->symptom),
      "The target lacks a bug of the baseline, so the change may fix it: " + bug->summary);
  return std::nullopt;
}

References::Found References::BaselinesOwnBug(const v1::Scenario& scenario) {
  ASSIGN_OR_RETURN(Executor* const baseline, Baseline());
  std::optional<Violation> bug;
  for (int run = 0; run < 2; ++run) {
    ASSIGN_OR_RETURN(const Trial trial, RunTrial(*baseline, scenario, *Predict(scenario),
                                                 {.skipped = plan_.skipped()}));
    if (trial.violations.empty()) return std::nullopt;
    bug = trial.violations[0].violation;
    if (FindProperty(bug->property)->only_when_strict || bug->other_cause != OtherCause::kNone)
      return std::nullopt;
  }
  return bug;
}

References::Found References::WithTwin(Executor& executor, const v1::Scenario& scenario,
                                       const History& history, v1::Stats* stats) {
  const bool may_be_permanent =
      plan_.target.space.kinds.contains("permanent-table") && !executor.server().is_shared();
  const std::optional<Twin> twin =
      TwinOf(scenario, ComparableSteps(scenario, history), may_be_permanent);
  if (!twin) return std::nullopt;
  const auto run = [&](int nth) {
    return RunFreely(executor, twin->scenario, twin->is_original, nth, stats);
  };
  return Compare(scenario, history.steps, {kSameAsTwin, twin->title, twin->had_global_tables}, run,
                 stats);
}

References::Found References::OfDeadlock(const v1::Scenario& scenario,
                                         const Prediction& prediction) {
  if (!plan_.baseline.ok() || !WhyNotOnBaseline(scenario).empty()) return std::nullopt;
  ASSIGN_OR_RETURN(Executor* const baseline, Baseline());
  const bool races = std::ranges::any_of(scenario.steps(), &v1::Step::concurrent);
  for (int run = 0; run < (races ? kRunsWithoutDeadlock : 2); ++run) {
    ASSIGN_OR_RETURN(const History theirs,
                     baseline->Run(scenario, prediction, PatienceFor(scenario)));
    if (std::ssize(theirs.steps) < scenario.steps_size()) return std::nullopt;
  }
  return Violation{.property = kSameAsBaseline,
                   .step = scenario.steps_size() - 1,
                   .sqlstate = "40P01",
                   .symptom = "deadlock",
                   .words = "deadlock",
                   .expected = "no deadlock",
                   .seen = "a deadlock",
                   .summary = "The sessions deadlock, and on the baseline they do not."};
}

decltype(TrialOptions::compare) References::Comparing(v1::Stats& stats) {
  return [this, &stats, skipped = plan_.skipped()](Executor& executor, const v1::Scenario& scenario,
                                                   const Prediction& prediction,
                                                   const History& history) -> Found {
    if (!skipped.contains(kSameAsBaseline)) {
      Found found = history.deadlocked ? OfDeadlock(scenario, prediction)
                                       : WithBaseline(scenario, history, &stats);
      if (!found.ok() || *found) return found;
    }
    // Beside a baseline, the twin only adds the bugs that both have. Others' SQL is dear to run.
    const bool is_needed = !NeedsOwnDatabase(scenario) || skipped.contains(kSameAsBaseline) ||
                           !BaselineJudges(scenario);
    if (skipped.contains(kSameAsTwin) || !is_needed) return std::nullopt;
    return WithTwin(executor, scenario, history, &stats);
  };
}

decltype(TrialOptions::compare) References::Comparing(bool with_baseline, bool with_twin) {
  if (!with_baseline && !with_twin) return nullptr;
  return [this, with_twin](Executor& executor, const v1::Scenario& scenario,
                           const Prediction& prediction, const History& history) {
    if (with_twin) return WithTwin(executor, scenario, history, nullptr);
    return history.deadlocked ? OfDeadlock(scenario, prediction)
                              : WithBaseline(scenario, history, nullptr);
  };
}

}  // namespace pgresidue
