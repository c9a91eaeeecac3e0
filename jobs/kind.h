#pragma once

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "jobs/job.h"
#include "postgres/cluster/provision.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {

// A job at work.
struct Job {
  const v1::RunSpec& spec;
  const std::filesystem::path& cache;
  Reporter& reporter;
  // Empty for a kind that builds nothing, until it fills them itself.
  Sides sides;
};

// One kind of run. Its functions follow the contracts in job.h.
struct JobKind {
  enum class Builds { kWithAssertions, kForSpeed, kNothing };

  v1::RunSpec::JobCase which;
  absl::StatusOr<v1::JobResult> (*run)(Job& job);
  KindRule rule;
  absl::Status (*validate)(const v1::RunSpec& spec) = nullptr;
  Builds builds = Builds::kWithAssertions;
  // Without it, the whole kind is for admins.
  std::string (*own_code)(const v1::RunSpec& spec) = nullptr;
};

JobKind KindOf(const v1::RunSpec& spec);

// Each file of this folder defines the kinds of its name.
std::vector<JobKind> VerifyJobs();
std::vector<JobKind> RegressionJobs();
std::vector<JobKind> CleanupJobs();
std::vector<JobKind> BenchJobs();
std::vector<JobKind> ReplayJobs();
std::vector<JobKind> FaultJobs();
std::vector<JobKind> MutateJobs();
std::vector<JobKind> BisectJobs();
std::vector<JobKind> ShellJobs();

// In verify.cc: FieldWithOwnCode() of a search whose fields start with `prefix`.
std::string OwnCodeOfSearch(const v1::Verification& search, std::string_view prefix);

// In regression.cc. With `both`, the baseline runs even if the target has no failure to excuse.
absl::StatusOr<v1::RegressResult> Regress(RegressOptions options, bool both, const Sides& sides,
                                          Reporter& reporter);

// In replay.cc: the check and the work of a replay of findings, of a search or of scripts.
absl::Status ValidateSaved(const v1::FindingReplay& replay);
absl::StatusOr<v1::JobResult> ReplaySaved(const v1::FindingReplay& replay,
                                          const v1::Subject& subject, const Sides& sides,
                                          Reporter& reporter);

// Passes on what a job within a job has to say, but keeps its findings out of the outer run.
class InnerReporter final : public Reporter {
 public:
  // Its phases are shown after `label`, or not at all without one.
  InnerReporter(Reporter& outer, std::optional<std::string> label)
      : outer_(outer), label_(std::move(label)) {}

  void Phase(std::string_view phase, std::optional<double> fraction) override {
    if (label_) outer_.Phase(absl::StrCat(*label_, phase), fraction);
  }
  void Searching(const v1::Progress& progress) override { Phase(progress.phase(), std::nullopt); }
  void Notice(std::string_view text) override { outer_.Notice(text); }
  void Found(const v1::Finding&) override {}
  void Artifact(std::string_view name, std::string_view content) override {
    outer_.Artifact(name, content);
  }

 private:
  Reporter& outer_;
  const std::optional<std::string> label_;
};

// The most known findings, saved findings or varied values.
inline constexpr int kMostListed = 10'000;

template <class... Arguments>
absl::Status Refuse(std::string_view format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::Substitute(format, arguments...));
}

}  // namespace pgresidue
