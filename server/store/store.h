#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/service.pb.h"
#include "server/store/database.h"
#include "server/store/store_locks.h"

namespace pgresidue {

using RunId = std::int64_t;

std::string RunName(RunId id);

// What one token may have. 0 is no limit.
struct Quota {
  int queued_runs = 0;
  std::int64_t bytes = 0;
};

// A run as it is handed to the store. Nothing in it is secret.
struct NewRun {
  v1::Run run;
  v1::RunSpec job;          // `run.spec` with the contents of its files.
  std::string request_key;  // Empty if the request may not be repeated.
  std::string target;       // What filters call its target.
  bool needs_secrets = false;
  std::optional<Quota> quota;  // That of `run.creator`. An admin has none.
  RunId outer = 0;             // The run whose job made this one, and whose token pays for it.
};

// A run that has not ended.
struct OpenJob {
  RunId id = 0;
  OwnerId owner = 0;
  bool running = false;
  bool cancelled = false;
  bool exclusive = false;
  bool needs_secrets = false;
  std::string token;  // Whose quota it counts against; empty for an admin's.
};

// How a run ends.
struct Ending {
  static Ending Inconclusive(std::string_view reason);

  v1::JobResult result;
  bool refused = false;
};

// Runs, their events, findings and artifacts, and tokens. Every change is on disk when its call
// returns. Thread-safe, and several processes may share one. An unknown run is NOT_FOUND, and a
// damaged one reads as inconclusive. A store that cannot be written can still be read.
class Store {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder);

  const StoreLocks& locks() const { return *locks_; }

  // The life of a run, in store.cc.

  struct Created {
    RunId id = 0;
    bool is_new = false;  // False if the request was made before.
  };
  // RESOURCE_EXHAUSTED if `queue_limit` runs of that owner are waiting, if the creator has its
  // share of the queue, or if the run does not fit its quota even without the creator's ended runs,
  // which it otherwise displaces. With an `ending`, the run has ended before anyone sees it. Only
  // the runs of kServeOwner are subject to quotas and to Retain.
  absl::StatusOr<Created> Create(const NewRun& run, OwnerId owner, int queue_limit,
                                 const Ending* ending = nullptr);
  absl::StatusOr<v1::Run> Get(RunId id);
  // Oldest first.
  absl::StatusOr<std::vector<OpenJob>> OpenJobs();
  // Marks a queued run as running and returns its work, or nothing if it has ended meanwhile.
  absl::StatusOr<std::optional<v1::RunSpec>> Start(RunId id);
  // Stores a progress, notice or finding under the next number, and adds it to the run.
  absl::Status Append(RunId id, v1::RunEvent event);
  // Puts a running run back in the queue, with what it has found.
  absl::Status Requeue(RunId id, std::string_view notice);
  // Ends a queued run, and marks a running one for its owner to stop.
  absl::Status Cancel(RunId id);
  absl::StatusOr<bool> IsCancelled(RunId id);
  // Keeps the findings reported earlier: if one fails the run, so does the verdict. A cancelled
  // run does not pass. Does nothing to a run that has ended.
  absl::Status End(RunId id, const Ending& ending);

  // Reading, in store_queries.cc.

  struct Events {
    std::vector<v1::RunEvent> events;
    bool ended = false;  // No event follows these.
  };
  // The next few. OUT_OF_RANGE if the run has no event `after`.
  absl::StatusOr<Events> EventsAfter(RunId id, std::int64_t after);

  // A page holds what comes before a position; the first page's is kFirstPage.
  static constexpr std::int64_t kFirstPage = INT64_MAX;
  template <typename Item>
  struct Page {
    std::vector<Item> items;
    std::int64_t next = 0;  // 0 after the last page.
  };
  // Its time is bounded whatever the store's size, so a page may be short.
  absl::StatusOr<Page<v1::Run>> ListRuns(const v1::RunFilter& filter, std::int64_t before,
                                         int limit);
  // The newest run of each target, for the first 200 by name.
  absl::StatusOr<std::vector<v1::Run>> NewestOfEachTarget();

