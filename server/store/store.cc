#include "server/store/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "server/store/schema.h"
#include "server/store/store_format.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

constexpr off_t kReserveBytes = 2 << 20;
constexpr int kMaxNotices = 200;

using Blob = Database::Blob;

void AddNotice(const std::string& notice, v1::Run& run) {
  if (run.notices_size() < kMaxNotices && std::ranges::count(run.notices(), notice) == 0) {
    run.add_notices(notice);
  }
}

void SetResult(const Ending& ending, v1::Run& run) {
  const v1::JobResult& result = ending.result;
  if (!result.has_stats()) {
    run.clear_stats();
    run.mutable_stats()->set_scenarios(run.progress().scenarios());
    run.mutable_stats()->set_commits_checked(run.progress().commits_checked());
  }
  // A run has each part of a result under the same name.
  std::vector<const google::protobuf::FieldDescriptor*> parts;
  v1::JobResult::GetReflection()->ListFields(result, &parts);
  for (const auto* part : parts) {
    const auto* own = v1::Run::descriptor()->FindFieldByName(part->name());
    if (own == nullptr || own->is_repeated() || own->message_type() == nullptr) continue;
    v1::Run::GetReflection()->MutableMessage(&run, own)->CopyFrom(
        v1::JobResult::GetReflection()->GetMessage(result, part));
  }
  for (const std::string& notice : result.notices()) AddNotice(notice, run);
  run.clear_progress();
  *run.mutable_end_time() = TimeAt(NowMicros());

  const Ruling ruling = Amend({result.verdict(), result.reason()},
                              std::ranges::any_of(run.findings(), &v1::Finding::fails_run),
                              // That is how a shell ends.
                              run.cancelled() && !run.spec().has_shell());
  run.set_verdict(ruling.verdict);
  run.set_reason(ruling.reason);
  const bool refused = ending.refused && ruling.verdict != v1::VERDICT_FAIL;
  run.set_state(refused ? v1::Run::STATE_REFUSED : v1::Run::STATE_FINISHED);
}

}  // namespace

std::string RunName(RunId id) { return absl::StrCat("runs/", id); }

Ending Ending::Inconclusive(std::string_view reason) {
  Ending ending;
  ending.result.set_verdict(v1::VERDICT_INCONCLUSIVE);
  ending.result.set_reason(reason);
  return ending;
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    return absl::FailedPreconditionError(absl::StrCat("cannot create ", folder.string(), ": ",
                                                      std::strerror(errno), "; see --state-dir"));
  }
  std::unique_ptr<Store> store(new Store);
  store->reserve_ = folder / "reserve";
  const std::filesystem::path file = folder / "pgresidue.db";
  const bool read_only = access(file.c_str(), R_OK) == 0 &&
                         (access(file.c_str(), W_OK) != 0 || access(folder.c_str(), W_OK) != 0);
  ASSIGN_OR_RETURN(store->locks_, read_only ? StoreLocks::OfNoStore() : StoreLocks::Open(folder));
  store->locks_->BeginSetup();
  absl::Status status = store->Connect(file, read_only);
  // Even reading needs room for SQLite's shared memory.
  if ((absl::IsResourceExhausted(status) || absl::IsUnavailable(status)) &&
      unlink(store->reserve_.c_str()) == 0)
    status = store->Connect(file, read_only);
  RETURN_IF_ERROR(status);
  store->locks_->EndSetup();
  return store;
}

absl::Status Store::Connect(const std::filesystem::path& file, bool read_only) {
  database_.reset();
  ASSIGN_OR_RETURN(database_, Database::Open(file, read_only));
  if (read_only)
    return PrepareToRead(*database_, [this] { return IndexOlderRuns(/*with_tags=*/false); });
  return PrepareStore(*database_, [this]() -> absl::Status {
    RETURN_IF_ERROR(IndexOlderRuns(/*with_tags=*/true));
    return ChargeOlderRuns();
  });
}

