// Running saved findings, or a user's script, again.

#include "jobs/script/replay.h"

#include "jobs/kind.h"
#include "verifier/search/verify.h"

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

absl::Status ValidateFindings(const v1::RunSpec& spec) {
  const v1::FindingReplay& replay = spec.finding_replay();
  if (replay.findings().empty() || replay.findings_size() > kMostListed) {
    return Refuse("finding_replay.findings: from 1 to $0 are needed", kMostListed);
  }
  for (const v1::Finding& finding : replay.findings()) {
    if (finding.scenario().steps().empty()) {
      return Refuse("finding_replay.findings: '$0' has no scenario to run", finding.fingerprint());
    }
    if (!IsBounded(finding.scenario())) {
      return Refuse(
          "finding_replay.findings: the scenario of '$0' has more than $1 effects and rows",
          finding.fingerprint(), kMostScenarioSize);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::JobResult> RunFindings(const Job& job) {
  return ReplayFindings(job.spec.finding_replay(), job.spec.subject(), job.sides, job.reporter);
}

absl::StatusOr<v1::JobResult> RunScript(const Job& job) {
  const auto& session_sql = job.spec.subject().session_sql();
  return ReplayScript(job.spec.script_replay().script(), job.sides,
                      {session_sql.begin(), session_sql.end()}, job.reporter);
}

}  // namespace

std::vector<JobKind> ReplayJobs() {
  return {{v1::RunSpec::kFindingReplay, RunFindings, ValidateFindings},
          {v1::RunSpec::kScriptReplay, RunScript}};
}

}  // namespace pgresidue
