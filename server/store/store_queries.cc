#include <algorithm>

#include "base/sha256.h"
#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

constexpr int kEventsAtOnce = 64;
constexpr int kSeeksPerPage = 5000;
constexpr std::size_t kPageBytes = 3 << 20;  // Under gRPC's default limit for a client.
constexpr int kDeletionsAtOnce = 100;

std::vector<std::string> Tags(const v1::RunFilter& filter) {
  std::vector<std::string> tags;
  if (filter.verdict() != v1::VERDICT_UNSPECIFIED) tags.push_back(VerdictTag(filter.verdict()));
  if (!filter.target().empty()) tags.push_back(TargetTag(filter.target()));
  for (const auto& [key, value] : filter.labels()) tags.push_back(LabelTag(key, value));
  return tags;
}

struct IdRange {
  RunId first = 1;
  RunId last = Store::kFirstPage - 1;
};

// The IDs of the runs created within the filter's times.
absl::StatusOr<IdRange> CreatedWithin(Database& database, const v1::RunFilter& filter) {
  const std::string last_before =
      "SELECT id FROM runs WHERE created < ? ORDER BY created DESC, id DESC LIMIT 1";
  IdRange range;
  if (filter.has_since()) {
    ASSIGN_OR_RETURN(range.first, database.Number(last_before, {Micros(filter.since())}));
    ++range.first;
  }
  if (filter.has_until()) {
    ASSIGN_OR_RETURN(range.last, database.Number(last_before, {Micros(filter.until())}));
  }
  return range;
}

// `id` if that run has all the tags, and otherwise a lower ID that no such run lies above.
absl::StatusOr<RunId> SeekDown(Database& database, const std::vector<std::string>& tags, RunId id) {
  if (tags.empty()) return database.Number("SELECT max(id) FROM runs WHERE id <= ?", {id});
  for (const std::string& tag : tags) {
    ASSIGN_OR_RETURN(
        id,
        database.Number("SELECT max(run_id) FROM tags WHERE tag = ? AND run_id <= ?", {tag, id}));
  }
  return id;
}

v1::Token TokenOf(const Database::Row& row) {
  v1::Token token;
  token.set_name(row[0].bytes);
  token.set_role(static_cast<v1::Role>(row[1].number));
  *token.mutable_create_time() = TimeAt(row[2].number);
  return token;
}

}  // namespace

absl::StatusOr<v1::Run> Store::LoadBrief(RunId id) {
  ASSIGN_OR_RETURN(const auto rows, database_->Query("SELECT run FROM runs WHERE id = ?", {id}));
  if (rows.empty()) return absl::NotFoundError(absl::StrCat("there is no ", RunName(id)));
  return Decode<v1::Run>(rows[0][0].bytes);
}

absl::StatusOr<v1::Run> Store::LoadFull(RunId id) {
  ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
  ASSIGN_OR_RETURN(
      const auto findings,
      database_->Query("SELECT finding FROM sightings WHERE run_id = ? ORDER BY position", {id}));
  run.clear_findings();
  for (const auto& row : findings) {
    ASSIGN_OR_RETURN(*run.add_findings(), Decode<v1::Finding>(row[0].bytes));
  }
  ASSIGN_OR_RETURN(const auto artifacts,
                   database_->Query("SELECT name, length(content) FROM artifacts "
                                    "WHERE run_id = ? ORDER BY name",
                                    {id}));
  for (const auto& row : artifacts) {
    v1::Artifact& artifact = *run.add_artifacts();
    artifact.set_name(row[0].bytes);
    artifact.set_size_bytes(row[1].number);
  }
  return run;
}

absl::StatusOr<v1::Run> Store::Get(RunId id) {
  absl::StatusOr<v1::Run> run;
  RETURN_IF_ERROR(Read([&] { return (run = LoadFull(id)).status(); }));
  return run;
}

absl::StatusOr<std::vector<OpenJob>> Store::OpenJobs() {
  const std::lock_guard lock(database_mutex_);
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Query("SELECT run_id, owner, running, cancelled, exclusive, "
                                    "needs_secrets FROM jobs ORDER BY run_id"));
  std::vector<OpenJob> jobs;
  jobs.reserve(rows.size());
  for (const auto& row : rows) {
    jobs.push_back({row[0].number, row[1].number, row[2].number != 0, row[3].number != 0,
                    row[4].number != 0, row[5].number != 0});
  }
  return jobs;
}

