#include "verifier/job.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "verifier/bench/bench.h"
#include "verifier/execute/attached.h"
#include "verifier/postgres/provision.h"
#include "verifier/script/replay.h"
#include "verifier/search/verify.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

// With `both`, the baseline runs even if the target has no failure to excuse.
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

absl::StatusOr<v1::JobResult> RunVerification(const v1::RunSpec& spec, const Sides& sides,
                                              Reporter& reporter) {
  const v1::Verification& options = spec.verification();
  ASSIGN_OR_RETURN(v1::JobResult result, Verify(options, spec.subject(), sides, reporter));
  if (options.regress() && options.shard().index() <= 1 && result.evidence().shortfall().empty()) {
    const absl::StatusOr<v1::RegressResult> regress = Regress({}, /*both=*/true, sides, reporter);
    if (regress.ok()) {
      *result.mutable_regress() = *regress;
    } else {
      result.mutable_evidence()->set_shortfall(
          absl::StrCat("the regression suite did not run: ", regress.status().message()));
    }
  }
  return result;
}

absl::StatusOr<v1::JobResult> RunRegression(const v1::Regression& job, const Sides& sides,
                                            Reporter& reporter) {
  v1::JobResult result;
  const RegressOptions options{.tests = {job.tests().begin(), job.tests().end()},
                               .on_commit_tests_only = job.on_commit_tests_only()};
  ASSIGN_OR_RETURN(*result.mutable_regress(), Regress(options, /*both=*/false, sides, reporter));
  return result;
}

absl::StatusOr<v1::JobResult> RunCleanup(const v1::Subject& subject, const Sides& sides) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Site> site, Site::Open(*sides.target, subject));
  ASSIGN_OR_RETURN(const std::vector<std::string> dropped, DropLeftovers(*site));
  v1::JobResult result;
  result.mutable_evidence()->set_leftovers_removed(static_cast<int>(dropped.size()));
  if (!dropped.empty()) result.add_notices("Dropped " + absl::StrJoin(dropped, ", ") + ".");
  return result;
}

absl::StatusOr<v1::JobResult> Dispatch(const v1::RunSpec& spec, const Sides& sides,
                                       Reporter& reporter) {
  const v1::Subject& subject = spec.subject();
  switch (spec.job_case()) {
    case v1::RunSpec::kFindingReplay:
      return ReplayFindings(spec.finding_replay(), subject, sides, reporter);
    case v1::RunSpec::kScriptReplay:
      return ReplayScript(spec.script_replay().script(), sides,
                          {subject.session_sql().begin(), subject.session_sql().end()}, reporter);
    case v1::RunSpec::kBenchmark:
      return RunBenchmark(spec.benchmark(), subject, sides, reporter);
    case v1::RunSpec::kCleanup:
      return RunCleanup(subject, sides);
    case v1::RunSpec::kRegression:
      return RunRegression(spec.regression(), sides, reporter);
    case v1::RunSpec::kVerification:
    case v1::RunSpec::JOB_NOT_SET:
      break;
  }
  return RunVerification(spec, sides, reporter);
}

}  // namespace

absl::StatusOr<v1::JobResult> RunJob(const v1::RunSpec& spec, const std::filesystem::path& cache,
                                     Reporter& reporter) {
  RETURN_IF_ERROR(ValidateJob(spec));
  ASSIGN_OR_RETURN(
      const Sides sides,
      Provision(spec.subject(), /*assertions=*/!spec.has_benchmark(), cache, reporter));
  ASSIGN_OR_RETURN(v1::JobResult result, Dispatch(spec, sides, reporter));
  *result.mutable_target() = sides.target->description();
  if (sides.baseline != nullptr) *result.mutable_baseline() = sides.baseline->description();
  Conclude(spec, result);
  return result;
}

}  // namespace pgresidue
