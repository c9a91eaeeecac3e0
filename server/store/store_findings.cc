// Findings across runs, and whether each is open, known or fixed.

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "report/names.h"
#include "server/history/comparison.h"
#include "server/history/state.h"
#include "server/store/filter.h"
#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

// Builds are ordered by the first run that had them, on either side.
absl::StatusOr<RunId> FirstRunOfBuild(Database& database, const v1::Run& run) {
  return database.Number("SELECT min(run_id) FROM tags WHERE tag = ?", {TargetBuildTag(run)});
}

// The most recent first.
absl::StatusOr<std::vector<Occurrence>> OccurrencesOf(Database& database,
                                                      const std::string& fingerprint) {
  ASSIGN_OR_RETURN(
      const auto rows,
      database.Query(
          "SELECT target, source, last_run, known, fixed_run, fixed_build FROM occurrences "
          "WHERE fingerprint = ? ORDER BY last_run DESC",
          {fingerprint}));
  std::vector<Occurrence> occurrences;
  occurrences.reserve(rows.size());
  for (const auto& row : rows)
    occurrences.push_back({row[0].bytes, row[1].bytes, row[2].number, row[3].number != 0,
                           row[4].number, row[5].number});
  return occurrences;
}

absl::Status SetFixed(Database& database, const std::string& fingerprint,
                      const Occurrence& occurrence, RunId run, RunId build) {
  return database.Execute(
      "UPDATE occurrences SET fixed_run = ?, fixed_build = ? WHERE fingerprint = ? AND target = ?",
      {run, build, fingerprint, occurrence.target});
}

}  // namespace

// An earlier schema had one state for all targets, and may know of a fix whose replay is deleted.
absl::Status Store::IndexOlderRuns(bool with_tags) {
  ASSIGN_OR_RETURN(const auto ids, database_->Query("SELECT id FROM runs ORDER BY id"));
  for (const auto& row : ids) {
    ASSIGN_OR_RETURN(const v1::Run run, LoadBrief(row[0].number));
    if (with_tags && run.has_end_time()) RETURN_IF_ERROR(TagResult(row[0].number, run));
    RETURN_IF_ERROR(NoteOccurrences(row[0].number, run));
    RETURN_IF_ERROR(SettleFindings(row[0].number, run));
  }
  return database_->Execute(
      "UPDATE occurrences SET (fixed_run, fixed_build) = (SELECT run, build FROM fixes WHERE "
      "fixes.fingerprint = occurrences.fingerprint) WHERE fixed_run = 0 AND fingerprint IN (SELECT "
      "fingerprint FROM fixes)");
}

absl::Status Store::NoteOccurrences(RunId id, const v1::Run& run) {
  for (const v1::Finding& finding : run.findings()) {
    const Occurrence seen = OccurrenceIn(run, id, finding);
    RETURN_IF_ERROR(database_->Execute(
        "INSERT INTO occurrences (fingerprint, target, source, last_run, known) SELECT ?1, ?2, ?3, "
        "?4, ?5 "
        "WHERE EXISTS (SELECT 1 FROM findings WHERE fingerprint = ?1) "
        "ON CONFLICT DO UPDATE SET last_run = ?4, known = ?5 WHERE last_run <= ?4",
        {finding.fingerprint(), seen.target, seen.source, id, seen.known}));
  }
  return absl::OkStatus();
}

