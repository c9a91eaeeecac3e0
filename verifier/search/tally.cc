#include "verifier/search/tally.h"

#include <algorithm>

#include "base/sha256.h"
#include "profiles/profile.h"
#include "verifier/check/rows.h"
#include "verifier/model/world.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

std::string KindOf(const v1::Table& table) {
  if (!IsTemporary(table)) return "permanent";
  const std::string scope = IsGlobal(table) ? "global " : "local ";
  if (table.on_commit() == v1::Table::ON_COMMIT_DROP) return scope + "drop";
  return scope + (DeletesRows(table) ? "delete-rows" : "preserve-rows");
}

// A disturbance that fails no step counts once for its group of steps.
void TallyDisturbances(const StepTrial& trial, std::set<int>& groups, v1::Stats& stats) {
  const v1::Step& step = trial.step;
  if (!step.disturbance().empty()) {
    ++(*stats.mutable_disturbances_tried())[step.disturbance()];
    // Its own error is the last of those that the step allows.
    if (trial.outcome.sqlstate == *step.may_fail().rbegin())
      ++(*stats.mutable_disturbances_landed())[step.disturbance()];
    return;
  }
  for (const std::string_view name : KindsOf(step)) {
    const StepKind* kind = FindKind(name);
    if (kind == nullptr || !kind->disturbs || kind->Fails() || !trial.outcome.ok()) continue;
    if (step.group() != 0 && !groups.insert(step.group()).second) continue;
    ++(*stats.mutable_disturbances_tried())[name];
    ++(*stats.mutable_disturbances_landed())[name];
  }
}

void TallyStep(const StepTrial& trial, const Skipped& skipped, v1::Stats& stats) {
  const Expectation& expectation = trial.expectation;
  stats.set_steps(stats.steps() + 1);
  if (trial.outcome.waited) stats.set_waits(stats.waits() + 1);
  // A step that may fail shows that its kind works only when it succeeds.
  const bool failed = !trial.step.may_fail().empty() && !trial.outcome.ok();
  const std::string& disturbance = trial.step.disturbance();
  for (const std::string_view kind : KindsOf(trial.step)) {
    if (!failed || kind == disturbance) {
      ++(*stats.mutable_steps_by_kind())[kind];
    } else if (disturbance.empty() && !trial.expectation.Allows("XX000")) {
      ++(*stats.mutable_failures_by_kind())[kind];
    }
  }
  if (!expectation.first_uses.empty()) {
    (*stats.mutable_steps_by_kind())["first-use"] += std::ssize(expectation.first_uses);
  }
  for (const Property& property : AllProperties()) {
    if (skipped.contains(property.name)) continue;
    (*stats.mutable_checks_by_property())[property.name] += property.count(trial);
  }
  for (const v1::Part& part : trial.step.parts()) {
    for (const v1::Effect& effect : part.effects()) {
      if (!effect.has_create_table() || effect.create_table().scope() == v1::Table::SCOPE_CURSOR)
        continue;
      (*stats.mutable_tables_by_kind())[KindOf(effect.create_table())] +=
          std::max(1, part.loop().count());
    }
  }
  // Skipping a property lets a scenario go on past wrong rows, but earns no credit for them.
  if (ReadsAreRight(trial)) {
    stats.set_commits_checked(stats.commits_checked() + expectation.commits_checked);
    stats.set_global_commits_checked(stats.global_commits_checked() +
                                     expectation.global_commits_checked);
    (*stats.mutable_deletions_observed())["local"] += expectation.local_deletions_observed;
    (*stats.mutable_deletions_observed())["global"] += expectation.global_deletions_observed;
  }
  stats.set_most_tables_listed(
      std::max<int64_t>(stats.most_tables_listed(), expectation.tables_listed));
  stats.set_most_tables_touched(
      std::max<int64_t>(stats.most_tables_touched(), expectation.tables_touched));
}

}  // namespace

void TallyScenario(const v1::Scenario& scenario, const History& history, v1::Stats& stats) {
  stats.set_scenarios(stats.scenarios() + 1);
  if (history.deadlocked) stats.set_deadlocks(stats.deadlocks() + 1);
  const uint64_t hash =
      std::stoull(Sha256(scenario.SerializeAsString()).substr(0, 16), nullptr, 16);
  stats.set_scenario_digest(stats.scenario_digest() + hash);
}

bool TallySteps(const v1::Scenario& scenario, const Prediction& prediction, const History& history,
                const Skipped& skipped, int first, v1::Stats& stats) {
  for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
    for (const Notice& notice : history.notices) trace->count(notice, stats);
  }
  std::set<int> groups;
  for (int step = 0; step < std::ssize(history.steps); ++step) {
    const StepTrial trial = TrialOf(step, scenario, prediction, history);
    if (EndsScenario(trial, skipped)) return false;
    if (step < first) continue;
    TallyStep(trial, skipped, stats);
    TallyDisturbances(trial, groups, stats);
  }
  return true;
}

}  // namespace pgresidue