absl::StatusOr<Store::Created> Store::Create(const NewRun& run, OwnerId owner, int queue_limit,
                                             const Ending* ending) {
  Created created;
  RETURN_IF_ERROR(Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(created.id,
                     database_->Number("SELECT id FROM runs WHERE request = ?", {run.request_key}));
    if (created.id != 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        const std::int64_t queued,
        database_->Number("SELECT count(*) FROM jobs WHERE owner = ? AND NOT running", {owner}));
    if (queue_limit > 0 && queued >= queue_limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the queue is full, with ", queued, " runs waiting; try again later"));
    }
    ASSIGN_OR_RETURN(const std::int64_t latest, database_->Number("SELECT max(created) FROM runs"));
    const std::int64_t now = std::max(latest, NowMicros());
    ASSIGN_OR_RETURN(created.id, database_->Number("INSERT INTO runs (request, created, run) "
                                                   "VALUES (nullif(?, ''), ?, x'') RETURNING id",
                                                   {run.request_key, now}));
    created.is_new = true;
    v1::Run stored = run.run;
    stored.set_name(RunName(created.id));
    stored.set_state(v1::Run::STATE_QUEUED);
    *stored.mutable_create_time() = TimeAt(now);
    stored.mutable_stats();
    RETURN_IF_ERROR(Save(created.id, stored));
    std::vector<std::string> tags;
    if (!run.target.empty()) tags.push_back(TargetTag(run.target));
    for (const auto& [key, value] : stored.labels()) tags.push_back(LabelTag(key, value));
    for (const std::string& tag : tags) {
      RETURN_IF_ERROR(database_->Execute("INSERT INTO tags VALUES (?, ?)", {tag, created.id}));
    }
    RETURN_IF_ERROR(
        ending != nullptr
            ? EndNow(created.id, *ending)
            : database_->Execute("INSERT INTO jobs (run_id, owner, exclusive, needs_secrets, spec) "
                                 "VALUES (?, ?, ?, ?, ?)",
                                 {created.id, owner, stored.exclusive(), run.needs_secrets,
                                  Blob{run.job.SerializeAsString()}}));
    if (owner != kServeOwner) return absl::OkStatus();
    RETURN_IF_ERROR(OpenAccount(created.id, run));
    return ApplyQuota(created.id, run, ending == nullptr ? queue_limit : 0);
  }));
  return created;
}

absl::StatusOr<std::optional<v1::RunSpec>> Store::Start(RunId id) {
  std::optional<v1::RunSpec> spec;
  RETURN_IF_ERROR(Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        const auto rows,
        database_->Query("UPDATE jobs SET running = 1 WHERE run_id = ? RETURNING spec", {id}));
    if (rows.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(spec, Decode<v1::RunSpec>(rows[0][0].bytes));
    ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
    run.set_state(v1::Run::STATE_RUNNING);
    run.set_starts(run.starts() + 1);
    *run.mutable_start_time() = TimeAt(NowMicros());
    return Save(id, run);
  }));
  return spec;
}

absl::Status Store::Append(RunId id, v1::RunEvent event) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
    if (run.has_end_time()) return absl::FailedPreconditionError(run.name() + " has ended");
    if (event.has_progress()) *run.mutable_progress() = event.progress();
    if (event.has_notice()) AddNotice(event.notice(), run);
    if (event.has_finding()) RETURN_IF_ERROR(AddFindings(id, {event.finding()}, run));
    RETURN_IF_ERROR(Save(id, run));
    return AddEvent(id, event);
  });
}

absl::Status Store::Requeue(RunId id, std::string_view notice) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
    if (run.cancelled()) return EndNow(id, Ending::Inconclusive("cancelled"));
    RETURN_IF_ERROR(database_->Execute("UPDATE jobs SET running = 0 WHERE run_id = ?", {id}));
    v1::RunEvent event;
    event.set_notice(notice);
    AddNotice(event.notice(), run);
    run.set_state(v1::Run::STATE_QUEUED);
    run.clear_progress();
    RETURN_IF_ERROR(Save(id, run));
    return AddEvent(id, event);
  });
}

absl::Status Store::Cancel(RunId id) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
    if (run.has_end_time()) return absl::OkStatus();
    run.set_cancelled(true);
    RETURN_IF_ERROR(Save(id, run));
    if (run.state() == v1::Run::STATE_QUEUED) {
      return EndNow(id, Ending::Inconclusive("cancelled while it was queued"));
    }
    return database_->Execute("UPDATE jobs SET cancelled = 1 WHERE run_id = ?", {id});
  });
}

absl::Status Store::End(RunId id, const Ending& ending) {
  return WriteEvenIfFull([&] { return EndNow(id, ending); });
}

absl::Status Store::WriteEvenIfFull(const std::function<absl::Status()>& body) {
  absl::Status status = Write(body);
  if (status.ok() || absl::IsNotFound(status) || absl::IsFailedPrecondition(status)) return status;
  unlink(reserve_.c_str());
  {
    // The log can then be written from its start again.
    const std::lock_guard lock(database_mutex_);
    database_->Script("PRAGMA wal_checkpoint(PASSIVE)").IgnoreError();
  }
  return Write(body);
}

