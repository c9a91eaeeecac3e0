// What leaves the store: by request, by age, by its size, and by a token's quota.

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
  // A page is allowed for its keys and indexes.
  return database_->Execute(
      "UPDATE charges SET bytes = 4096 + (SELECT length(run) FROM runs WHERE id = ?1) "
      "+ (SELECT coalesce(sum(length(spec)), 0) FROM jobs WHERE run_id = ?1) "
      "+ (SELECT coalesce(sum(length(event)), 0) FROM events WHERE run_id = ?1) "
      "+ (SELECT coalesce(sum(length(finding)), 0) FROM sightings WHERE run_id = ?1) "
      "+ (SELECT coalesce(sum(length(content)), 0) FROM artifacts WHERE run_id = ?1) "
      "WHERE run_id = ?1",
      {id});
}

absl::StatusOr<int> Store::ShrinkTo(std::int64_t bytes, std::string_view token, RunId spared) {
  ASSIGN_OR_RETURN(std::int64_t used, BytesOf(*database_, token));
  int deleted = 0;
  for (; used > bytes; ++deleted) {
    ASSIGN_OR_RETURN(
        const auto oldest,
        database_->Query("SELECT run_id, bytes FROM charges WHERE token = ? AND run_id < ? AND "
                         "run_id NOT IN (SELECT run_id FROM jobs) ORDER BY run_id LIMIT 1",
                         {token, spared}));
    if (oldest.empty()) break;
    RETURN_IF_ERROR(DeleteNow(oldest[0][0].number));
    used -= oldest[0][1].number;
  }
  return deleted;
}

absl::Status Store::ApplyQuota(RunId id, const NewRun& run) {
  const Quota& quota = run.quota;
  if (quota.bytes == 0 && quota.queued_runs == 0) return absl::OkStatus();
  const std::string& token = run.run.creator();
  RETURN_IF_ERROR(database_->Execute("INSERT INTO charges VALUES (?, ?, 0)", {id, token}));
  RETURN_IF_ERROR(Charge(id));
  ASSIGN_OR_RETURN(
      const std::int64_t queued,
      database_->Number(
          "SELECT count(*) FROM jobs JOIN charges USING (run_id) WHERE token = ? AND NOT running",
          {token}));
  if (quota.queued_runs > 0 && queued > quota.queued_runs) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the token '", token, "' may have ", quota.queued_runs, " runs waiting; try again later"));
  }
  if (quota.bytes == 0) return absl::OkStatus();
  RETURN_IF_ERROR(ShrinkTo(quota.bytes, token, id).status());
  ASSIGN_OR_RETURN(const std::int64_t used, BytesOf(*database_, token));
  if (used <= quota.bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the token '", token, "' may store ", quota.bytes,
                   " bytes, and this run with its unfinished ones has ", used));
}

absl::StatusOr<int> Store::Retain(double max_seconds, std::int64_t max_bytes,
                                  std::int64_t token_bytes) {
  int deleted = 0;
  RETURN_IF_ERROR(Write([&]() -> absl::Status {
    // A token's newest run stays, so that its caller can read the result.
    ASSIGN_OR_RETURN(const auto over,
                     database_->Query("SELECT token, max(run_id) FROM charges WHERE ?1 > 0 GROUP "
                                      "BY token HAVING sum(bytes) > ?1",
                                      {token_bytes}));
    for (const auto& row : over) {
      ASSIGN_OR_RETURN(const int gone, ShrinkTo(token_bytes, row[0].bytes, row[1].number));
      deleted += gone;
    }
    ASSIGN_OR_RETURN(const auto oldest,
                     database_->Query("SELECT id FROM runs WHERE id NOT IN "
                                      "(SELECT run_id FROM jobs) ORDER BY id LIMIT ?",
                                      {kDeletionsAtOnce}));
    for (const auto& row : oldest) {
      ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(row[0].number));
      ASSIGN_OR_RETURN(
          const std::int64_t bytes,
          database_->Number("SELECT (page_count - freelist_count) * page_size "
                            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
      const double age = static_cast<double>(NowMicros() - Micros(run.end_time())) / 1e6;
      if ((max_seconds > 0 && age > max_seconds) || (max_bytes > 0 && bytes > max_bytes)) {
        RETURN_IF_ERROR(DeleteNow(row[0].number));
        ++deleted;
      }
    }
    return database_->Script("PRAGMA incremental_vacuum");
  }));
  return deleted;
}

}  // namespace pgresidue
