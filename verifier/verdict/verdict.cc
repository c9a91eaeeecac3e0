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

template <class... Arguments>
Ruling Rule(v1::Verdict verdict, std::string_view format, const Arguments&... arguments) {
  return {verdict, absl::Substitute(format, arguments...)};
}

template <class... Arguments>
Ruling Inconclusive(std::string_view format, const Arguments&... arguments) {
  return Rule(v1::VERDICT_INCONCLUSIVE, format, arguments...);
}

std::string Counted(int64_t number, std::string_view noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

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
    absl::StrAppend(&gaps, "; the baseline or the twin crashed or hung in ", Counted(cut, "scenario"));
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

Ruling OfFindingReplay(const v1::FindingReplay& replay, const v1::JobResult& result) {
  const std::string saved = Counted(replay.findings_size(), "saved finding");
  if (const int replayed = result.evidence().findings_replayed();
      replayed < replay.findings_size()) {
    return Inconclusive("only $0 of $1 could be replayed", replayed, saved);
  }
  if (result.findings().empty()) {
    return Rule(v1::VERDICT_PASS, "the target no longer shows the $0", saved);
  }
  return Rule(v1::VERDICT_PASS,
              "of the $0, the target shows only what is known, is in the baseline too or is a note",
              saved);
}

Ruling OfScript(const v1::ScriptEvidence& script) {
  const std::string first_error =
      script.shared_errors() == 0 ? "" : "; the first error is at " + script.first_shared_error();
  const std::string_view where = script.without_baseline() ? "" : " on both servers";
  if (script.stopped_early()) {
    return Inconclusive("the script stopped before its end$1$0", first_error, where);
  }
  for (const char* purpose : {"temporary tables", "writes", "work"}) {
    const auto found = script.attempts().find(purpose);
    if (found == script.attempts().end() || found->second.failed() == 0) continue;
    const v1::Attempts& attempts = found->second;
    // A test of error handling has failures on purpose, but also successes of the same kind.
    if (found->first == "work" ? 2 * attempts.failed() < attempts.run()
                               : attempts.failed() < attempts.run()) {
      continue;
    }
    return Inconclusive("the script did not get to its work: $0 of $1 for its $2 failed$4$3",
                        attempts.failed(), Counted(attempts.run(), "statement"), purpose,
                        first_error, where);
  }
  if (!script.global_tables_made_local().empty()) {
    return Inconclusive(
        "the script's global temporary tables were made local ones on the $0, so they were not "
        "tested; give the servers an extension that has them (--extension), or on a running server "
        "load it "
        "(--session-sql)",
        absl::StrJoin(script.global_tables_made_local(), " and the "));
  }
  if (script.statements_with_unchecked_commits() > 0) {
    return Inconclusive("the tables could not be checked after the commits of $0, first at $1",
                        Counted(script.statements_with_unchecked_commits(), "statement"),
                        script.first_unchecked_commit());
  }
  if (!script.baseline_violation().empty())
    return {v1::VERDICT_PASS, "the results differ only because " + script.baseline_violation()};
  const std::string errors =
      script.shared_errors() == 0
          ? ""
          : absl::StrCat("; ", script.shared_errors(), " of them failed", where);
  if (script.without_baseline()) {
    if (script.commits_checked() == 0) {
      return Inconclusive(
          "there is no baseline to compare with, and no commit had a DELETE ROWS table to check$0",
          first_error);
    }
    return Rule(v1::VERDICT_PASS, "no new violation in the $0 of $1$2",
                Counted(script.commits_checked(), "checked commit"),
                Counted(script.statements(), "statement"), errors);
  }
  if (script.compared() == 0) {
    return Inconclusive("every statement failed on both servers or varied from run to run$0",
                        first_error);
  }
  return Rule(v1::VERDICT_PASS, "the target gave the baseline's results for $0$1$2",
              Counted(script.statements(), "statement"), errors,
              script.commits_checked() == 0 ? ""
                                            : "; its tables were checked after " +
                                                  Counted(script.commits_checked(), "commit"));
}

Ruling OfMutation(const v1::Mutation& asked, const v1::MutationResult& result) {
  const int tried = result.killed() + result.survived();
  const int untried = result.mutants_size() - tried;
  if (tried == 0) return Inconclusive("none of $0 could be tried", Counted(untried, "mutant"));
  const std::string tally =
      absl::StrCat("the search killed ", result.killed(), " of ", Counted(tried, "mutant"),
                   untried == 0 ? "" : absl::StrCat("; ", untried, " more could not be tried"));
  if (result.killed() >= asked.fail_below() * tried) return {v1::VERDICT_PASS, tally};
  return Rule(v1::VERDICT_FAIL, "$0; a share of $1 is required", tally, asked.fail_below());
}

Ruling OfBisection(const v1::BisectionResult& result) {
  if (!result.first_bad_commit().empty()) {
    return Rule(v1::VERDICT_PASS, "the first bad commit is $0 ($1)", result.first_bad_commit(),
                result.subject());
  }
  if (!result.first_bad_patch().empty())
    return {v1::VERDICT_PASS, "the first bad patch is " + result.first_bad_patch()};
  return Inconclusive("the first bad one is among $0, of which all but the last could not be tried",
                      result.candidates_size());
}

Ruling OfBenchmark(const v1::Benchmark& benchmark, const v1::BenchmarkResult& result) {
  using Cell = v1::BenchmarkCell;
  if (result.cells().empty()) return Inconclusive("nothing was measured");
  const auto count = [&](Cell::Outcome outcome) {
    return std::ranges::count(result.cells(), outcome, &Cell::outcome);
  };
  const std::string tally = absl::Substitute(
      "$0: $1, $2, $3 with no difference, $4 too noisy to tell",
      Counted(result.cells_size(), "cell"), Counted(count(Cell::OUTCOME_GAIN), "gain"),
      Counted(count(Cell::OUTCOME_REGRESSION), "regression"), count(Cell::OUTCOME_NO_DIFFERENCE),
      count(Cell::OUTCOME_TOO_NOISY));
  const auto low = [](const Cell& cell) { return cell.ratio_interval().low(); };
  const auto high = [](const Cell& cell) { return cell.ratio_interval().high(); };
  const auto describe = [&](const Cell& cell) {
    return absl::StrFormat("\"%s\" has a ratio of %.3f (%.3f to %.3f)", cell.name(), cell.ratio(),
                           low(cell), high(cell));
  };
  const Cell& slowest = *std::ranges::min_element(result.cells(), {}, high);
  const std::string regression =
      slowest.outcome() == Cell::OUTCOME_REGRESSION
          ? absl::StrCat("the target is slower: ", describe(slowest), "; ")
          : "";
  if (!benchmark.has_fail_below()) return {v1::VERDICT_PASS, regression + tally};

  const double bar = benchmark.fail_below();
  if (high(slowest) < bar) {
    return Rule(v1::VERDICT_FAIL, "$0, below $1; $2", describe(slowest), bar, tally);
  }
  if (const Cell& worst = *std::ranges::min_element(result.cells(), {}, low); low(worst) < bar) {
    return Inconclusive("$0, too noisy to tell from $1: use more rounds or a quieter machine; $2",
                        describe(worst), bar, tally);
  }
  return Rule(v1::VERDICT_PASS, "every ratio is at least $0; $1$2", bar, regression, tally);
}

// A search that ran to its end and missed its fault fails the trials, as does a failing control.
Ruling OfFaults(const v1::FaultReport& report) {
  const auto is = [](const v1::FaultTrial& trial, v1::Verdict verdict) {
    return trial.verdict() == v1::Verdict_Name(verdict);
  };
  const std::string caught = absl::StrCat(
      report.caught(), " of ", Counted(report.faults_size(), "fault"), " caught with every seed");
  if (is(report.control(), v1::VERDICT_FAIL))
    return {v1::VERDICT_FAIL, caught + "; the control failed"};
  bool complete = report.incomplete().empty() && is(report.control(), v1::VERDICT_PASS);
  for (const v1::FaultResult& result : report.faults()) {
    for (const v1::FaultTrial& trial : result.trials()) {
      if (!trial.caught() && !is(trial, v1::VERDICT_INCONCLUSIVE))
        return {v1::VERDICT_FAIL, caught};
      complete &= trial.caught();
    }
  }
  return complete ? Ruling{v1::VERDICT_PASS, caught}
                  : Inconclusive("$0; not all could be tried", caught);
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

Ruling OfJob(const v1::RunSpec& spec, const v1::JobResult& result) {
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
  switch (spec.job_case()) {
    case v1::RunSpec::kFindingReplay:
      return OfFindingReplay(spec.finding_replay(), result);
    case v1::RunSpec::kScriptReplay:
      return OfScript(evidence.script());
    case v1::RunSpec::kBenchmark:
      return OfBenchmark(spec.benchmark(), result.benchmark());
    case v1::RunSpec::kFaultTrials:
      return OfFaults(result.fault_report());
    case v1::RunSpec::kMutation:
      return OfMutation(spec.mutation(), result.mutation());
    case v1::RunSpec::kBisection:
      return OfBisection(result.bisection());
    case v1::RunSpec::kShell:
      return {v1::VERDICT_PASS, "the server has stopped"};
    case v1::RunSpec::kCleanup:
      return Rule(v1::VERDICT_PASS, "removed $0 that killed runs had left",
                  Counted(evidence.leftovers_removed(), "object"));
    case v1::RunSpec::kRegression:
      if (result.regress().tests() == 0) return Inconclusive("no regression test ran");
      return Rule(v1::VERDICT_PASS, "none of $0 regression tests fails on the target alone",
                  result.regress().tests());
    case v1::RunSpec::kVerification:
    case v1::RunSpec::JOB_NOT_SET:
      break;
  }
  return OfSearch(spec.verification(), result);
}

}  // namespace

bool HasFailure(const v1::JobResult& result) { return !Failures(result).empty(); }

Ruling Decide(const v1::RunSpec& spec, const v1::JobResult& result) {
  Ruling ruling = OfJob(spec, result);
  // The verdict's line shows the reason's first.
  const std::string_view reason = ruling.reason;
  ruling.reason.insert(absl::StripSuffix(reason.substr(0, reason.find('\n')), ":").size(),
                       (IsSearch(spec) ? ShareOfChangedLines(result.coverage()) : "") + Deviations(result));
  return ruling;
}

void Conclude(const v1::RunSpec& spec, v1::JobResult& result) {
  GroupByCause(*result.mutable_findings());
  if (IsSearch(spec)) {
    result.mutable_evidence()->clear_intended_changes_not_seen();
    for (int i = 0; i < spec.verification().intended_size(); ++i) {
      if (std::ranges::count(result.findings(), i + 1, &v1::Finding::intended) == 0)
        result.mutable_evidence()->add_intended_changes_not_seen(spec.verification().intended(i).statement());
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
  const Ruling ruling = Decide(spec, result);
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
