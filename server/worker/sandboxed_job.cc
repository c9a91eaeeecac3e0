#include "server/worker/sandboxed_job.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/stop.h"
#include "base/tools.h"
#include "jobs/job.h"
#include "postgres/cluster/provision.h"
#include "postgres/source/source.h"
#include "server/worker/inputs.h"
#include "server/worker/job_cache.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// A job that lacks a release starts again once it has been downloaded, so many times at most.
constexpr int kMostDownloads = 4;

// For a build ahead of the job, which will say all but the progress itself.
class ProgressOnly final : public Reporter {
 public:
  explicit ProgressOnly(Reporter& outer) : outer_(outer) {}

  void Phase(std::string_view phase, std::optional<double> fraction) override {
    outer_.Phase(phase, fraction);
  }
  void Searching(const v1::Progress& progress) override { outer_.Searching(progress); }
  void Notice(std::string_view) override {}
  void Found(const v1::Finding&) override {}
  void Artifact(std::string_view name, std::string_view content) override {
    outer_.Artifact(name, content);
  }

 private:
  Reporter& outer_;
};

void ReplaceAliases(const Aliases& aliases, google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  for (const Field* field : fields) {
    const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (field->type() == Field::TYPE_MESSAGE && !field->is_map()) {
      if (count == 0) ReplaceAliases(aliases, *reflection.MutableMessage(&message, field));
      for (int i = 0; i < count; ++i)
        ReplaceAliases(aliases, *reflection.MutableRepeatedMessage(&message, field, i));
    } else if (field->type() == Field::TYPE_STRING) {
      if (count == 0) {
        reflection.SetString(&message, field,
                             absl::StrReplaceAll(reflection.GetString(message, field), aliases));
      }
      for (int i = 0; i < count; ++i) {
        reflection.SetRepeatedString(
            &message, field, i,
            absl::StrReplaceAll(reflection.GetRepeatedString(message, field, i), aliases));
      }
    }
  }
}

absl::Status BuildServers(const v1::RunSpec& spec, const fs::path& cache, Reporter& reporter) {
  ProgressOnly progress(reporter);
  return Provision(spec.subject(), /*assertions=*/!MeasuresTime(spec), cache, progress).status();
}

// A spec that builds the source alone, with the options that the run would give it.
v1::RunSpec Unchanged(const std::string& source, const v1::RunSpec& run) {
  v1::RunSpec spec;
  if (MeasuresTime(run)) spec.mutable_benchmark();
  v1::Subject& subject = *spec.mutable_subject();
  subject.mutable_target()->set_source(source);
  subject.set_no_patch(MajorVersion(source) != 0);
  *subject.mutable_configure_args() = run.subject().configure_args();
  subject.set_sanitize(run.subject().sanitize());
  return spec;
}

// The same for two specs only if they bring the same code to their servers.
std::string KeyOfAllCode(v1::RunSpec spec) {
  if (FieldWithOwnCode(spec).empty()) spec.clear_job();
  for (v1::ServerSpec* server :
       {spec.mutable_subject()->mutable_target(), spec.mutable_subject()->mutable_baseline()}) {
    if (server->has_dsn()) server->mutable_dsn()->Clear();
  }
  return CacheKey({"job", spec.SerializeAsString()});
}

// That of the same servers when they are given no settings and no SQL.
std::string KeyOfBuiltCode(v1::RunSpec spec) {
  spec.clear_job();
  v1::Subject& subject = *spec.mutable_subject();
  subject.clear_target_settings();
  subject.clear_shared_settings();
  subject.clear_setup_sql();
  subject.clear_session_sql();
  return KeyOfAllCode(std::move(spec));
}

class SandboxedJob {
 public:
  SandboxedJob(const v1::WorkerRequest& request, fs::path cache, SocketReporter& reporter)
      : asked_(request.spec()),
        plan_(request.sandbox()),
        hidden_(request.hidden_paths().begin(), request.hidden_paths().end()),
        cache_(std::move(cache)),
        reporter_(reporter),
        inputs_(cache_, reporter) {}

  absl::StatusOr<v1::JobResult> Run() {
    v1::RunSpec spec = asked_;
    RETURN_IF_ERROR(inputs_.Fetch(spec, /*pin_target=*/plan_.has_chosen_ref()));
    std::vector<fs::path> layers;
    for (const std::string& key : {KeyOfAllCode(spec), KeyOfBuiltCode(spec)}) {
      ASSIGN_OR_RETURN(layers.emplace_back(), OpenLayer(cache_, key));
    }
    RETURN_IF_ERROR(BuildBases(spec.subject(), layers));
    return RunTask(spec, v1::SandboxTask::KIND_JOB, layers);
  }

