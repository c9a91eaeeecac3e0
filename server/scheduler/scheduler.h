#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "pgresidue/v1/host.pb.h"
#include "server/store/store.h"

namespace pgresidue {

// Starts one owner's queued runs, each on a thread of its own, and settles the runs of services
// that died. Tokens take turns, and the runs of each start in order. The queue is in the store;
// only secrets are kept here. Thread-safe.
class Scheduler {
 public:
  // The caller has the owner's lock. `config` and `store` must outlive this.
  Scheduler(const v1::ServiceConfig& config, Store& store, OwnerId owner);
  // Stops what still runs. Under kServeOwner it goes back in the queue; otherwise it ends.
  ~Scheduler();

  OwnerId owner() const { return owner_; }

  // Recovers what this owner left, and begins.
  absl::Status Start();

  // `with_secrets` is the work if `run.needs_secrets`. UNAVAILABLE after Drain.
  absl::StatusOr<RunId> Submit(const NewRun& run, const v1::RunSpec& with_secrets);

  // Accepts and starts no more runs.
  void Drain();
  bool IsIdle();

  // Why the run's end cannot be stored, while that lasts.
  absl::Status StorageTrouble(RunId id);

 private:
  struct Active {
    RunId id = 0;
    bool exclusive = false;
    std::atomic<bool> done = false;
    std::thread thread;
  };

  void Loop();
  // These two need the mutex.
  void Reap();
  absl::Status StartNext();

  absl::Status Recover(const OpenJob& job);
  absl::Status EndOrphans();
  void Housekeep();
  void Work(RunId id, std::optional<v1::RunSpec> spec);
  void End(RunId id, Ending ending);

  const v1::ServiceConfig& config_;
  Store& store_;
  const OwnerId owner_;
  std::atomic<bool> stopping_ = false;
  std::thread loop_;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool draining_ = false;
  std::list<Active> active_;
  // For each token, the count of turns at which it last had one.
  std::map<std::string, std::int64_t> last_turns_;
  std::int64_t turns_ = 0;
  std::map<RunId, v1::RunSpec> secrets_;
  std::map<RunId, absl::Status> trouble_;
};

}  // namespace pgresidue
