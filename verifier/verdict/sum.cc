#include "verifier/verdict/sum.h"

#include <algorithm>
#include <span>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pgresidue {
namespace {

using Counts = google::protobuf::Map<std::string, int64_t>;

constexpr int kMostIncidentsDescribed = 20;

void Describe(const v1::Incident& incident, v1::JobResult& result) {
  if (result.evidence().let_go_size() < kMostIncidentsDescribed) {
    *result.mutable_evidence()->add_let_go() = incident;
  }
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

void Add(const Counts& part, Counts& total) {
  for (const auto& [key, count] : part) total[key] += count;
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
    return std::tuple(!each.fails_run(), each.undecided(), each.reproduced() == 0,
                      each.repro_statements());
  };
  if (rank(part) < rank(*like)) *like = part;
  like->set_occurrences(occurrences);
  like->set_found_after_seconds(first_seen);
}

}  // namespace

void AddStats(const v1::Stats& part, v1::Stats& total) {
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
  total.set_scenarios_ended_early(total.scenarios_ended_early() + part.scenarios_ended_early());
  total.set_incidents(total.incidents() + part.incidents());
  total.set_triage_seconds(total.triage_seconds() + part.triage_seconds());
  if (part.has_gate_trace()) Add(part.gate_trace(), *total.mutable_gate_trace());
  total.set_peak_memory_bytes(std::max(total.peak_memory_bytes(), part.peak_memory_bytes()));
}

void AddIncident(int64_t scenario_number, std::string_view description, v1::JobResult& result) {
  v1::Incident incident;
  incident.set_scenario_number(scenario_number);
  incident.set_description(description);
  Describe(incident, result);
  result.mutable_stats()->set_incidents(result.stats().incidents() + 1);
}

void AddResult(const v1::JobResult& part, v1::JobResult& total) {
  AddStats(part.stats(), *total.mutable_stats());
  for (const v1::Incident& incident : part.evidence().let_go()) Describe(incident, total);
  for (const std::string& notice : part.notices()) {
    if (!absl::c_linear_search(total.notices(), notice)) total.add_notices(notice);
  }
  for (const v1::Finding& finding : part.findings()) Add(finding, *total.mutable_findings());
  std::stable_sort(total.mutable_findings()->pointer_begin(),
                   total.mutable_findings()->pointer_end(),
                   [](const v1::Finding* a, const v1::Finding* b) {
                     return std::tuple(!a->fails_run(), !a->minimal(), a->found_after_seconds()) <
                            std::tuple(!b->fails_run(), !b->minimal(), b->found_after_seconds());
                   });
}

v1::JobResult SumOfShards(const std::vector<v1::JobResult>& shards,
                          const std::vector<int>& missing) {
  v1::JobResult total;
  v1::Evidence& evidence = *total.mutable_evidence();
  std::string shortfall;
  for (const v1::JobResult& shard : shards) {
    AddResult(shard, total);
    if (!total.has_target() && shard.has_target()) {
      *total.mutable_target() = shard.target();
      if (shard.has_baseline()) *total.mutable_baseline() = shard.baseline();
    }
    if (evidence.table_kinds().empty()) {
      auto let_go = std::move(*evidence.mutable_let_go());
      evidence = shard.evidence();
      *evidence.mutable_let_go() = std::move(let_go);
    }
    const auto& ruled_out = shard.evidence().ruled_out();
    evidence.mutable_ruled_out()->insert(ruled_out.begin(), ruled_out.end());
    if (shard.has_regress()) *total.mutable_regress() = shard.regress();
    if (shard.evidence().skips() == v1::Evidence::SKIPS_SEEN &&
        evidence.skips() != v1::Evidence::SKIPS_SEEN) {
      evidence.set_skips(v1::Evidence::SKIPS_SEEN);
      evidence.set_skips_method(shard.evidence().skips_method());
    }
    if (!shortfall.empty()) continue;
    if (!shard.evidence().shortfall().empty()) {
      shortfall = shard.evidence().shortfall();
    } else if (shard.evidence().minimum().empty()) {
      shortfall = "a shard did not search: " + shard.reason();
    } else if (!absl::c_equal(shard.evidence().table_kinds(), evidence.table_kinds())) {
      shortfall = "the shards searched different kinds of table";
    }
  }
  if (!missing.empty()) {
    const auto shown = std::span(missing).first(std::min<size_t>(missing.size(), 10));
    shortfall = absl::StrCat(
        missing.size(), " shard(s) have no result: ", absl::StrJoin(shown, ", "),
        shown.size() < missing.size() ? ", ..." : "", shortfall.empty() ? "" : "; ", shortfall);
  }
  evidence.set_shortfall(shortfall);
  return total;
}

}  // namespace pgresidue
