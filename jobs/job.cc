#include "jobs/job.h"

#include "jobs/kind.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {

JobKind KindOf(const v1::RunSpec& spec) {
  for (const auto list : {VerifyJobs, RegressionJobs, CleanupJobs, ReplayJobs, BenchJobs, FaultJobs,
                          MutateJobs, BisectJobs, ShellJobs}) {
    for (const JobKind& kind : list()) {
      if (kind.which == spec.job_case()) return kind;
    }
  }
  return VerifyJobs().front();
}

absl::Status ValidateJob(const v1::RunSpec& spec) {
  RETURN_IF_ERROR(ValidateSubject(spec.subject()));
  const JobKind kind = KindOf(spec);
  return kind.validate == nullptr ? absl::OkStatus() : kind.validate(spec);
}

std::string FieldWithOwnCode(const v1::RunSpec& spec) {
  const JobKind kind = KindOf(spec);
  return kind.own_code == nullptr ? "this kind of run.spec.job" : kind.own_code(spec);
}

bool MeasuresTime(const v1::RunSpec& spec) {
  return KindOf(spec).builds == JobKind::Builds::kForSpeed;
}

absl::StatusOr<v1::JobResult> RunJob(const v1::RunSpec& spec, const std::filesystem::path& cache,
                                     Reporter& reporter) {
  RETURN_IF_ERROR(ValidateJob(spec));
  const JobKind kind = KindOf(spec);
  Job job{spec, cache, reporter};
  if (kind.builds != JobKind::Builds::kNothing) {
    ASSIGN_OR_RETURN(
        job.sides, Provision(spec.subject(), kind.builds == JobKind::Builds::kWithAssertions, cache,
                             reporter));
  }
  ASSIGN_OR_RETURN(v1::JobResult result, kind.run(job));
  if (job.sides.target) *result.mutable_target() = job.sides.target->description();
  if (job.sides.baseline) *result.mutable_baseline() = job.sides.baseline->description();
  Conclude(spec, result, kind.rule);
  return result;
}

}  // namespace pgresidue