  // In store_findings.cc. `run` 0 means any.
  absl::StatusOr<Page<v1::FindingRecord>> ListFindings(const v1::RunFilter& filter, RunId run,
                                                       std::string_view fingerprint_prefix,
                                                       std::int64_t before, int limit);

  // Removing, in store_retention.cc.

  // FAILED_PRECONDITION if it has not ended. Works on a full disk.
  absl::Status Delete(RunId id);
  // Deletes ended runs that `serve` accepted, oldest first: those of each token that has over
  // `token_bytes`, at most 100 that are too old, and at most 100 of whoever has the most while all
  // have over `max_bytes`. 0 is no limit. The last run to show a finding stays until the finding is
  // fixed, and does not count towards `max_bytes`. Returns how many went.
  absl::StatusOr<int> Retain(double max_seconds, std::int64_t max_bytes,
                             std::int64_t token_bytes = 0);

  absl::Status PutArtifact(RunId id, std::string_view name, std::string_view content);
  absl::StatusOr<std::string> GetArtifact(RunId id, std::string_view name);

  // Stores the hash of `token.secret`. ALREADY_EXISTS if the name is taken.
  absl::Status AddToken(const v1::Token& token);
  absl::StatusOr<std::optional<v1::Token>> FindToken(std::string_view secret);
  absl::StatusOr<std::vector<v1::Token>> Tokens();
  absl::Status DeleteToken(std::string_view name);

  // Waiting. The count of changes rises with each of ours, and with those of other processes when
  // NoticeOtherWriters is called.

  std::uint64_t changes();
  void WaitForChange(std::uint64_t seen, std::chrono::milliseconds timeout);
  void NoticeOtherWriters();
  void Wake();

  // Sets aside disk space, which is given up to open the store, end a run or delete one.
  void KeepReserve() const;

 private:
  Store() = default;

  absl::Status Write(const std::function<absl::Status()>& body);
  absl::Status WriteEvenIfFull(const std::function<absl::Status()>& body);
  absl::Status Read(const std::function<absl::Status()>& body);
  absl::Status Connect(const std::filesystem::path& file, bool read_only);

  // These need a transaction.
  absl::StatusOr<v1::Run> LoadBrief(RunId id);
  absl::StatusOr<v1::Run> LoadFull(RunId id);
  absl::Status Save(RunId id, const v1::Run& run);
  absl::Status AddEvent(RunId id, v1::RunEvent& event);
  absl::Status AddFindings(RunId id, const std::vector<v1::Finding>& added, v1::Run& run);
  absl::Status EndNow(RunId id, const Ending& ending);
  absl::Status DeleteNow(RunId id);
  absl::Status TagResult(RunId id, const v1::Run& run);
  absl::Status IndexOlderRuns(bool with_tags);
  absl::Status NoteOccurrences(RunId id, const v1::Run& run);
  absl::Status SettleFindings(RunId id, const v1::Run& run);
  // The findings of that run which the replay, on its build, shows to be fixed.
  absl::StatusOr<std::set<std::string>> FixedSince(RunId id, const v1::Run& replay, RunId build);
  absl::StatusOr<v1::FindingRecord> RecordOf(const Database::Row& row, bool is_filtered);
  absl::Status OpenAccount(RunId id, const NewRun& run);
  absl::Status ApplyQuota(RunId id, const NewRun& run, int queue_limit);
  absl::Status Charge(RunId id);
  absl::Status ChargeOlderRuns();
  absl::StatusOr<int> Expire(double max_seconds);
  absl::StatusOr<int> ShrinkLargest(std::int64_t max_bytes);
  // Returns how many of the token's runs went, of those before `spared`.
  absl::StatusOr<int> ShrinkTo(std::int64_t bytes, std::string_view token, RunId spared);

  std::filesystem::path reserve_;
  std::unique_ptr<StoreLocks> locks_;

  std::mutex database_mutex_;
  std::unique_ptr<Database> database_;
  std::int64_t data_version_ = 0;

  std::mutex changes_mutex_;
  std::condition_variable changed_;
  std::uint64_t changes_ = 0;
};

}  // namespace pgresidue
