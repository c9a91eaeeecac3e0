// Findings across runs, and whether each is open, known or fixed.

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "server/history/comparison.h"
#include "server/store/filter.h"
#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

// Builds are ordered by the first run that had them, on either side.
absl::StatusOr<RunId> FirstRunOfBuild(Database& database, const v1::Run& run) {
  return database.Number("SELECT min(run_id) FROM tags WHERE tag = ?", {TargetBuildTag(run)});
}

// A replay that fails in a new way may be showing the old bug under another name.
bool CanShowFixes(const v1::Run& run) {
  const auto& replayed = run.spec().finding_replay().findings();
  return !replayed.empty() && std::ranges::none_of(run.findings(), [&](const v1::Finding& finding) {
    return finding.fails_run() &&
           std::ranges::count(replayed, finding.fingerprint(), &v1::Finding::fingerprint) == 0;
  });
}

}  // namespace

absl::Status Store::SettleFindings(RunId id, const v1::Run& run) {
  if (!run.has_target() || (run.findings().empty() && !CanShowFixes(run))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RunId build, FirstRunOfBuild(*database_, run));
  for (const v1::Finding& finding : run.findings()) {
    RETURN_IF_ERROR(database_->Execute("DELETE FROM fixes WHERE fingerprint = ? AND build <= ?",
                                       {finding.fingerprint(), build}));
  }
  if (!CanShowFixes(run)) return absl::OkStatus();

  std::map<RunId, std::set<std::string>> by_last_sighting;
  for (const v1::Finding& finding : run.spec().finding_replay().findings()) {
    ASSIGN_OR_RETURN(
        const RunId last,
        database_->Number("SELECT max(run_id) FROM sightings WHERE fingerprint = ? AND run_id <= ?",
                          {finding.fingerprint(), id}));
    if (last != 0 && last != id) by_last_sighting[last].insert(finding.fingerprint());
  }
  for (const auto& [last, fingerprints] : by_last_sighting) {
    ASSIGN_OR_RETURN(const v1::Run earlier, LoadBrief(last));
    ASSIGN_OR_RETURN(const RunId earlier_build, FirstRunOfBuild(*database_, earlier));
    // An install can be built again under the same name, which Compare allows for.
    if (build <= earlier_build && TargetBuildTag(run) != TargetBuildTag(earlier)) continue;
    const v1::CompareRunsResponse changes = Compare(earlier, run);
    for (const v1::Finding& fixed : changes.fixed_findings()) {
      if (!fingerprints.contains(fixed.fingerprint())) continue;
      RETURN_IF_ERROR(database_->Execute("INSERT OR IGNORE INTO fixes VALUES (?, ?, ?)",
                                         {fixed.fingerprint(), id, build}));
    }
  }
  return absl::OkStatus();
}

// The row is one of ListFindings' query.
v1::FindingRecord Store::RecordOf(const Database::Row& row) {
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
  record.set_state(finding.known() ? v1::FindingRecord::STATE_KNOWN
                                   : v1::FindingRecord::STATE_OPEN);
  if (row[8].number != 0) {
    record.set_state(v1::FindingRecord::STATE_FIXED);
    record.set_fixed_run(RunName(row[8].number));
  }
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
      "f.fingerprint, "
      "(SELECT run FROM fixes WHERE fixes.fingerprint = f.fingerprint) "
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
      v1::FindingRecord record = RecordOf(row);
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