absl::Status Store::SettleFindings(RunId id, const v1::Run& run) {
  if (!run.has_target() || (run.findings().empty() && !CanShowFixes(run))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RunId build, FirstRunOfBuild(*database_, run));
  for (const v1::Finding& finding : run.findings()) {
    ASSIGN_OR_RETURN(const auto occurrences, OccurrencesOf(*database_, finding.fingerprint()));
    for (const Occurrence& each : occurrences) {
      if (each.last_run == id && Reopens(each, build))
        RETURN_IF_ERROR(SetFixed(*database_, finding.fingerprint(), each, 0, 0));
    }
  }
  if (!CanShowFixes(run)) return absl::OkStatus();

  std::map<RunId, std::set<std::string>> fixed_since;
  for (const v1::Finding& finding : run.spec().finding_replay().findings()) {
    ASSIGN_OR_RETURN(const auto occurrences, OccurrencesOf(*database_, finding.fingerprint()));
    for (const Occurrence& each : AnsweredBy(run, occurrences)) {
      if (each.fixed_run != 0 || each.last_run >= id) continue;
      if (!fixed_since.contains(each.last_run)) {
        ASSIGN_OR_RETURN(fixed_since[each.last_run], FixedSince(each.last_run, run, build));
      }
      if (fixed_since[each.last_run].contains(finding.fingerprint()))
        RETURN_IF_ERROR(SetFixed(*database_, finding.fingerprint(), each, id, build));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> Store::FixedSince(RunId id, const v1::Run& replay,
                                                        RunId build) {
  std::set<std::string> fingerprints;
  const absl::StatusOr<v1::Run> earlier = LoadBrief(id);
  if (!earlier.ok()) return fingerprints;
  ASSIGN_OR_RETURN(const RunId earlier_build, FirstRunOfBuild(*database_, *earlier));
  // An install can be built again under the same name, which Compare allows for.
  if (build <= earlier_build && TargetBuildTag(replay) != TargetBuildTag(*earlier))
    return fingerprints;
  const v1::CompareRunsResponse changes = Compare(*earlier, replay);
  for (const v1::Finding& fixed : changes.fixed_findings())
    fingerprints.insert(fixed.fingerprint());
  return fingerprints;
}

// The row is one of ListFindings' query.
absl::StatusOr<v1::FindingRecord> Store::RecordOf(const Database::Row& row, bool is_filtered) {
  v1::FindingRecord record;
  v1::Finding& finding = *record.mutable_finding();
  if (!finding.ParseFromString(row[1].bytes) || finding.fingerprint() != row[7].bytes) {
    finding.Clear();
    finding.set_fingerprint(row[7].bytes);
    finding.set_summary("Its record in the store is damaged.");
  }
  if (finding.ByteSizeLong() > kPageBytes) {
    finding = Brief(finding);
    finding.set_summary(ValidUtf8(finding.summary(), 1000));
    finding.set_known_reason(ValidUtf8(finding.known_reason(), 1000));
  }
  record.set_name(absl::StrCat("findings/", finding.fingerprint()));
  record.set_first_run(RunName(row[2].number));
  *record.mutable_first_time() = TimeAt(row[3].number);
  record.set_last_run(RunName(row[4].number));
  *record.mutable_last_time() = TimeAt(row[5].number);
  record.set_run_count(row[6].number);
  record.set_first_commit(LoadBrief(row[2].number).value_or(v1::Run()).target().commit());
  record.set_last_commit(LoadBrief(row[4].number).value_or(v1::Run()).target().commit());
  ASSIGN_OR_RETURN(const auto occurrences, OccurrencesOf(*database_, finding.fingerprint()));
  SetStates(occurrences,
            is_filtered ? report::TargetIdentity(LoadBrief(row[8].number).value_or(v1::Run())) : "",
            record);
  return record;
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
      "SELECT f.id, latest.finding, first_run, first_time, last_run, last_time, run_count, "
      "f.fingerprint, latest.run_id "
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
      ASSIGN_OR_RETURN(v1::FindingRecord record, RecordOf(row, !tags.empty() || run != 0));
      bytes += record.ByteSizeLong();
      if (std::ssize(page.items) == limit || (bytes > kPageBytes && !page.items.empty())) {
        page.next = row[0].number + 1;
        break;
      }
      page.items.push_back(std::move(record));
    }
    return absl::OkStatus();
  }));
  return page;
}

}  // namespace pgresidue
