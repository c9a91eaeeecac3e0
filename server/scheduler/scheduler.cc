#include "server/scheduler/scheduler.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/scheduler/execution.h"
#include "server/scheduler/log.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kTick = 100ms;
constexpr auto kHousekeepingPeriod = 5s;
// A run that takes the service down with it must not do so for ever.
constexpr int kMaxStarts = 5;

void LogIfFailed(const absl::Status& status) {
  if (!status.ok()) Log("store_failed", {{"error", status.message()}});
}

}  // namespace

Scheduler::Scheduler(const v1::ServiceConfig& config, Store& store, OwnerId owner)
    : config_(config), store_(store), owner_(owner) {}

Scheduler::~Scheduler() {
  Drain();
  stopping_ = true;
  wake_.notify_all();
  if (loop_.joinable()) loop_.join();
  for (Active& active : active_) active.thread.join();
}

absl::Status Scheduler::Start() {
  ASSIGN_OR_RETURN(const std::vector<OpenJob> jobs, store_.OpenJobs());
  for (const OpenJob& job : jobs) {
    if (job.owner == owner_) RETURN_IF_ERROR(Recover(job));
  }
  LogIfFailed(EndOrphans());
  loop_ = std::thread([this] { Loop(); });
  return absl::OkStatus();
}

absl::Status Scheduler::Recover(const OpenJob& job) {
  if (job.needs_secrets) {
    return store_.End(job.id, Ending::Inconclusive("the service stopped, and the run's password "
                                                   "or key was never stored; submit it again"));
  }
  if (!job.running) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Run run, store_.Get(job.id));
  if (run.starts() >= kMaxStarts) {
    return store_.End(job.id, Ending::Inconclusive(absl::StrCat(
                                  "the service stopped ", run.starts(), " times while it ran")));
  }
  Log("run_requeued", {{"run", run.name()}});
  return store_.Requeue(job.id, "The service stopped during this run, so it starts again.");
}

