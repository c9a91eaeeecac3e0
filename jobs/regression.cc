// PostgreSQL's regression suite.

#include "jobs/kind.h"

namespace pgresidue {
namespace {

absl::StatusOr<v1::JobResult> RunRegression(Job& job) {
  const v1::Regression& asked = job.spec.regression();
  v1::JobResult result;
  const RegressOptions options{.tests = {asked.tests().begin(), asked.tests().end()},
                               .on_commit_tests_only = asked.on_commit_tests_only()};
  ASSIGN_OR_RETURN(*result.mutable_regress(),
                   Regress(options, /*both=*/false, job.sides, job.reporter));
  return result;
}

Ruling RuleOnRegression(const v1::RunSpec& /*spec*/, const v1::JobResult& result) {
  if (result.regress().tests() == 0) return Inconclusive("no regression test ran");
  return Rule(v1::VERDICT_PASS, "none of $0 regression tests fails on the target alone",
              result.regress().tests());
}

}  // namespace

absl::StatusOr<v1::RegressResult> Regress(RegressOptions options, bool both, const Sides& sides,
                                          Reporter& reporter) {
  v1::RegressResult result;
  ASSIGN_OR_RETURN(const RegressOutcome target, sides.target->Regress(options, reporter));
  result.set_tests(static_cast<int>(target.tests.size()));
  result.mutable_target_failures()->Add(target.failed.begin(), target.failed.end());
  if (sides.baseline == nullptr || (!both && target.failed.empty())) return result;
  options.artifact = "baseline-regression.diffs";
  ASSIGN_OR_RETURN(const RegressOutcome baseline, sides.baseline->Regress(options, reporter));
  result.mutable_baseline_failures()->Add(baseline.failed.begin(), baseline.failed.end());
  return result;
}

std::vector<JobKind> RegressionJobs() {
  return {{.which = v1::RunSpec::kRegression,
           .run = RunRegression,
           .rule = RuleOnRegression,
           .own_code = [](const v1::RunSpec& spec) -> std::string {
             return spec.regression().tests().empty() ? "" : "run.spec.regression.tests";
           }}};
}

}  // namespace pgresidue
