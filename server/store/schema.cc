#include "server/store/schema.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace pgresidue {
namespace {

// Entry i takes a store from version i to version i + 1. Released entries never change.
// PrepareToRead counts on their only adding tables.
constexpr std::array kMigrations = {
    R"sql(
      CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        request TEXT UNIQUE,
        created INTEGER NOT NULL,  -- Microseconds, which never fall as id rises.
        run BLOB NOT NULL);        -- A Run, with brief findings and no artifacts.
      CREATE INDEX runs_by_time ON runs (created);

      -- The runs that have not ended.
      CREATE TABLE jobs (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        owner INTEGER NOT NULL,
        running INTEGER NOT NULL DEFAULT 0,
        cancelled INTEGER NOT NULL DEFAULT 0,
        exclusive INTEGER NOT NULL,
        needs_secrets INTEGER NOT NULL,
        spec BLOB NOT NULL);

      -- All that filters match: labels, verdicts and targets.
      CREATE TABLE tags (
        tag TEXT NOT NULL,
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        PRIMARY KEY (tag, run_id)) WITHOUT ROWID;
      CREATE INDEX tags_by_run ON tags (run_id);

      CREATE TABLE events (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        event BLOB NOT NULL,
        PRIMARY KEY (run_id, number));

      CREATE TABLE findings (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        fingerprint TEXT NOT NULL UNIQUE,
        first_run INTEGER NOT NULL,
        first_time INTEGER NOT NULL,
        last_run INTEGER NOT NULL,
        last_time INTEGER NOT NULL,
        run_count INTEGER NOT NULL);

      CREATE TABLE sightings (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        position INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        finding BLOB NOT NULL,
        PRIMARY KEY (run_id, position));
      CREATE INDEX sightings_by_fingerprint ON sightings (fingerprint, run_id);

      CREATE TABLE artifacts (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        name TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (run_id, name));
    )sql",
    R"sql(
      CREATE TABLE tokens (
        name TEXT PRIMARY KEY,
        sha256 TEXT NOT NULL UNIQUE,
        role INTEGER NOT NULL,
        created INTEGER NOT NULL);
    )sql",
    R"sql(
      -- The size of each run that counts against a token's quota.
      CREATE TABLE charges (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        token TEXT NOT NULL,
        bytes INTEGER NOT NULL);
      CREATE INDEX charges_by_token ON charges (token, run_id, bytes);

      CREATE TABLE fixes (
        fingerprint TEXT PRIMARY KEY REFERENCES findings (fingerprint) ON DELETE CASCADE,
        run INTEGER NOT NULL,     -- The replay, which may since have been deleted.
        build INTEGER NOT NULL);  -- The first run that had its build.
    )sql",
    R"sql(
      -- From here on, `charges` has every run that `serve` accepted, an admin's under the token '',
      -- and retention leaves all others alone. An older release would misread that.

      -- A finding on one target, as server/history/state.h has it. It takes the place of `fixes`.
      CREATE TABLE occurrences (
        fingerprint TEXT NOT NULL REFERENCES findings (fingerprint) ON DELETE CASCADE,
        target TEXT NOT NULL,
        source TEXT NOT NULL,
        last_run INTEGER NOT NULL,
        known INTEGER NOT NULL,
        fixed_run INTEGER NOT NULL DEFAULT 0,  -- The replay, which may since have been deleted.
        fixed_build INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (fingerprint, target));
    )sql",
};
constexpr std::int64_t kSchemaVersion = kMigrations.size();

absl::StatusOr<std::int64_t> SupportedVersion(Database& database) {
  ASSIGN_OR_RETURN(const std::int64_t version, database.Number("PRAGMA user_version"));
  if (version < 0 || version > kSchemaVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the store has schema version ", version, ", and this pgresidue knows up to ",
                     kSchemaVersion, ": use a newer pgresidue, or another --state-dir"));
  }
  return version;
}

}  // namespace

absl::Status PrepareToRead(Database& database,
                           const std::function<absl::Status()>& index_findings) {
  ASSIGN_OR_RETURN(std::int64_t version, SupportedVersion(database));
  if (version == kSchemaVersion) return absl::OkStatus();
  for (; version < kSchemaVersion; ++version) {
    RETURN_IF_ERROR(database.Script(
        absl::StrReplaceAll(kMigrations[version], {{"CREATE TABLE", "CREATE TEMP TABLE"}})));
  }
  return index_findings();
}

absl::Status PrepareStore(Database& database, const std::function<absl::Status()>& index_runs) {
  ASSIGN_OR_RETURN(const std::int64_t found, SupportedVersion(database));
  if (found == 0) RETURN_IF_ERROR(database.Script("PRAGMA auto_vacuum = INCREMENTAL"));
  RETURN_IF_ERROR(database.Script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
      "PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST"));
  if (found == kSchemaVersion) return absl::OkStatus();
  return database.Write([&]() -> absl::Status {
    ASSIGN_OR_RETURN(std::int64_t version, SupportedVersion(database));
    for (; version < kSchemaVersion; ++version)
      RETURN_IF_ERROR(database.Script(kMigrations[version]));
    RETURN_IF_ERROR(index_runs());
    return database.Script(absl::StrCat("PRAGMA user_version = ", kSchemaVersion));
  });
}

}  // namespace pgresidue
