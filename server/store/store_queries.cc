#include <algorithm>

#include "base/sha256.h"
#include "base/text.h"
#include "server/store/filter.h"
#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

constexpr int kEventsAtOnce = 64;
constexpr int kSeeksPerPage = 5000;
constexpr std::size_t kMostTargets = 200;

// What a list can hold of a run that is larger than a page.
v1::Run Outline(const v1::Run& run) {
  v1::Run outline;
  outline.set_name(run.name());
  outline.set_state(run.state());
  outline.set_verdict(run.verdict());
  outline.set_reason(ValidUtf8(run.reason(), 1000));
  outline.set_named_target(run.named_target());
  outline.set_creator(run.creator());
  *outline.mutable_labels() = run.labels();
  *outline.mutable_create_time() = run.create_time();
  if (run.has_end_time()) *outline.mutable_end_time() = run.end_time();
  outline.add_notices("This run is too large for a list; GetRun has all of it.");
  return outline;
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
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Query(
          "SELECT run, created, id IN (SELECT run_id FROM jobs) FROM runs WHERE id = ?", {id}));
  if (rows.empty()) return absl::NotFoundError(absl::StrCat("there is no ", RunName(id)));
  absl::StatusOr<v1::Run> run = Decode<v1::Run>(rows[0][0].bytes);
  if (run.ok() && run->name() == RunName(id)) return run;
  v1::Run damaged;
  damaged.set_name(RunName(id));
  damaged.set_state(v1::Run::STATE_QUEUED);
  damaged.set_reason("its record in the store is damaged; `runs delete` removes it");
  *damaged.mutable_create_time() = TimeAt(rows[0][1].number);
  if (rows[0][2].number != 0) return damaged;
  damaged.set_state(v1::Run::STATE_FINISHED);
  damaged.set_verdict(v1::VERDICT_INCONCLUSIVE);
  *damaged.mutable_end_time() = damaged.create_time();
  return damaged;
}

absl::StatusOr<v1::Run> Store::LoadFull(RunId id) {
  ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
  ASSIGN_OR_RETURN(
      const auto findings,
      database_->Query("SELECT finding FROM sightings WHERE run_id = ? ORDER BY position", {id}));
  for (int i = 0; i < std::ssize(findings); ++i) {
    v1::Finding& finding = i < run.findings_size() ? *run.mutable_findings(i) : *run.add_findings();
    const absl::StatusOr<v1::Finding> whole = Decode<v1::Finding>(findings[i][0].bytes);
    if (whole.ok())
      finding = *whole;
    else
      run.add_notices(absl::StrCat("The store's copy of finding ", i + 1,
                                   " is damaged, so it lacks its repro."));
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
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Query("SELECT run_id, owner, running, cancelled, exclusive, "
                       "needs_secrets, token FROM jobs LEFT JOIN charges USING (run_id) "
                       "ORDER BY run_id"));
  std::vector<OpenJob> jobs;
  jobs.reserve(rows.size());
  for (const auto& row : rows) {
    jobs.push_back({row[0].number, row[1].number, row[2].number != 0, row[3].number != 0,
                    row[4].number != 0, row[5].number != 0, row[6].bytes});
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
      if (std::ssize(page.items) == limit) break;
      ASSIGN_OR_RETURN(v1::Run run, LoadBrief(id));
      if (run.ByteSizeLong() > kPageBytes) run = Outline(run);
      bytes += run.ByteSizeLong();
      if (bytes > kPageBytes) break;
      page.items.push_back(std::move(run));
      --id;
    }
    if (id >= range.first) page.next = id + 1;
    return absl::OkStatus();
  }));
  return page;
}

absl::StatusOr<std::vector<v1::Run>> Store::NewestOfEachTarget() {
  std::vector<v1::Run> runs;
  RETURN_IF_ERROR(Read([&]() -> absl::Status {
    for (std::string tag = TargetTag(""); runs.size() < kMostTargets;) {
      ASSIGN_OR_RETURN(
          const auto rows,
          database_->Query("SELECT tag FROM tags WHERE tag > ? ORDER BY tag LIMIT 1", {tag}));
      if (rows.empty() || !rows[0][0].bytes.starts_with(TargetTag(""))) break;
      tag = rows[0][0].bytes;
      ASSIGN_OR_RETURN(const RunId id, SeekDown(*database_, {tag}, kFirstPage));
      ASSIGN_OR_RETURN(runs.emplace_back(), LoadBrief(id));
    }
    return absl::OkStatus();
  }));
  return runs;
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
