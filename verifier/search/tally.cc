#include "verifier/search/tally.h"

#include <algorithm>
#include <cmath>

#include "base/sha256.h"
#include "verifier/model/world.h"
#include "verifier/steps/step_kind.h"

namespace pgresidue {
namespace {

using Counts = google::protobuf::Map<std::string, int64_t>;

std::string KindOf(const v1::Table& table) {
  if (!IsTemporary(table)) return "permanent";
  const std::string scope = IsGlobal(table) ? "global " : "local ";
  if (table.on_commit() == v1::Table::ON_COMMIT_DROP) return scope + "drop";
  return scope + (DeletesRows(table) ? "delete-rows" : "preserve-rows");
}

void TallyStep(const StepTrial& trial, const std::set<std::string, std::less<>>& skipped,
               v1::Stats& stats) {
  const Expectation& expectation = trial.expectation;
  stats.set_steps(stats.steps() + 1);
  for (const std::string_view kind : KindsOf(trial.step)) ++(*stats.mutable_steps_by_kind())[kind];
  if (!expectation.first_uses.empty()) {
    (*stats.mutable_steps_by_kind())["first-use"] += std::ssize(expectation.first_uses);
  }
  if (trial.outcome.end != Outcome::End::kAnswered || !expectation.Allows(trial.outcome.sqlstate))
    return;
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
  stats.set_commits_checked(stats.commits_checked() + expectation.commits_checked);
  (*stats.mutable_deletions_observed())["local"] += expectation.local_deletions_observed;
  (*stats.mutable_deletions_observed())["global"] += expectation.global_deletions_observed;
  stats.set_most_tables_listed(
      std::max<int64_t>(stats.most_tables_listed(), expectation.tables_listed));
  stats.set_most_tables_touched(
      std::max<int64_t>(stats.most_tables_touched(), expectation.tables_touched));
}

void Add(const v1::GateTrace& part, v1::GateTrace& total) {
  total.set_commits(total.commits() + part.commits());
  total.set_listed(total.listed() + part.listed());
  total.set_skipped(total.skipped() + part.skipped());
  total.set_other_tables(total.other_tables() + part.other_tables());
  total.set_false_positives(total.false_positives() + part.false_positives());
  total.set_predicted_false_positives(total.predicted_false_positives() +
                                      part.predicted_false_positives());
}

v1::GateTrace AsTrace(const TracedCommit& commit) {
  v1::GateTrace trace;
  trace.set_commits(1);
  trace.set_listed(commit.listed);
  trace.set_skipped(commit.skipped);
  if (commit.bits <= 0) return trace;
  const double k = commit.hashes;
  const double rate = std::pow(1 - std::exp(-k * commit.held / commit.bits), k);
  trace.set_other_tables(commit.other_tables);
  trace.set_false_positives(commit.false_positives);
  trace.set_predicted_false_positives(rate * commit.other_tables);
  return trace;
}

void Add(const Counts& part, Counts& total) {
  for (const auto& [key, count] : part) total[key] += count;
}

void Add(const v1::Stats& part, v1::Stats& total) {
  total.set_scenarios(total.scenarios() + part.scenarios());
  total.set_commits_checked(total.commits_checked() + part.commits_checked());
  total.set_search_seconds(std::max(total.search_seconds(), part.search_seconds()));
  total.set_steps(total.steps() + part.steps());
  Add(part.deletions_observed(), *total.mutable_deletions_observed());
  Add(part.steps_by_kind(), *total.mutable_steps_by_kind());
  Add(part.tables_by_kind(), *total.mutable_tables_by_kind());
  Add(part.checks_by_property(), *total.mutable_checks_by_property());
  total.set_most_tables_listed(std::max(total.most_tables_listed(), part.most_tables_listed()));
  total.set_most_tables_touched(std::max(total.most_tables_touched(), part.most_tables_touched()));
  total.set_scenario_digest(total.scenario_digest() + part.scenario_digest());
  total.set_violations(total.violations() + part.violations());
  total.set_violations_not_shrunk(total.violations_not_shrunk() + part.violations_not_shrunk());
  total.set_triage_seconds(total.triage_seconds() + part.triage_seconds());
  if (part.has_gate_trace()) Add(part.gate_trace(), *total.mutable_gate_trace());
  total.set_peak_memory_bytes(std::max(total.peak_memory_bytes(), part.peak_memory_bytes()));
}

void Add(const v1::Finding& part, google::protobuf::RepeatedPtrField<v1::Finding>& all) {
  const auto like = std::ranges::find_if(all, [&](const v1::Finding& each) {
    return each.fingerprint() == part.fingerprint() && each.origin() == part.origin();
  });
  if (like == all.end()) {
    *all.Add() = part;
    return;
  }
  const int64_t occurrences = like->occurrences() + part.occurrences();
  const double first_seen = std::min(like->found_after_seconds(), part.found_after_seconds());
  const auto rank = [](const v1::Finding& each) {
    return std::tuple(!each.fails_run(), each.reproduced() == 0, each.repro_statements());
  };
  if (rank(part) < rank(*like)) *like = part;
  like->set_occurrences(occurrences);
  like->set_found_after_seconds(first_seen);
}

}  // namespace

void Tally(const v1::Scenario& scenario, const Prediction& prediction, const History& history,
           const std::set<std::string, std::less<>>& skipped, v1::Stats& stats) {
  stats.set_scenarios(stats.scenarios() + 1);
  const uint64_t hash =
      std::stoull(Sha256(scenario.SerializeAsString()).substr(0, 16), nullptr, 16);
  stats.set_scenario_digest(stats.scenario_digest() + hash);
  for (int step = 0; step < std::ssize(history.steps); ++step) {
    TallyStep(TrialOf(step, scenario, prediction, history), skipped, stats);
  }
  for (const TracedCommit& commit : history.traced)
    Add(AsTrace(commit), *stats.mutable_gate_trace());
}

void AddResult(const v1::JobResult& part, v1::JobResult& total) {
  Add(part.stats(), *total.mutable_stats());
  for (const v1::Finding& finding : part.findings()) Add(finding, *total.mutable_findings());
  std::stable_sort(total.mutable_findings()->pointer_begin(),
                   total.mutable_findings()->pointer_end(),
                   [](const v1::Finding* a, const v1::Finding* b) {
                     return std::tuple(!a->fails_run(), !a->minimal(), a->found_after_seconds()) <
                            std::tuple(!b->fails_run(), !b->minimal(), b->found_after_seconds());
                   });
}

}  // namespace pgresidue
