#include "verifier/verdict/verdict.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "verifier/verdict/causes.h"

namespace pgresidue {
namespace {

constexpr int kFewestCommits = 100;
constexpr int kFewestDeletions = 5;

int64_t CountOf(const google::protobuf::Map<std::string, int64_t>& counts, const std::string& key) {
  const auto found = counts.find(key);
  return found == counts.end() ? 0 : found->second;
}

// Empty if nothing fails the run.
std::string Failures(const v1::JobResult& result) {
  std::vector<std::string> causes;
  const auto failing = std::ranges::count_if(result.findings(), &v1::Finding::fails_run);
  if (failing > 0) causes.push_back(Counted(failing, "new finding"));
  for (const v1::DialectChoice& choice : result.evidence().global_dialect()) {
    if (choice.pinned().empty() || choice.pinned() == choice.value()) continue;
    causes.push_back(absl::Substitute("the dialect has $0=$1, and $2 is pinned", choice.name(),
                                      choice.value(), choice.pinned()));
  }
  std::vector<std::string> broken;
  for (const std::string& test : result.regress().target_failures()) {
    if (!absl::c_linear_search(result.regress().baseline_failures(), test)) broken.push_back(test);
  }
  if (!broken.empty()) {
    causes.push_back("regression tests that fail on the target alone: " +
                     absl::StrJoin(broken, ", "));
  }
  return absl::StrJoin(causes, "; ");
}

std::vector<std::string> KindsNotRun(const v1::JobResult& result) {
  std::vector<std::string> kinds;
  for (const std::string& kind : result.evidence().step_kinds()) {
    if (CountOf(result.stats().steps_by_kind(), kind) == 0) kinds.push_back(kind);
  }
  return kinds;
}

// Each of these was tried so often that chance does not explain it.
std::vector<std::string> KindsNeverSucceeded(const v1::Stats& stats) {
  constexpr int kEnoughTries = 20;
  std::vector<std::string> kinds;
  for (const auto& [kind, failures] : stats.failures_by_kind()) {
    if (failures >= kEnoughTries && CountOf(stats.steps_by_kind(), kind) == 0)
      kinds.push_back(kind);
  }
  std::ranges::sort(kinds);
  return kinds;
}

// What a search that passes has still not judged, as clauses to append.
std::string Gaps(const v1::JobResult& result) {
  std::string gaps;
  if (const int unseen = result.evidence().intended_changes_not_seen_size(); unseen > 0)
    absl::StrAppend(&gaps, "; ", Counted(unseen, "intended change"), " never occurred");
  if (const int64_t cut = result.stats().comparisons_cut_short(); cut > 0)
    absl::StrAppend(&gaps, "; the baseline or the twin crashed or hung in ",
                    Counted(cut, "scenario"));
  if (const size_t not_run = KindsNotRun(result).size(); not_run > 0) {
    absl::StrAppend(&gaps, "; ", not_run, " of ", result.evidence().step_kinds_size(),
                    " applicable step kinds never ran");
  }
  if (const int64_t incidents = result.stats().incidents(); incidents > 0) {
    absl::StrAppend(&gaps, "; ", Counted(incidents, "incident"), incidents == 1 ? " was" : " were",
                    " let go");
  }
  return gaps;
}

Ruling OfSearch(const v1::Verification& options, const v1::JobResult& result) {
  const v1::Stats& stats = result.stats();
  const v1::Evidence& evidence = result.evidence();
  if (evidence.table_kinds().empty()) return Inconclusive("no kind of table could be tested");
  if (2 * stats.scenarios_ended_early() > stats.scenarios()) {
    return Inconclusive(
        "$0 of $1 scenarios ended early, at a bug that the baseline shares or that is known or "
        "skipped, so most of the search was not judged",
        stats.scenarios_ended_early(), stats.scenarios());
  }
  if (stats.commits_checked() < kFewestCommits) {
    return Inconclusive("only $0 commits were checked, and a pass needs $1",
                        stats.commits_checked(), kFewestCommits);
  }
  for (const std::string& kind : evidence.table_kinds()) {
    const int64_t observed = CountOf(stats.deletions_observed(), kind);
    if (observed >= kFewestDeletions) continue;
    return Inconclusive("only $0 deletions from $1 tables were observed, and a pass needs $2",
                        observed, kind, kFewestDeletions);
  }
  if (absl::c_all_of(stats.checks_by_property(),
                     [](const auto& each) { return each.second == 0; })) {
    return Inconclusive("no property was checked");
  }
  if (const std::vector<std::string> kinds = KindsNeverSucceeded(stats); !kinds.empty()) {
    return Inconclusive(
        "every statement of these kinds failed, so they tested nothing (see --skip): $0",
        absl::StrJoin(kinds, ", "));
  }
  if (options.require_skips() && evidence.skips() != v1::Evidence::SKIPS_SEEN) {
    return Inconclusive("the server was not seen to skip a table (--require-skips): $0",
                        evidence.skips_method());
  }
  for (const std::string& name : options.only()) {
    // A kind that only arranges others is in neither list.
    if (!absl::c_linear_search(evidence.step_kinds(), name) &&
        !stats.checks_by_property().contains(name))
      continue;
    if (CountOf(stats.steps_by_kind(), name) + CountOf(stats.checks_by_property(), name) == 0) {
      return Inconclusive("$0 was asked for (--only) and never ran", name);
    }
  }
  const v1::Coverage& coverage = result.coverage();
  if (options.require_coverage() > 0 && coverage.changed_lines() == 0) {
    return Inconclusive(
        "no changed line of the server holds code, so none could run (--require-coverage)");
  }
  if (coverage.executed_lines() == 0 && coverage.changed_lines() > 0)
    return Inconclusive("none of the changed code ran, so the patch was not tested");
  if (coverage.executed_lines() == 0 && !coverage.files_not_counted().empty()) {
    return Inconclusive("the changed code is not the server's own, and was not seen to run: $0",
                        absl::StrJoin(coverage.files_not_counted(), ", "));
  }
  if (100.0 * coverage.executed_lines() < options.require_coverage() * coverage.changed_lines()) {
    return Inconclusive("$0% of the changed lines are required to run", options.require_coverage());
  }
  return Rule(v1::VERDICT_PASS, "no new violation in $0 checked commits$1", stats.commits_checked(),
              Gaps(result));
}

bool IsSearch(const v1::RunSpec& spec) {
  return spec.has_verification() || spec.job_case() == v1::RunSpec::JOB_NOT_SET;
}

// A clause to append; empty if no line was counted. The share is rounded down, so 100% means all.
std::string ShareOfChangedLines(const v1::Coverage& coverage) {
  if (coverage.changed_lines() == 0) return "";
  return absl::Substitute("; $0 of $1 ran ($2%)", coverage.executed_lines(),
                          Counted(coverage.changed_lines(), "changed line"),
                          int64_t{100} * coverage.executed_lines() / coverage.changed_lines());
}

// How the servers differ from those that were asked for, as clauses to append.
std::string Deviations(const v1::JobResult& result) {
  std::vector<std::string> fuzzy;
  for (const v1::AppliedPatch& patch : result.target().patches()) {
    if (patch.fuzz()) fuzzy.push_back(patch.name());
  }
  std::string text =
      fuzzy.empty() ? ""
                    : absl::StrCat("; ", absl::StrJoin(fuzzy, ", "), " applied only with fuzz");
  for (const v1::ServerDescription* side : {&result.target(), &result.baseline()}) {
    const std::string clause = absl::Substitute("; PostgreSQL $0 stood in for $1", side->version(),
                                                side->unavailable_release());
    if (!side->unavailable_release().empty() && !text.ends_with(clause)) text += clause;
  }
  return text;
}

// Nothing unless a search would have used the extension that the target's patches may have broken.
std::optional<Ruling> OfBrokenExtension(const v1::RunSpec& spec, const v1::JobResult& result) {
  const v1::Verification& options = spec.verification();
  if (!IsSearch(spec) || !result.target().has_broken_extension() ||
      options.global_tables() == "native" ||
      (!options.table_kinds().empty() && !absl::c_linear_search(options.table_kinds(), "global"))) {
    return std::nullopt;
  }
  const v1::BrokenExtension& broken = result.target().broken_extension();
  if (broken.works_on_baseline()) {
    return Rule(v1::VERDICT_FAIL, "$0 compiles for the baseline and not for the target:\n$1",
                broken.name(), broken.error());
  }
  return Inconclusive("$0 could not be added to the patched server:\n$1", broken.name(),
                      broken.error());
}

Ruling OfJob(const v1::RunSpec& spec, const v1::JobResult& result, KindRule rule) {
  const v1::Evidence& evidence = result.evidence();
  if (HasFailure(result)) {
    // The first of a script's findings says most.
    return {v1::VERDICT_FAIL,
            spec.has_script_replay() ? result.findings(0).summary() : Failures(result)};
  }
  if (const std::optional<Ruling> ruling = OfBrokenExtension(spec, result)) return *ruling;
  if (!evidence.shortfall().empty()) return {v1::VERDICT_INCONCLUSIVE, evidence.shortfall()};
  for (const v1::Finding& finding : result.findings()) {
    if (!finding.undecided() || finding.note()) continue;
    return Inconclusive("a violation of $0 is undecided: $1", finding.property(),
                        finding.origin_reason());
  }
  return rule(spec, result);
}

}  // namespace

bool HasFailure(const v1::JobResult& result) { return !Failures(result).empty(); }

Ruling RuleOnSearch(const v1::RunSpec& spec, const v1::JobResult& result) {
  return OfSearch(spec.verification(), result);
}

Ruling Decide(const v1::RunSpec& spec, const v1::JobResult& result, KindRule rule) {
  Ruling ruling = OfJob(spec, result, rule);
  // The verdict's line shows the reason's first.
  const std::string_view reason = ruling.reason;
  ruling.reason.insert(
      absl::StripSuffix(reason.substr(0, reason.find('\n')), ":").size(),
      (IsSearch(spec) ? ShareOfChangedLines(result.coverage()) : "") + Deviations(result));
  return ruling;
}

void Conclude(const v1::RunSpec& spec, v1::JobResult& result, KindRule rule) {
  GroupByCause(*result.mutable_findings(), spec.finding_replay().findings());
  if (IsSearch(spec)) {
    result.mutable_evidence()->clear_intended_changes_not_seen();
    for (int i = 0; i < spec.verification().intended_size(); ++i) {
      if (std::ranges::count(result.findings(), i + 1, &v1::Finding::intended) == 0)
        result.mutable_evidence()->add_intended_changes_not_seen(
            spec.verification().intended(i).statement());
    }
    const std::vector<std::string> not_run = KindsNotRun(result);
    result.mutable_evidence()->mutable_step_kinds_not_run()->Assign(not_run.begin(), not_run.end());
    const std::vector<std::string> failed = KindsNeverSucceeded(result.stats());
    result.mutable_evidence()->mutable_step_kinds_never_succeeded()->Assign(failed.begin(),
                                                                            failed.end());
    result.mutable_evidence()->set_minimum(absl::Substitute(
        "a finished search with $0 commits checked, $1 deletions observed for each table kind, and "
        "at least half of its scenarios judged to their end",
        kFewestCommits, kFewestDeletions));
  }
  const Ruling ruling = Decide(spec, result, rule);
  result.set_verdict(ruling.verdict);
  result.set_reason(ruling.reason);
}

Ruling Amend(Ruling ruling, bool failed_earlier, bool cancelled) {
  if (failed_earlier && ruling.verdict != v1::VERDICT_FAIL) {
    return Rule(v1::VERDICT_FAIL, "a violation was found earlier in the run; then: $0",
                ruling.reason);
  }
  if (cancelled && ruling.verdict == v1::VERDICT_PASS) {
    return Inconclusive("cancelled before its end, with no new violation so far");
  }
  return ruling;
}

}  // namespace pgresidue
