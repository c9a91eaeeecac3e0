#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "verifier/bench/bench.h"
#include "verifier/check/check.h"
#include "verifier/job.h"
#include "verifier/postgres/provision.h"
#include "verifier/steps/step_kind.h"

namespace pgresidue {
namespace {

constexpr int kMostJobs = 64;
constexpr int kMostSeconds = 7 * 24 * 3600;
constexpr int64_t kMostScenarios = 1'000'000'000;
constexpr int kMostShards = 10'000;
constexpr int kMostListed = 10'000;             // Known findings, saved findings, varied values.
constexpr int64_t kMostScenarioSize = 200'000;  // Effects and rows, over all rounds of all loops.

template <class... Arguments>
absl::Status Refuse(std::string_view format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::Substitute(format, arguments...));
}

absl::Status ValidateSkip(const std::string& name) {
  std::set<std::string_view> names;
  for (const Property& property : AllProperties()) names.insert(property.name);
  for (const StepKind& kind : AllStepKinds()) names.insert(kind.name);
  if (names.contains(name)) return absl::OkStatus();
  return Refuse("verification.skip: '$0' is neither a step kind nor a property; they are: $1", name,
                absl::StrJoin(names, ", "));
}

absl::Status ValidateVary(const v1::VariedSetting& varied, const v1::Subject& subject) {
  if (varied.name().empty() || varied.values().empty() || varied.values_size() > kMostListed) {
    return Refuse("verification.vary: each setting needs a name and 1 to $0 values", kMostListed);
  }
  for (const auto* fixed : {&subject.target_settings(), &subject.shared_settings()}) {
    for (const v1::Setting& setting : *fixed) {
      if (absl::EqualsIgnoreCase(setting.name(), varied.name())) {
        return Refuse("verification.vary: $0 is also set to one value", varied.name());
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Validate(const v1::Verification& options, const v1::Subject& subject) {
  if (options.has_duration_seconds() &&
      (std::isnan(options.duration_seconds()) || options.duration_seconds() <= 0 ||
       options.duration_seconds() > kMostSeconds)) {
    return Refuse("verification.duration_seconds must be above 0 and at most $0 (a week)",
                  kMostSeconds);
  }
  if (options.has_scenarios() &&
      (options.scenarios() < 1 || options.scenarios() > kMostScenarios)) {
    return Refuse("verification.scenarios must be from 1 to $0", kMostScenarios);
  }
  if (options.jobs() < 0 || options.jobs() > kMostJobs) {
    return Refuse("verification.jobs must be from 1 to $0", kMostJobs);
  }
  if (options.jobs() > 1 && subject.target().has_dsn()) {
    return Refuse(
        "verification.jobs must be 1 on a running server, where one job's crash would end the "
        "others' sessions");
  }
  const v1::Shard& shard = options.shard();
  if (options.has_shard() &&
      (shard.index() < 1 || shard.index() > shard.count() || shard.count() > kMostShards)) {
    return Refuse("verification.shard needs 1 <= index <= count <= $0", kMostShards);
  }
  for (const std::string& kind : options.table_kinds()) {
    if (kind != "local" && kind != "global") {
      return Refuse("verification.table_kinds: '$0' is neither local nor global", kind);
    }
  }
  for (const std::string& name : options.skip()) RETURN_IF_ERROR(ValidateSkip(name));
  for (const v1::VariedSetting& varied : options.vary())
    RETURN_IF_ERROR(ValidateVary(varied, subject));
  if (options.known_size() > kMostListed)
    return Refuse("verification.known: at most $0", kMostListed);
  if (options.regress() && (subject.target().has_dsn() || subject.target().has_install())) {
    return Refuse("verification.regress needs a target that is built from source");
  }
  return absl::OkStatus();
}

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

absl::Status Validate(const v1::FindingReplay& replay) {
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

}  // namespace

absl::Status ValidateJob(const v1::RunSpec& spec) {
  RETURN_IF_ERROR(ValidateSubject(spec.subject()));
  if (spec.has_benchmark()) return ValidateBenchmark(spec.benchmark());
  if (spec.has_finding_replay()) return Validate(spec.finding_replay());
  if (spec.has_cleanup() && !spec.subject().target().has_dsn()) {
    return Refuse("cleanup needs subject.target.dsn: our own clusters leave nothing behind");
  }
  return Validate(spec.verification(), spec.subject());
}

}  // namespace pgresidue
