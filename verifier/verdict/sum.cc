#include "verifier/verdict/sum.h"

#include <algorithm>
#include <set>
#include <span>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "verifier/verdict/causes.h"

namespace pgresidue {
namespace {

using Counts = google::protobuf::Map<std::string, int64_t>;

constexpr int kMostIncidentsDescribed = 20;

void Describe(const v1::Incident& incident, v1::JobResult& result) {
  if (result.evidence().let_go_size() < kMostIncidentsDescribed) {
    *result.mutable_evidence()->add_let_go() = incident;
  }
}

// Adds the numbers of a message that has only numbers, and messages of them.
void AddNumbers(const google::protobuf::Message& part, google::protobuf::Message& total) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& its = *part.GetReflection();
  std::vector<const Field*> fields;
  its.ListFields(part, &fields);
  for (const Field* field : fields) {
    const bool is_peak = field->name().starts_with("most_") || field->name().starts_with("peak_") ||
                         field->name() == "search_seconds";
    const auto join = [&](auto one, auto other) {
      return is_peak ? std::max(one, other) : one + other;
    };
    if (field->cpp_type() == Field::CPPTYPE_INT64) {
      its.SetInt64(&total, field, join(its.GetInt64(total, field), its.GetInt64(part, field)));
    } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
      its.SetDouble(&total, field, join(its.GetDouble(total, field), its.GetDouble(part, field)));
    } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE && !field->is_map()) {
      AddNumbers(its.GetMessage(part, field), *its.MutableMessage(&total, field));
    }
  }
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

// A line has run if it ran in either. Both are of one build.
void AddCoverage(const v1::Coverage& part, v1::Coverage& total) {
  std::set<std::pair<std::string, int>> missed;
  for (const v1::FileCoverage& file : part.files()) {
    for (const int line : file.missed_lines()) missed.emplace(file.file(), line);
  }
  total.set_executed_lines(0);
  for (v1::FileCoverage& file : *total.mutable_files()) {
    for (const int line : std::exchange(*file.mutable_missed_lines(), {})) {
      if (missed.contains({file.file(), line})) file.add_missed_lines(line);
    }
    file.set_executed_lines(file.changed_lines() - file.missed_lines_size());
    total.set_executed_lines(total.executed_lines() + file.executed_lines());
  }
  for (v1::SourceLine& line : std::exchange(*total.mutable_missed(), {})) {
    if (missed.contains({line.file(), line.line()})) *total.add_missed() = std::move(line);
  }
}

}  // namespace

void AddStats(const v1::Stats& part, v1::Stats& total) {
  AddNumbers(part, total);
  Add(part.deletions_observed(), *total.mutable_deletions_observed());
  Add(part.steps_by_kind(), *total.mutable_steps_by_kind());
  Add(part.tables_by_kind(), *total.mutable_tables_by_kind());
  Add(part.checks_by_property(), *total.mutable_checks_by_property());
  Add(part.disturbances_tried(), *total.mutable_disturbances_tried());
  Add(part.disturbances_landed(), *total.mutable_disturbances_landed());
  Add(part.failures_by_kind(), *total.mutable_failures_by_kind());
  total.set_scenario_digest(total.scenario_digest() + part.scenario_digest());
}

void FallShort(const absl::Status& why, v1::Evidence& evidence) {
  if (why.ok()) return;
  evidence.set_shortfall(why.message());
  evidence.set_shortfall_cause(absl::IsCancelled(why)       ? v1::Evidence::CAUSE_STOPPED
                               : absl::IsUnimplemented(why) ? v1::Evidence::CAUSE_UNSUPPORTED
                                                            : v1::Evidence::CAUSE_TROUBLE);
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
  for (const v1::Finding& finding : part.findings()) {
    for (const v1::Finding& form : FormsOf(finding)) Add(form, *total.mutable_findings());
  }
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
    // A shard of the last release has no lines by file, and cannot be added.
    if (!shard.coverage().files().empty() && total.has_coverage()) {
      AddCoverage(shard.coverage(), *total.mutable_coverage());
    } else if (shard.has_coverage() &&
               (!shard.coverage().files().empty() || shard.coverage().changed_lines() == 0)) {
      *total.mutable_coverage() = shard.coverage();
    }
    if (shard.has_regress()) *total.mutable_regress() = shard.regress();
    if (shard.evidence().skips() == v1::Evidence::SKIPS_SEEN &&
        evidence.skips() != v1::Evidence::SKIPS_SEEN) {
      evidence.set_skips(v1::Evidence::SKIPS_SEEN);
      evidence.set_skips_method(shard.evidence().skips_method());
    }
    if (!shortfall.empty()) continue;
    if (!shard.evidence().shortfall().empty()) {
      shortfall = shard.evidence().shortfall();
    } else if (shard.evidence().table_kinds().empty()) {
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
  evidence.set_shortfall_cause(shortfall.empty() ? v1::Evidence::CAUSE_UNSPECIFIED
                                                 : v1::Evidence::CAUSE_SHARDS);
  return total;
}

}  // namespace pgresidue