absl::StatusOr<bool> Store::IsCancelled(RunId id) {
  const std::lock_guard lock(database_mutex_);
  ASSIGN_OR_RETURN(const std::int64_t cancelled,
                   database_->Number("SELECT cancelled FROM jobs WHERE run_id = ?", {id}));
  return cancelled != 0;
}

absl::StatusOr<Store::Events> Store::EventsAfter(RunId id, std::int64_t after) {
  Events result;
  RETURN_IF_ERROR(Read([&]() -> absl::Status {
    // Event `after` comes too: it shows that the number is right, and whether it was the last.
    ASSIGN_OR_RETURN(const auto rows,
                     database_->Query("SELECT event FROM events WHERE run_id = ? AND number >= ? "
                                      "ORDER BY number LIMIT ?",
                                      {id, after, kEventsAtOnce}));
    if (rows.empty()) {
      RETURN_IF_ERROR(LoadBrief(id).status());
      if (after == 0) return absl::OkStatus();
      return absl::OutOfRangeError(absl::StrCat("after_event: ", RunName(id), " has no ", after));
    }
    for (const auto& row : rows) {
      ASSIGN_OR_RETURN(v1::RunEvent event, Decode<v1::RunEvent>(row[0].bytes));
      result.ended = event.has_ended();
      if (event.number() == after) continue;
      if (event.has_ended()) {
        ASSIGN_OR_RETURN(*event.mutable_ended(), LoadFull(id));
      }
      result.events.push_back(std::move(event));
    }
    return absl::OkStatus();
  }));
  return result;
}

absl::StatusOr<Store::Page<v1::Run>> Store::ListRuns(const v1::RunFilter& filter,
                                                     std::int64_t before, int limit) {
  const std::vector<std::string> tags = Tags(filter);
  Page<v1::Run> page;
  RETURN_IF_ERROR(Read([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const IdRange range, CreatedWithin(*database_, filter));
    RunId id = std::min(range.last, before - 1);
    std::size_t bytes = 0;
    for (int seeks = 0; id >= range.first && seeks < kSeeksPerPage; ++seeks) {
      ASSIGN_OR_RETURN(const RunId candidate, SeekDown(*database_, tags, id));
      if (std::exchange(id, candidate) != candidate) continue;
      if (std::ssize(page.items) == limit || bytes > kPageBytes) break;
      ASSIGN_OR_RETURN(page.items.emplace_back(), LoadBrief(id--));
      bytes += page.items.back().ByteSizeLong();
    }
    if (id >= range.first) page.next = id + 1;
    return absl::OkStatus();
  }));
  return page;
}

absl::StatusOr<Store::Page<v1::FindingRecord>> Store::ListFindings(
    const v1::RunFilter& filter, RunId run, std::string_view fingerprint_prefix,
    std::int64_t before, int limit) {
  const std::vector<std::string> tags = Tags(filter);
  std::string sighting =
      "SELECT s.rowid FROM sightings s WHERE s.fingerprint = f.fingerprint "
      "AND s.run_id BETWEEN ? AND ?";
  for (std::size_t i = 0; i < tags.size(); ++i) {
    sighting += " AND EXISTS (SELECT 1 FROM tags WHERE tag = ? AND run_id = s.run_id)";
  }
  const std::string sql = absl::StrCat(
      "SELECT f.id, latest.finding, first_run, first_time, last_run, last_time, run_count "
      "FROM findings f CROSS JOIN sightings latest ON latest.rowid = (",
      sighting,
      " ORDER BY s.run_id DESC LIMIT 1) "
      "WHERE f.id < ? AND instr(f.fingerprint, ?) = 1 ORDER BY f.id DESC LIMIT ?");

  Page<v1::FindingRecord> page;
  RETURN_IF_ERROR(Read([&]() -> absl::Status {
    ASSIGN_OR_RETURN(IdRange range, CreatedWithin(*database_, filter));
    if (run != 0) {
      RETURN_IF_ERROR(LoadBrief(run).status());
      range = {std::max(range.first, run), std::min(range.last, run)};
    }
    std::vector<Database::Argument> arguments = {range.first, range.last};
    for (const std::string& tag : tags) arguments.emplace_back(tag);
    arguments.insert(arguments.end(), {before, fingerprint_prefix, limit + 1});
    ASSIGN_OR_RETURN(const auto rows, database_->Query(sql, arguments));
    std::size_t bytes = 0;
    for (const auto& row : rows) {
      if (std::ssize(page.items) == limit || bytes > kPageBytes) {
        page.next = row[0].number + 1;
        break;
      }
      bytes += row[1].bytes.size();
      v1::FindingRecord& record = page.items.emplace_back();
      ASSIGN_OR_RETURN(*record.mutable_finding(), Decode<v1::Finding>(row[1].bytes));
      record.set_name(absl::StrCat("findings/", record.finding().fingerprint()));
      record.set_first_run(RunName(row[2].number));
      *record.mutable_first_time() = TimeAt(row[3].number);
      record.set_last_run(RunName(row[4].number));
      *record.mutable_last_time() = TimeAt(row[5].number);
      record.set_run_count(row[6].number);
    }
    return absl::OkStatus();
  }));
  return page;
}