 private:
  absl::Status BuildBases(const v1::Subject& fetched, std::vector<fs::path>& layers) {
    const v1::Subject& named = asked_.subject();
    if (named.baseline().has_source())
      RETURN_IF_ERROR(BuildBase(named.baseline().source(), fetched.baseline().source(), layers));
    if (named.target().has_install() || named.target().has_dsn()) return absl::OkStatus();
    if (plan_.has_chosen_ref()) {
      // The run does not need this, so it goes on if the target's own ref cannot be had.
      if (plan_.named_source().empty()) return absl::OkStatus();
      const absl::StatusOr<std::string> source = inputs_.FetchSource(plan_.named_source());
      return source.ok() ? BuildBase(plan_.named_source(), *source, layers) : absl::OkStatus();
    }
    if (!named.target().has_source()) return BuildRelease("18", layers);
    if (MajorVersion(named.target().source()) != 0)
      return BuildRelease(named.target().source(), layers);
    return BuildBase(named.target().source(), fetched.target().source(), layers);
  }

  // The target's release, with our own patches if the run has no others.
  absl::Status BuildRelease(const std::string& release, std::vector<fs::path>& layers) {
    const v1::Subject& named = asked_.subject();
    if (!named.patches().empty() || !named.configure_args().empty() || asked_.has_bisection())
      return BuildBase(release, release, layers);
    v1::RunSpec ours = Unchanged(release, asked_);
    ours.mutable_subject()->set_no_patch(named.no_patch());
    ours.mutable_subject()->set_seeded_faults(named.seeded_faults() || asked_.has_fault_trials());
    return BuildServers(ours, cache_, reporter_);
  }

  // Builds a source as it is, for the job to start from. Runs that name the same source share the
  // layer, which no patch, ref of a runner's or SQL can have written.
  absl::Status BuildBase(const std::string& name, const std::string& location,
                         std::vector<fs::path>& layers) {
    if (const int major = MajorVersion(name)) {
      // A release is checksummed, so it is built as a private command would. That also downloads
      // the extensions that come with it.
      const bool has_arguments = !asked_.subject().configure_args().empty();
      if (!has_arguments) return BuildServers(Unchanged(name, asked_), cache_, reporter_);
      if (std::ranges::count(ShippedExtensions(), major, &ShippedExtension::major) > 0)
        RETURN_IF_ERROR(BuildServers(Unchanged(name, {}), cache_, reporter_));
    }
    const std::string options = Unchanged("", asked_).subject().SerializeAsString();
    ASSIGN_OR_RETURN(const fs::path layer,
                     OpenLayer(cache_, CacheKey({"base", WithoutCredentials(name), options})));
    layers.push_back(layer);
    ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock,
                     FileLock::Acquire(layer / "lock", FileLock::kExclusive, [&] {
                       reporter_.Phase("waiting for another run's build", std::nullopt);
                     }));
    const absl::Status built =
        RunTask(Unchanged(location, asked_), v1::SandboxTask::KIND_BUILD, {layer}).status();
    // A change may mend what fails here, or be refused first; the job finds that out.
    const bool has_changes = plan_.has_chosen_ref() || !asked_.subject().patches().empty();
    return has_changes && !StopRequested() ? absl::OkStatus() : built;
  }

  absl::StatusOr<v1::JobResult> RunTask(const v1::RunSpec& spec, v1::SandboxTask::Kind kind,
                                        const std::vector<fs::path>& layers) {
    v1::WorkerRequest request;
    *request.mutable_spec() = spec;
    request.set_cache_dir(cache_.string());
    request.mutable_task()->set_kind(kind);
    for (int downloads = 0; downloads <= kMostDownloads; ++downloads) {
      if (StopRequested()) return absl::CancelledError("stopped");
      ASSIGN_OR_RETURN(const v1::WorkerMessage last, RunOnce(request, layers));
      if (last.has_result()) return last.result();
      if (last.has_refusal()) return absl::InvalidArgumentError(last.refusal());
      if (!last.has_wanted_release()) return absl::UnavailableError(last.failure());
      ProgressOnly progress(reporter_);
      const int major = last.wanted_release();
      const auto release = GetRelease(PinnedRelease(major), cache_, progress);
      (*request.mutable_task()->mutable_failed_downloads())[major] =
          release.ok() ? "a sandbox can have only the usual release of each major version"
                       : release.status().message();
    }
    return absl::UnavailableError(
        absl::StrCat("the job asked for more than ", kMostDownloads, " releases"));
  }

  // Returns the worker's last message.
  absl::StatusOr<v1::WorkerMessage> RunOnce(const v1::WorkerRequest& request,
                                            const std::vector<fs::path>& layers) {
    const bool is_job = request.task().kind() == v1::SandboxTask::KIND_JOB;
    ASSIGN_OR_RETURN(GuardedFolder scratch, CreateScratchFolder(cache_));
    ASSIGN_OR_RETURN(Sandbox created, Sandbox::Create(std::move(scratch), hidden_));
    sandbox_.emplace(std::move(created));
    ASSIGN_OR_RETURN(JobCache cache, JobCache::Mount(cache_, layers, *sandbox_));
    RETURN_IF_ERROR(inputs_.ShowIn(*sandbox_));
    if (is_job) RETURN_IF_ERROR(OpenWaysOut(request.spec(), *sandbox_));
    v1::WorkerMessage last;
    RETURN_IF_ERROR(sandbox_->Run(request, plan_.disk_bytes(), [&](v1::WorkerMessage& message) {
      if (!inputs_.aliases().empty()) ReplaceAliases(inputs_.aliases(), message);
      if (message.has_result() || message.has_refusal() || message.has_failure() ||
          message.has_wanted_release()) {
        last = std::move(message);
        return false;
      }
      reporter_.Send(message);
      return true;
    }));
    const Aliases builds = cache.Keep(/*renew_trees=*/!is_job && last.has_result());
    v1::JobResult* result = last.has_result() ? last.mutable_result() : nullptr;
    if (result && result->has_target()) ReplaceAliases(builds, *result->mutable_target());
    if (result && result->has_baseline()) ReplaceAliases(builds, *result->mutable_baseline());
    return last;
  }

  const v1::RunSpec& asked_;
  const v1::SandboxPlan& plan_;
  const std::vector<fs::path> hidden_;
  const fs::path cache_;
  SocketReporter& reporter_;
  Inputs inputs_;
  // The latest. Removing its files takes a while, so it outlives the sending of the result.
  std::optional<Sandbox> sandbox_;
};

}  // namespace