void Store::KeepReserve() const {
  const int descriptor = open(reserve_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  if (posix_fallocate(descriptor, 0, kReserveBytes) != 0) unlink(reserve_.c_str());
  close(descriptor);
}

absl::Status Store::EndNow(RunId id, const Ending& ending) {
  ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
  if (run.has_end_time()) return absl::OkStatus();
  const auto& findings = ending.result.findings();
  RETURN_IF_ERROR(AddFindings(id, {findings.begin(), findings.end()}, run));
  SetResult(ending, run);
  RETURN_IF_ERROR(Save(id, run));
  RETURN_IF_ERROR(database_->Execute("DELETE FROM jobs WHERE run_id = ?", {id}));
  RETURN_IF_ERROR(TagResult(id, run));
  RETURN_IF_ERROR(SettleFindings(id, run));
  RETURN_IF_ERROR(Charge(id));
  // The run is put into the event when that is read.
  v1::RunEvent event;
  event.mutable_ended();
  return AddEvent(id, event);
}

absl::Status Store::TagResult(RunId id, const v1::Run& run) {
  std::vector<std::string> tags = {VerdictTag(run.verdict())};
  if (run.has_target()) tags.push_back(TargetBuildTag(run));
  if (run.has_baseline()) tags.push_back(BuildTag(run.baseline(), {}));
  for (const v1::BenchmarkCell& cell : run.benchmark().cells())
    tags.push_back(CellTag(cell.name()));
  for (const std::string& tag : tags)
    RETURN_IF_ERROR(database_->Execute("INSERT OR IGNORE INTO tags VALUES (?, ?)", {tag, id}));
  return absl::OkStatus();
}

absl::Status Store::AddFindings(RunId id, const std::vector<v1::Finding>& added, v1::Run& run) {
  if (added.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Run before, LoadFull(id));
  std::vector<v1::Finding> findings;
  std::set<std::string> recorded;
  for (const v1::Finding& old : before.findings()) {
    recorded.insert(old.fingerprint());
    if (std::ranges::none_of(added, [&](const v1::Finding& finding) {
          return finding.origin() == old.origin() &&
                 (finding.fingerprint() == old.fingerprint() ||
                  std::ranges::count(finding.former_fingerprints(), old.fingerprint()) > 0 ||
                  std::ranges::count(finding.other_forms(), old.fingerprint(),
                                     &v1::Finding::fingerprint) > 0);
        })) {
      findings.push_back(old);
    }
  }
  findings.insert(findings.end(), added.begin(), added.end());
  std::ranges::stable_partition(findings, &v1::Finding::fails_run);

  RETURN_IF_ERROR(database_->Execute("DELETE FROM sightings WHERE run_id = ?", {id}));
  run.clear_findings();
  for (const v1::Finding& finding : findings) {
    RETURN_IF_ERROR(database_->Execute(
        "INSERT INTO sightings VALUES (?, ?, ?, ?)",
        {id, run.findings_size(), finding.fingerprint(), Blob{finding.SerializeAsString()}}));
    *run.add_findings() = Brief(finding);
    if (!recorded.insert(finding.fingerprint()).second) continue;
    RETURN_IF_ERROR(database_->Execute(
        "INSERT INTO findings (fingerprint, first_run, first_time, last_run, last_time, run_count) "
        "VALUES (?1, ?2, ?3, ?2, ?3, 1) ON CONFLICT (fingerprint) "
        "DO UPDATE SET last_run = ?2, last_time = ?3, run_count = run_count + 1",
        {finding.fingerprint(), id, NowMicros()}));
  }
  // What is now another's form, and has no sighting of its own, is no finding.
  for (const std::string& fingerprint : recorded) {
    RETURN_IF_ERROR(
        database_->Execute("DELETE FROM findings WHERE fingerprint = ?1 AND NOT EXISTS (SELECT 1 "
                           "FROM sightings WHERE fingerprint = ?1)",
                           {fingerprint}));
  }
  return NoteOccurrences(id, run);
}

absl::Status Store::Save(RunId id, const v1::Run& run) {
  return database_->Execute("UPDATE runs SET run = ? WHERE id = ?",
                            {Blob{run.SerializeAsString()}, id});
}

absl::Status Store::AddEvent(RunId id, v1::RunEvent& event) {
  ASSIGN_OR_RETURN(const std::int64_t last,
                   database_->Number("SELECT max(number) FROM events WHERE run_id = ?", {id}));
  event.set_number(last + 1);
  *event.mutable_time() = TimeAt(NowMicros());
  return database_->Execute("INSERT INTO events VALUES (?, ?, ?)",
                            {id, event.number(), Blob{event.SerializeAsString()}});
}

absl::Status Store::Write(const std::function<absl::Status()>& body) {
  {
    const std::lock_guard lock(database_mutex_);
    RETURN_IF_ERROR(database_->Write(body));
  }
  Wake();
  return absl::OkStatus();
}

absl::Status Store::Read(const std::function<absl::Status()>& body) {
  const std::lock_guard lock(database_mutex_);
  return database_->Read(body);
}

std::uint64_t Store::changes() {
  const std::lock_guard lock(changes_mutex_);
  return changes_;
}

void Store::WaitForChange(std::uint64_t seen, std::chrono::milliseconds timeout) {
  std::unique_lock lock(changes_mutex_);
  changed_.wait_for(lock, timeout, [&] { return changes_ != seen; });
}

void Store::NoticeOtherWriters() {
  const std::lock_guard lock(database_mutex_);
  const std::int64_t version = database_->Number("PRAGMA data_version").value_or(data_version_);
  if (std::exchange(data_version_, version) != version) Wake();
}

void Store::Wake() {
  {
    const std::lock_guard lock(changes_mutex_);
    ++changes_;
  }
  changed_.notify_all();
}

}  // namespace pgresidue
