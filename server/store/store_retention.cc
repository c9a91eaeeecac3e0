// What leaves the store: by request, by age, by its size, and by a token's quota.

#include <algorithm>

#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

constexpr int kDeletionsAtOnce = 100;
// Giving pages back writes them to the log first, so this many fit in the reserve.
constexpr int kPagesAtOnce = 128;

absl::StatusOr<std::int64_t> BytesOf(Database& database, std::string_view token) {
  return database.Number("SELECT sum(bytes) FROM charges WHERE token = ?", {token});
}

// The condition on a row of `charges` that its run may be deleted: it has ended, and is not the
// last to show a finding on a target where that has not been fixed.
constexpr std::string_view kIsExpendable =
    "run_id NOT IN (SELECT run_id FROM jobs) AND NOT EXISTS ("
    "SELECT 1 FROM sightings s JOIN occurrences o USING (fingerprint) WHERE s.run_id = "
    "charges.run_id "
    "AND o.fixed_run = 0 AND (o.last_run = s.run_id OR NOT EXISTS ("
    "SELECT 1 FROM sightings l WHERE l.fingerprint = s.fingerprint AND l.run_id > s.run_id)))";

// The id and the size of the token's oldest expendable run before `spared`, or no row.
absl::StatusOr<Database::Rows> OldestOf(Database& database, std::string_view token, RunId spared) {
  return database.Query(
      absl::StrCat("SELECT run_id, bytes FROM charges WHERE token = ? AND run_id < ? AND ",
                   kIsExpendable, " ORDER BY run_id LIMIT 1"),
      {token, spared});
}

}  // namespace

absl::Status Store::DeleteNow(RunId id) {
  RETURN_IF_ERROR(database_->Execute(
      "DELETE FROM findings WHERE fingerprint IN (SELECT fingerprint FROM sightings WHERE run_id = "
      "?1) AND NOT EXISTS (SELECT 1 FROM sightings s WHERE s.fingerprint = findings.fingerprint "
      "AND s.run_id <> ?1)",
      {id}));
  return database_->Execute("DELETE FROM runs WHERE id = ?", {id});
}

absl::Status Store::Delete(RunId id) {
  RETURN_IF_ERROR(WriteEvenIfFull([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(id));
    if (!run.has_end_time()) {
      return absl::FailedPreconditionError(run.name() + " has not ended; cancel it first");
    }
    return DeleteNow(id);
  }));
  // The run is gone even if its pages cannot be given back; later runs then use them.
  const std::string step =
      absl::StrCat("PRAGMA incremental_vacuum(", kPagesAtOnce, "); PRAGMA wal_checkpoint(PASSIVE)");
  const std::lock_guard lock(database_mutex_);
  std::int64_t steps = database_->Number("PRAGMA freelist_count").value_or(0) / kPagesAtOnce + 1;
  while (steps-- > 0 && database_->Script(step).ok()) {
  }
  return absl::OkStatus();
}

absl::Status Store::Charge(RunId id) {
  // A key is in its table and in its indexes, whose pages may be half empty.
  return database_->Execute(
      "UPDATE charges SET bytes = 4096 "
      "+ (SELECT length(run) + 4 * coalesce(octet_length(request), 0) FROM runs WHERE id = ?1) "
      "+ (SELECT total(length(spec)) FROM jobs WHERE run_id = ?1) "
      "+ (SELECT total(4 * (octet_length(tag) + 16)) FROM tags WHERE run_id = ?1) "
      "+ (SELECT total(length(event) + 64) FROM events WHERE run_id = ?1) "
      "+ (SELECT total(length(finding) + 8 * (octet_length(fingerprint) + 16)) FROM sightings "
      "   WHERE run_id = ?1) "
      "+ (SELECT total(length(content) + 4 * (octet_length(name) + 16)) FROM artifacts "
      "   WHERE run_id = ?1) "
      "WHERE run_id = ?1",
      {id});
}

absl::Status Store::OpenAccount(RunId id, const NewRun& run) {
  RETURN_IF_ERROR(database_->Execute(
      "INSERT INTO charges VALUES (?, coalesce((SELECT token FROM charges WHERE run_id = ?), ?), "
      "0)",
      {id, run.outer, run.quota ? std::string_view(run.run.creator()) : std::string_view("")}));
  return Charge(id);
}

// Older stores do not tell a private command's run from one that came by the Unix socket, so a run
// is taken for the service's only if a token created it or it still waits for `serve`.
absl::Status Store::ChargeOlderRuns() {
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Query("SELECT id, owner FROM runs LEFT JOIN jobs ON run_id = id"));
  for (const auto& row : rows) {
    ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(row[0].number));
    if (run.creator().empty() && row[1].number != kServeOwner) continue;
    RETURN_IF_ERROR(
        database_->Execute("INSERT OR IGNORE INTO charges VALUES (?, '', 0)", {row[0].number}));
    RETURN_IF_ERROR(Charge(row[0].number));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Store::ShrinkTo(std::int64_t bytes, std::string_view token, RunId spared) {
  ASSIGN_OR_RETURN(std::int64_t used, BytesOf(*database_, token));
  int deleted = 0;
  for (; used > bytes; ++deleted) {
    ASSIGN_OR_RETURN(const auto oldest, OldestOf(*database_, token, spared));
    if (oldest.empty()) break;
    RETURN_IF_ERROR(DeleteNow(oldest[0][0].number));
    used -= oldest[0][1].number;
  }
  return deleted;
}