void RunSandboxed(const v1::WorkerRequest& request, SocketReporter& reporter) {
  umask(022);  // Under root, another user reads what is fetched.
  absl::Status status = ValidateJob(request.spec());
  if (status.ok()) status = MakeFolders(request.cache_dir());
  if (!status.ok()) return reporter.End(status);
  SandboxedJob job(request, fs::canonical(request.cache_dir()), reporter);
  reporter.End(job.Run());
}

absl::StatusOr<v1::JobResult> DoTask(const v1::WorkerRequest& request, SocketReporter& reporter) {
  RETURN_IF_ERROR(EnterSandbox());
  ReplaceReleaseDownloads([&](int major) {
    const auto& failed = request.task().failed_downloads();
    if (failed.contains(major)) return absl::UnavailableError(failed.at(major));
    v1::WorkerMessage message;
    message.set_wanted_release(major);
    reporter.Send(message);
    RequestStop();
    return absl::CancelledError("stopped");
  });
  if (request.task().kind() == v1::SandboxTask::KIND_JOB)
    return RunJob(request.spec(), request.cache_dir(), reporter);
  if (request.task().kind() == v1::SandboxTask::KIND_BUILD)
    RETURN_IF_ERROR(BuildServers(request.spec(), request.cache_dir(), reporter));
  return v1::JobResult();
}

absl::Status TrySandbox() {
  ASSIGN_OR_RETURN(GuardedFolder scratch, CreateRuntimeFolder(FolderUse::kPrograms));
  ASSIGN_OR_RETURN(Sandbox sandbox, Sandbox::Create(std::move(scratch), {}));
  v1::WorkerRequest request;
  request.set_cache_dir("/tmp");
  request.mutable_task();
  absl::Status answer;
  RETURN_IF_ERROR(sandbox.Run(request, /*max_bytes=*/0, [&](v1::WorkerMessage& message) {
    if (!message.has_result()) answer = absl::UnavailableError(message.failure());
    return false;
  }));
  return answer;
}

}  // namespace pgresidue
