#include "server/scheduler/execution.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "jobs/job.h"
#include "server/scheduler/usage.h"
#include "server/store/storable.h"
#include "server/worker/worker_process.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPoll = 50ms;
constexpr auto kMeasurementPeriod = 1s;
// From the request to stop until SIGKILL.
constexpr auto kGrace = 1400ms;
constexpr auto kLongestStop = 10s;
constexpr std::size_t kMaxArtifacts = 64;

class Execution {
 public:
  Execution(RunId id, OwnerId owner, const v1::ServiceConfig& config, Store& store,
            const std::atomic<bool>& interrupt, WorkerProcess& worker)
      : id_(id),
        owner_(owner),
        config_(config),
        store_(store),
        interrupt_(interrupt),
        worker_(worker) {}

  std::optional<Ending> Run() {
    Ending ending = AwaitWorker();
    if (!worker_.output().empty()) {
      store_.PutArtifact(id_, "worker.log", worker_.output()).IgnoreError();
    }
    if (cause_ == Cause::kInterrupted) return std::nullopt;
    const bool has_result = ending.result.has_stats();
    if (cause_ == Cause::kFailed && ending.result.verdict() == v1::VERDICT_FAIL) {
      ending.result.add_notices(absl::StrCat("The run ended early: ", stop_reason_, "."));
    } else if (cause_ == Cause::kFailed || (cause_ == Cause::kCancelled && !has_result)) {
      ending.refused = false;
      ending.result.set_verdict(v1::VERDICT_INCONCLUSIVE);
      ending.result.set_reason(stop_reason_);
    }
    return ending;
  }

 private:
  enum class Cause { kNone, kCancelled, kFailed, kInterrupted };

  Ending AwaitWorker() {
    while (Clock::now() < kill_time_) {
      if (cause_ == Cause::kNone && !last_) LookForCauseToStop();
      const auto message = worker_.Next(last_ ? 2ms : kPoll);
      if (!message.ok()) return last_.value_or(Ending::Inconclusive(message.status().message()));
      const absl::Status stored = message->has_value() ? Handle(**message) : FlushProgress();
      if (!stored.ok()) Stop(Cause::kFailed, stored.message());
    }
    return last_.value_or(Ending::Inconclusive(stop_reason_));
  }

  void LookForCauseToStop() {
    const v1::Limits& limits = config_.limits();
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    if (store_.IsCancelled(id_).value_or(false)) {
      Stop(Cause::kCancelled,
           progress_.phase().empty() ? "cancelled" : "cancelled while " + progress_.phase());
    } else if (interrupt_) {
      Stop(Cause::kInterrupted, "the service stopped");
    } else if (limits.run_seconds() > 0 && elapsed.count() > limits.run_seconds()) {
      Stop(Cause::kFailed, absl::StrCat("it passed the service's time limit of ",
                                        absl::FormatDuration(absl::Seconds(limits.run_seconds()))));
    } else if (Clock::now() >= next_measurement_) {
      CheckUsage(limits);
      CheckIsAwake();
      next_measurement_ = Clock::now() + kMeasurementPeriod;
    }
  }

  void CheckIsAwake() {
    if (!HasStoppedPart(worker_.pid())) {
      last_awake_ = Clock::now();
    } else if (Clock::now() - last_awake_ > kLongestStop) {
      Stop(Cause::kFailed,
           absl::StrCat("its worker was stopped by a signal for ", kLongestStop / 1s, " s"));
    }
  }

  void CheckUsage(const v1::Limits& limits) {
    if (limits.run_memory_bytes() == 0 && limits.run_disk_bytes() == 0) return;
    const Usage usage = MeasureUsage(worker_.pid());
    const auto check = [this](std::string_view what, std::int64_t used, std::int64_t limit) {
      if (limit == 0 || used <= limit) return;
      Stop(Cause::kFailed, absl::StrCat("it used ", used >> 20, " MB of ", what,
                                        ", past the service's limit of ", limit >> 20, " MB"));
    };
    check("memory", usage.memory_bytes, limits.run_memory_bytes());
    check("disk space", usage.disk_bytes, limits.run_disk_bytes());
  }

  void Stop(Cause cause, std::string_view reason) {
    if (cause_ != Cause::kNone) return;
    cause_ = cause;
    stop_reason_ = reason;
    kill_time_ = Clock::now() + kGrace;
    worker_.AskToStop();
  }

  absl::Status Handle(const v1::WorkerMessage& message) {
    v1::RunEvent event;
    switch (message.kind_case()) {
      case v1::WorkerMessage::kProgress:
        if (message.progress().phase() != progress_.phase()) next_progress_ = {};
        progress_ = message.progress();
        progress_is_stored_ = false;
        return FlushProgress();
      case v1::WorkerMessage::kNotice:
        event.set_notice(message.notice());
        return store_.Append(id_, event);
      case v1::WorkerMessage::kFinding:
        *event.mutable_finding() = message.finding();
        return store_.Append(id_, event);
      case v1::WorkerMessage::kArtifact:
        return Keep(message.artifact());
      case v1::WorkerMessage::kInner:
        return Keep(message.inner());
      case v1::WorkerMessage::kResult:
        last_.emplace().result = message.result();
        NameInnerJobs(inner_runs_, last_->result);
        last_->result.mutable_stats();
        break;
      case v1::WorkerMessage::kRefusal:
        last_.emplace().refused = true;
        last_->result.set_reason(message.refusal());
        break;
      default:
        last_ = Ending::Inconclusive(message.failure());
    }
    kill_time_ = std::min(kill_time_, Clock::now() + kGrace);
    return absl::OkStatus();
  }

