#pragma once

#include "absl/strings/substitute.h"
#include "jobs/job.h"
#include "postgres/cluster/provision.h"

namespace pgresidue {

// A job at work.
struct Job {
  const v1::RunSpec& spec;
  const std::filesystem::path& cache;
  Reporter& reporter;
  Sides sides;
};

// One kind of run. Its functions follow the contracts in job.h, but leave the verdict to RunJob().
struct JobKind {
  enum class Builds { kWithAssertions, kForSpeed, kNothing };

  v1::RunSpec::JobCase which;
  absl::StatusOr<v1::JobResult> (*run)(const Job& job);
  absl::Status (*validate)(const v1::RunSpec& spec) = nullptr;
  Builds builds = Builds::kWithAssertions;
};

// Each file of this folder defines the kinds of its name.
std::vector<JobKind> VerifyJobs();
std::vector<JobKind> ReplayJobs();
std::vector<JobKind> FaultJobs();

// The most known findings, saved findings or varied values.
inline constexpr int kMostListed = 10'000;

template <class... Arguments>
absl::Status Refuse(std::string_view format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::Substitute(format, arguments...));
}

}  // namespace pgresidue
