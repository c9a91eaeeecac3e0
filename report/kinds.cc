#include "report/kinds.h"

namespace pgresidue::report {

KindTraits TraitsOf(const v1::RunSpec& spec) {
  switch (spec.job_case()) {
    case v1::RunSpec::kVerification:
      return {.command = "verify", .has_seed = true};
    case v1::RunSpec::kFindingReplay:
    case v1::RunSpec::kScriptReplay:
      return {.command = "replay"};
    case v1::RunSpec::kFaultTrials:
      return {.command = "faults"};
    case v1::RunSpec::kBenchmark:
      return {.command = "benchmark",
              .passed = spec.benchmark().has_fail_below() ? "PASS" : "MEASURED",
              .measures = true};
    case v1::RunSpec::kMutation:
      return {.command = "mutate",
              .passed = spec.mutation().fail_below() > 0 ? "PASS" : "MEASURED",
              .has_seed = true,
              .measures = true};
    case v1::RunSpec::kBisection:
      return {.command = "bisect",
              .passed = "FOUND",
              .uses_baseline = false,
              .judges_target = false,
              .measures = true};
    case v1::RunSpec::kShell:
      return {.command = "shell", .passed = "ENDED", .judges_target = false};
    case v1::RunSpec::kCleanup:
      return {.command = "cleanup", .uses_baseline = false, .judges_target = false};
    default:
      const auto* job = v1::RunSpec::descriptor()->FindFieldByNumber(spec.job_case());
      return {.command = job == nullptr ? "other" : std::string(job->name())};
  }
}

}  // namespace pgresidue::report