absl::Status Store::ApplyQuota(RunId id, const NewRun& run, int queue_limit) {
  if (!run.quota) return absl::OkStatus();
  const Quota& quota = *run.quota;
  const std::string& token = run.run.creator();
  ASSIGN_OR_RETURN(const auto queue,
                   database_->Query("SELECT count(*), sum(token = ?) FROM jobs JOIN charges USING "
                                    "(run_id) WHERE NOT running",
                                    {token}));
  // Both include the new run.
  const std::int64_t waiting = queue[0][0].number;
  const std::int64_t own = queue[0][1].number;
  if (quota.queued_runs > 0 && own > quota.queued_runs) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the token '", token, "' may have ", quota.queued_runs, " runs waiting; try again later"));
  }
  // Each token takes at most half of what the others leave, and the last tenth is for first runs.
  const std::int64_t free_places = queue_limit - waiting;
  if (queue_limit > 0 && own > 1 && own < waiting &&
      free_places < std::max<std::int64_t>(own, queue_limit / 10)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the token '", token, "' has its share of the queue, with ", own - 1, " of ",
                     waiting - 1, " runs waiting; try again later"));
  }
  if (quota.bytes == 0) return absl::OkStatus();
  RETURN_IF_ERROR(ShrinkTo(quota.bytes, token, id).status());
  ASSIGN_OR_RETURN(const std::int64_t used, BytesOf(*database_, token));
  if (used <= quota.bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the token '", token, "' may store ", quota.bytes, " bytes, and has ", used,
      " in this run, its unfinished ones, and those that are the last to show an open finding"));
}

absl::StatusOr<int> Store::Expire(double max_seconds) {
  const auto limit = static_cast<std::int64_t>(
      std::max(0.0, static_cast<double>(NowMicros()) - max_seconds * 1e6));
  ASSIGN_OR_RETURN(
      const auto oldest,
      database_->Query(
          absl::StrCat("SELECT run_id FROM charges WHERE run_id <= (SELECT id FROM runs "
                       "WHERE created <= ? ORDER BY created DESC, id DESC LIMIT 1) AND ",
                       kIsExpendable, " ORDER BY run_id LIMIT ?"),
          {limit, kDeletionsAtOnce}));
  int deleted = 0;
  for (const auto& row : oldest) {
    ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(row[0].number));
    if (Micros(run.end_time()) >= limit) continue;
    RETURN_IF_ERROR(DeleteNow(row[0].number));
    ++deleted;
  }
  return deleted;
}

// Whoever has the most gives way, so that no caller can push out the runs of one who has less.
absl::StatusOr<int> Store::ShrinkLargest(std::int64_t max_bytes) {
  ASSIGN_OR_RETURN(std::int64_t used, database_->Number("SELECT sum(bytes) FROM charges"));
  if (used <= max_bytes) return 0;
  ASSIGN_OR_RETURN(Database::Rows holders, database_->Query(absl::StrCat(
                                               "SELECT token, sum(bytes), max(run_id) FROM charges "
                                               "WHERE ",
                                               kIsExpendable, " GROUP BY token")));
  const auto bytes_of = [](const Database::Row& holder) { return holder[1].number; };
  used = 0;
  for (const Database::Row& holder : holders) used += bytes_of(holder);
  int deleted = 0;
  while (used > max_bytes && deleted < kDeletionsAtOnce && !holders.empty()) {
    const auto largest = std::ranges::max_element(holders, {}, bytes_of);
    ASSIGN_OR_RETURN(const auto oldest,
                     OldestOf(*database_, (*largest)[0].bytes, (*largest)[2].number));
    if (oldest.empty()) {
      // Its newest run stays, but not at the others' cost.
      used -= bytes_of(*largest);
      holders.erase(largest);
      continue;
    }
    RETURN_IF_ERROR(DeleteNow(oldest[0][0].number));
    (*largest)[1].number -= oldest[0][1].number;
    used -= oldest[0][1].number;
    ++deleted;
  }
  return deleted;
}

absl::StatusOr<int> Store::Retain(double max_seconds, std::int64_t max_bytes,
                                  std::int64_t token_bytes) {
  int deleted = 0;
  RETURN_IF_ERROR(Write([&]() -> absl::Status {
    // A token's newest run stays, so that its caller can read the result.
    ASSIGN_OR_RETURN(const auto over,
                     database_->Query("SELECT token, max(run_id) FROM charges WHERE ?1 > 0 AND "
                                      "token <> '' GROUP BY token HAVING sum(bytes) > ?1",
                                      {token_bytes}));
    for (const auto& row : over) {
      ASSIGN_OR_RETURN(const int gone, ShrinkTo(token_bytes, row[0].bytes, row[1].number));
      deleted += gone;
    }
    ASSIGN_OR_RETURN(const int expired, max_seconds > 0 ? Expire(max_seconds) : 0);
    ASSIGN_OR_RETURN(const int displaced, max_bytes > 0 ? ShrinkLargest(max_bytes) : 0);
    deleted += expired + displaced;
    return database_->Script("PRAGMA incremental_vacuum");
  }));
  return deleted;
}

}  // namespace pgresidue
