// Running saved findings, or a user's script, again.

#include "jobs/script/replay.h"

#include <algorithm>

#include "jobs/kind.h"
#include "jobs/script/rule.h"
#include "verifier/search/verify.h"
#include "verifier/triage/intended.h"
#include "verifier/verdict/sum.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

constexpr int64_t kMostScenarioSize = 200'000;  // Effects and rows, over all rounds of all loops.

bool IsBounded(const v1::Scenario& scenario) {
  const auto sane = [](const v1::Range& range) {
    return range.first() >= 0 && range.first() < 1 << 30 && range.count() >= 0 &&
           range.count() <= kMostScenarioSize;
  };
  int64_t size = 0;
  for (const v1::Step& step : scenario.steps()) {
    for (const v1::Part& part : step.parts()) {
      if (!sane(part.loop()) || (part.has_loop() && part.loop().count() == 0)) return false;
      for (const v1::Effect& effect : part.effects()) {
        if (!sane(effect.add().tags())) return false;
        size += int64_t{std::max(1, part.loop().count())} * (1 + effect.add().tags().count());
        if (size > kMostScenarioSize) return false;
      }
    }
  }
  return true;
}

absl::StatusOr<v1::JobResult> RunFindings(Job& job) {
  return ReplaySaved(job.spec.finding_replay(), job.spec.subject(), job.sides, job.reporter);
}

absl::StatusOr<v1::JobResult> RunScripts(Job& job) {
  const v1::ScriptReplay& replay = job.spec.script_replay();
  const auto& session_sql = job.spec.subject().session_sql();
  return ReplayScripts(replay.workload(), replay.known(), job.sides,
                       {session_sql.begin(), session_sql.end()}, job.reporter);
}

absl::Status RequireDisposable(const v1::Subject& subject) {
  if (subject.disposable() || (!subject.target().has_dsn() && !subject.baseline().has_dsn()))
    return absl::OkStatus();
  return Refuse(
      "a script can change or destroy any data on a running server, so replaying one there needs "
      "--disposable");
}

absl::Status ValidateFindings(const v1::RunSpec& spec) {
  RETURN_IF_ERROR(ValidateSaved(spec.finding_replay()));
  return std::ranges::any_of(spec.finding_replay().findings(), &v1::Finding::has_workload)
             ? RequireDisposable(spec.subject())
             : absl::OkStatus();
}

absl::Status ValidateScripts(const v1::RunSpec& spec) {
  RETURN_IF_ERROR(RequireDisposable(spec.subject()));
  const v1::ScriptReplay& replay = spec.script_replay();
  return replay.known_size() > kMostListed ? Refuse("script_replay.known: at most $0", kMostListed)
                                           : absl::OkStatus();
}

// Why the absence of findings in a replay of scripts means nothing; OK if it does mean something.
absl::Status Shortfall(const v1::Finding& saved, const v1::JobResult& replayed) {
  if (replayed.evidence().script().without_baseline() && saved.property() == "same-result") {
    return absl::UnimplementedError("finding " + saved.fingerprint() +
                                    " is a difference, and needs a baseline");
  }
  v1::RunSpec spec;
  spec.mutable_script_replay();
  const Ruling ruling = Decide(spec, replayed, RuleOnScripts);
  return ruling.verdict == v1::VERDICT_INCONCLUSIVE ? absl::UnimplementedError(ruling.reason)
                                                    : absl::OkStatus();
}

Ruling RuleOnFindings(const v1::RunSpec& spec, const v1::JobResult& result) {
  const v1::FindingReplay& replay = spec.finding_replay();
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

}  // namespace

absl::Status ValidateSaved(const v1::FindingReplay& replay) {
  if (replay.findings().empty() || replay.findings_size() > kMostListed) {
    return Refuse("finding_replay.findings: from 1 to $0 are needed", kMostListed);
  }
  for (const v1::Finding& finding : replay.findings()) {
    if (finding.scenario().steps().empty() && !finding.has_workload()) {
      return Refuse(
          "the finding '$0' has no scenario to run; if it came of large scripts, replay those",
          finding.fingerprint());
    }
    const auto is_bounded = [](const v1::Finding& form) { return IsBounded(form.scenario()); };
    if (!is_bounded(finding) || !std::ranges::all_of(finding.other_forms(), is_bounded)) {
      return Refuse(
          "finding_replay.findings: the scenario of '$0' has more than $1 effects and rows",
          finding.fingerprint(), kMostScenarioSize);
    }
  }
  return ValidateIntended("finding_replay", replay.intended());
}

absl::StatusOr<v1::JobResult> ReplaySaved(const v1::FindingReplay& replay,
                                          const v1::Subject& subject, const Sides& sides,
                                          Reporter& reporter) {
  v1::FindingReplay scenarios = replay;
  scenarios.clear_findings();
  for (const v1::Finding& saved : replay.findings()) {
    if (!saved.has_workload()) *scenarios.add_findings() = saved;
  }
  v1::JobResult result;
  if (!scenarios.findings().empty()) {
    ASSIGN_OR_RETURN(result, ReplayFindings(scenarios, subject, sides, reporter));
  }
  std::map<std::string, v1::JobResult> by_workload;
  for (const v1::Finding& saved : replay.findings()) {
    if (!saved.has_workload()) continue;
    const auto [entry, is_new] = by_workload.try_emplace(saved.workload().SerializeAsString());
    if (is_new) {
      ASSIGN_OR_RETURN(
          entry->second,
          ReplayScripts(saved.workload(), replay.known(), sides,
                        {subject.session_sql().begin(), subject.session_sql().end()}, reporter));
      AddResult(entry->second, result);
    }
    const absl::Status shortfall = Shortfall(saved, entry->second);
    v1::Evidence& evidence = *result.mutable_evidence();
    FallShort(shortfall, evidence);
    if (shortfall.ok()) evidence.set_findings_replayed(evidence.findings_replayed() + 1);
  }
  return result;
}

std::vector<JobKind> ReplayJobs() {
  return {{v1::RunSpec::kFindingReplay, RunFindings, RuleOnFindings, ValidateFindings},
          {v1::RunSpec::kScriptReplay, RunScripts, RuleOnScripts, ValidateScripts}};
}

}  // namespace pgresidue