  absl::Status Keep(const v1::File& artifact) {
    if (artifacts_.size() < kMaxArtifacts) artifacts_.insert(artifact.name());
    if (artifacts_.contains(artifact.name())) {
      return store_.PutArtifact(id_, artifact.name(), artifact.content());
    }
    return absl::OkStatus();
  }

  absl::Status Keep(const v1::InnerJob& inner) {
    ASSIGN_OR_RETURN(const v1::Run outer, store_.Get(id_));
    v1::Run run;
    *run.mutable_spec() = inner.spec();
    run.set_seed(inner.spec().verification().seed());
    run.set_creator(outer.creator());
    *run.mutable_labels() = inner.labels();
    run.mutable_labels()->insert(outer.labels().begin(), outer.labels().end());
    const Ending ending = {inner.result()};
    NewRun stored = Storable(run);
    stored.outer = id_;
    ASSIGN_OR_RETURN(const Store::Created created,
                     store_.Create(stored, owner_, /*queue_limit=*/0, &ending));
    inner_runs_.push_back(RunName(created.id));
    return absl::OkStatus();
  }

  // Each stored event costs a flush and a message to every watcher, so they come ever more seldom.
  absl::Status FlushProgress() {
    const Clock::time_point now = Clock::now();
    if (progress_is_stored_ || now < next_progress_) return absl::OkStatus();
    const Clock::duration least = config_.listen().empty() ? 250ms : 1s;
    next_progress_ = now + std::clamp<Clock::duration>((now - start_) / 600, least, 10s);
    progress_is_stored_ = true;
    v1::RunEvent event;
    *event.mutable_progress() = progress_;
    return store_.Append(id_, event);
  }

  const RunId id_;
  const OwnerId owner_;
  const v1::ServiceConfig& config_;
  Store& store_;
  const std::atomic<bool>& interrupt_;
  WorkerProcess& worker_;

  const Clock::time_point start_ = Clock::now();
  Clock::time_point kill_time_ = Clock::time_point::max();
  Clock::time_point next_measurement_;
  Clock::time_point last_awake_ = start_;
  Cause cause_ = Cause::kNone;
  std::string stop_reason_;
  std::optional<Ending> last_;

  v1::Progress progress_;
  bool progress_is_stored_ = true;
  Clock::time_point next_progress_;
  std::set<std::string> artifacts_;
  std::vector<std::string> inner_runs_;
};

absl::Status PlanSandbox(RunId id, const v1::ServiceConfig& config, Store& store,
                         v1::WorkerRequest& request) {
  ASSIGN_OR_RETURN(const v1::Run run, store.Get(id));
  if (!config.no_sandbox_reason().empty()) {
    // It may have been queued before a restart.
    if (!run.creator().empty()) return NoSandbox(config);
    v1::RunEvent event;
    event.set_notice("This host allows no sandbox, so the run had the service's own rights.");
    return store.Append(id, event);
  }
  *request.mutable_hidden_paths() = config.hidden_paths();
  v1::SandboxPlan& plan = *request.mutable_sandbox();
  plan.set_disk_bytes(config.limits().run_disk_bytes());
  plan.set_has_chosen_ref(!run.ref().empty());
  if (config.named_targets().contains(run.named_target()))
    plan.set_named_source(config.named_targets().at(run.named_target()).target().source());
  return absl::OkStatus();
}

}  // namespace

absl::Status NoSandbox(const v1::ServiceConfig& config) {
  return absl::FailedPreconditionError(
      absl::StrCat("the service runs nothing for a token, because its host allows no sandbox (",
                   config.no_sandbox_reason(), "); its operator must allow user namespaces"));
}

std::optional<Ending> Execute(RunId id, OwnerId owner, const v1::RunSpec& spec,
                              const v1::ServiceConfig& config, Store& store,
                              const std::atomic<bool>& interrupt) {
  v1::WorkerRequest request;
  *request.mutable_spec() = spec;
  request.set_cache_dir(config.cache_dir());
  if (owner == kServeOwner) {
    const absl::Status planned = PlanSandbox(id, config, store, request);
    if (!planned.ok()) return Ending::Inconclusive(planned.message());
  }
  const auto worker = WorkerProcess::Start(request);
  if (!worker.ok()) return Ending::Inconclusive(worker.status().message());
  return Execution(id, owner, config, store, interrupt, **worker).Run();
}

}  // namespace pgresidue