absl::Status Store::DeleteNow(RunId id) {
  RETURN_IF_ERROR(database_->Execute(
      "DELETE FROM findings WHERE fingerprint IN (SELECT fingerprint FROM sightings WHERE run_id = "
      "?1) AND NOT EXISTS (SELECT 1 FROM sightings s WHERE s.fingerprint = findings.fingerprint "
      "AND s.run_id <> ?1)",
      {id}));
  RETURN_IF_ERROR(database_->Execute("DELETE FROM runs WHERE id = ?", {id}));
  return database_->Script("PRAGMA incremental_vacuum");
}

absl::Status Store::Delete(RunId id) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(id));
    if (!run.has_end_time()) {
      return absl::FailedPreconditionError(run.name() + " has not ended; cancel it first");
    }
    return DeleteNow(id);
  });
}

absl::StatusOr<int> Store::Retain(double max_seconds, std::int64_t max_bytes) {
  int deleted = 0;
  RETURN_IF_ERROR(Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto oldest,
                     database_->Query("SELECT id, run FROM runs WHERE id NOT IN "
                                      "(SELECT run_id FROM jobs) ORDER BY id LIMIT ?",
                                      {kDeletionsAtOnce}));
    for (const auto& row : oldest) {
      ASSIGN_OR_RETURN(const v1::Run run, Decode<v1::Run>(row[1].bytes));
      ASSIGN_OR_RETURN(const std::int64_t bytes,
                       database_->Number("SELECT page_count * page_size "
                                         "FROM pragma_page_count, pragma_page_size"));
      const double age = static_cast<double>(NowMicros() - Micros(run.end_time())) / 1e6;
      if ((max_seconds > 0 && age > max_seconds) || (max_bytes > 0 && bytes > max_bytes)) {
        RETURN_IF_ERROR(DeleteNow(row[0].number));
        ++deleted;
      }
    }
    return absl::OkStatus();
  }));
  return deleted;
}

absl::Status Store::PutArtifact(RunId id, std::string_view name, std::string_view content) {
  return Write([&] {
    return database_->Execute("INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?)",
                              {id, name, Database::Blob{content}});
  });
}

absl::StatusOr<std::string> Store::GetArtifact(RunId id, std::string_view name) {
  const std::lock_guard lock(database_mutex_);
  ASSIGN_OR_RETURN(
      auto rows,
      database_->Query("SELECT content FROM artifacts WHERE run_id = ? AND name = ?", {id, name}));
  if (rows.empty()) {
    RETURN_IF_ERROR(LoadBrief(id).status());
    return absl::NotFoundError(absl::StrCat("artifact: ", RunName(id), " has no '", name, "'"));
  }
  return std::move(rows[0][0].bytes);
}

absl::Status Store::AddToken(const v1::Token& token) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        const std::int64_t added,
        database_->Number(
            "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?) RETURNING 1",
            {token.name(), Sha256(token.secret()), token.role(), Micros(token.create_time())}));
    if (added != 0) return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat("token.name: '", token.name(), "' is taken"));
  });
}

absl::StatusOr<std::optional<v1::Token>> Store::FindToken(std::string_view secret) {
  const std::lock_guard lock(database_mutex_);
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Query("SELECT name, role, created FROM tokens WHERE sha256 = ?",
                                    {Sha256(secret)}));
  return rows.empty() ? std::nullopt : std::optional(TokenOf(rows[0]));
}

absl::StatusOr<std::vector<v1::Token>> Store::Tokens() {
  const std::lock_guard lock(database_mutex_);
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Query("SELECT name, role, created FROM tokens ORDER BY name"));
  std::vector<v1::Token> tokens;
  std::ranges::transform(rows, std::back_inserter(tokens), TokenOf);
  return tokens;
}

absl::Status Store::DeleteToken(std::string_view name) {
  return Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::int64_t deleted,
                     database_->Number("DELETE FROM tokens WHERE name = ? RETURNING 1", {name}));
    if (deleted != 0) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("name: there is no token '", name, "'"));
  });
}

}  // namespace pgresidue