absl::Status Scheduler::EndOrphans() {
  ASSIGN_OR_RETURN(const std::vector<OpenJob> jobs, store_.OpenJobs());
  for (const OpenJob& job : jobs) {
    if (job.owner == owner_ || store_.locks().IsAlive(job.owner)) continue;
    if (job.cancelled) {
      RETURN_IF_ERROR(store_.End(job.id, Ending::Inconclusive("cancelled")));
    } else if (job.owner != kServeOwner) {
      RETURN_IF_ERROR(
          store_.End(job.id, Ending::Inconclusive("the command that ran it was killed")));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RunId> Scheduler::Submit(const NewRun& run, const v1::RunSpec& with_secrets) {
  const std::lock_guard lock(mutex_);
  if (draining_) return absl::UnavailableError("the service is shutting down");
  ASSIGN_OR_RETURN(const Store::Created created,
                   store_.Create(run, owner_, config_.limits().queued_runs()));
  if (created.is_new) {
    if (run.needs_secrets) secrets_[created.id] = with_secrets;
    Log("run_created", {{"run", RunName(created.id)}, {"caller", run.run.creator()}});
    wake_.notify_all();
  }
  return created.id;
}

void Scheduler::Drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
}

bool Scheduler::IsIdle() {
  const std::lock_guard lock(mutex_);
  return active_.empty();
}

absl::Status Scheduler::StorageTrouble(RunId id) {
  const std::lock_guard lock(mutex_);
  const auto found = trouble_.find(id);
  return found == trouble_.end() ? absl::OkStatus() : found->second;
}

void Scheduler::Loop() {
  Clock::time_point next_housekeeping;
  while (!stopping_) {
    store_.NoticeOtherWriters();
    if (Clock::now() >= next_housekeeping) {
      Housekeep();
      next_housekeeping = Clock::now() + kHousekeepingPeriod;
    }
    std::unique_lock lock(mutex_);
    Reap();
    if (!draining_) LogIfFailed(StartNext());
    if (active_.empty()) store_.locks().ReleaseMachine();
    if (!stopping_) wake_.wait_for(lock, kTick);
  }
}

void Scheduler::Reap() {
  active_.remove_if([](Active& active) {
    if (!active.done) return false;
    active.thread.join();
    return true;
  });
}

absl::Status Scheduler::StartNext() {
  ASSIGN_OR_RETURN(std::vector<OpenJob> jobs, store_.OpenJobs());
  std::erase_if(secrets_, [&](const auto& entry) {
    return std::ranges::count(jobs, entry.first, &OpenJob::id) == 0;
  });
  const int limit = config_.limits().concurrent_runs();
  while (true) {
    std::erase_if(jobs, [&](const OpenJob& job) {
      return job.owner != owner_ || std::ranges::count(active_, job.id, &Active::id) != 0;
    });
    if (jobs.empty()) break;
    const OpenJob& job = *std::ranges::min_element(
        jobs, {}, [&](const OpenJob& waiting) { return last_turns_[waiting.token]; });
    if (limit > 0 && std::ssize(active_) >= limit) break;
    if (!active_.empty() && (job.exclusive || active_.front().exclusive)) break;
    if (!store_.locks().TryUseMachine(job.exclusive)) break;
    std::optional<v1::RunSpec> with_secrets;
    if (auto node = secrets_.extract(job.id)) with_secrets = std::move(node.mapped());
    last_turns_[job.token] = ++turns_;
    Active& active = active_.emplace_back();
    active.id = job.id;
    active.exclusive = job.exclusive;
    active.thread = std::thread([this, &active, spec = std::move(with_secrets)]() mutable {
      Work(active.id, std::move(spec));
      active.done = true;
      wake_.notify_all();
    });
  }
  return absl::OkStatus();
}

void Scheduler::Housekeep() {
  store_.KeepReserve();
  LogIfFailed(EndOrphans());
  const v1::Limits& limits = config_.limits();
  if (limits.retention_seconds() == 0 && limits.store_bytes() == 0 &&
      limits.token_store_bytes() == 0)
    return;
  const absl::StatusOr<int> deleted =
      store_.Retain(limits.retention_seconds(), limits.store_bytes(), limits.token_store_bytes());
  LogIfFailed(deleted.status());
  if (deleted.value_or(0) > 0) Log("runs_expired", {{"count", absl::StrCat(*deleted)}});
}

void Scheduler::Work(RunId id, std::optional<v1::RunSpec> spec) {
  const bool needs_secrets = spec.has_value();
  absl::StatusOr<std::optional<v1::RunSpec>> stored = store_.Start(id);
  if (!stored.ok()) return End(id, Ending::Inconclusive(stored.status().message()));
  if (!stored->has_value()) return;
  if (!needs_secrets) spec = *std::move(stored);
  Log("run_started", {{"run", RunName(id)}});
  if (std::optional<Ending> ending = Execute(id, owner_, *spec, config_, store_, stopping_)) {
    End(id, *std::move(ending));
  } else if (owner_ == kServeOwner) {
    LogIfFailed(Recover({.id = id, .running = true, .needs_secrets = needs_secrets}));
  } else {
    End(id, Ending::Inconclusive("the command that ran it stopped"));
  }
}

void Scheduler::End(RunId id, Ending ending) {
  absl::Status status = store_.End(id, ending);
  if (!status.ok()) {
    // The result may be what does not fit, so a short one takes its place.
    const bool failed = ending.result.verdict() == v1::VERDICT_FAIL;
    ending = Ending::Inconclusive(absl::StrCat("its result was lost: ", status.message()));
    if (failed) ending.result.set_verdict(v1::VERDICT_FAIL);
  }
  while (!status.ok() && !(status = store_.End(id, ending)).ok() && !stopping_) {
    LogIfFailed(status);
    std::unique_lock lock(mutex_);
    trouble_[id] = absl::ResourceExhaustedError(
        absl::StrCat("the end of ", RunName(id), " cannot be stored: ", status.message()));
    wake_.wait_for(lock, 1s, [this] { return stopping_.load(); });
  }
  if (const absl::StatusOr<v1::Run> run = store_.Get(id); run.ok()) {
    Log("run_ended", {{"run", run->name()},
                      {"verdict", v1::Verdict_Name(run->verdict())},
                      {"reason", run->reason()}});
  }
  const std::lock_guard lock(mutex_);
  trouble_.erase(id);
}

}  // namespace pgresidue
