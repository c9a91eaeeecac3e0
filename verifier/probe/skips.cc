#include "verifier/probe/skips.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "verifier/model/model.h"
#include "verifier/probe/prober.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

// A kind of empty table, and how to tell that a commit has truncated one. A patch may skip some
// kinds and not others.
struct Shape {
  std::string_view words;
  bool key;
  bool toast;
  // In both, "@" is the table. The meter is a number that truncation changes.
  std::string_view meter;
  std::string_view prepare;
};

// Truncation rebuilds each index, which scans its heap, and any role can read the session's count
// of scans. A table with no index at all shows nothing of the kind, so on a cluster of our own it
// gets a blank page of visibility map for truncation to remove.
constexpr auto kShapes = std::to_array<Shape>({
    {"with an index", true, false, "pg_stat_get_xact_numscans(@)"},
    {"with only a TOAST table", false, true,
     "(SELECT pg_stat_get_xact_numscans(reltoastrelid) FROM pg_class WHERE oid = @)"},
    {"with neither", false, false, "(pg_stat_file(pg_relation_filepath(@) || '_vm')).size",
     "lo_export(page, pg_relation_filepath(@) || '_vm')"},
});

// An outcome's numbers are sorted, so each reading carries its shape and table in higher digits.
constexpr int64_t kPerTable = 1'000'000'000;
constexpr int64_t kTablesPerShape = 1000;

std::string Family(int shape) { return absl::StrCat("pgr_m", shape + 1, "_"); }

std::string ForEachTable(std::string_view expression, int shape, int tables) {
  return absl::Substitute(
      "$0 FROM generate_series(1, $1) i",
      absl::StrReplaceAll(expression, {{"@", "('" + Family(shape) + "' || i)::regclass"}}), tables);
}

// Reads the meters before and after a commit of `writes`. Scan counts start again with each query
// string, so all goes in one.
v1::Step MeteredCommit(const std::string& writes, int shapes, int tables) {
  std::string prepare;
  std::string read;
  for (int shape = 0; shape < shapes; ++shape) {
    if (!kShapes[shape].prepare.empty()) {
      absl::SubstituteAndAppend(&prepare,
                                "DO $$$$DECLARE page oid = lo_from_bytea(0, decode(repeat('00', "
                                "current_setting('block_size')::int), 'hex')); BEGIN PERFORM $0; "
                                "PERFORM lo_unlink(page); END$$$$; ",
                                ForEachTable(kShapes[shape].prepare, shape, tables));
    }
    const std::string reading = absl::Substitute(
        "($0 + i)::int8 * $1 + $2", shape * kTablesPerShape, kPerTable, kShapes[shape].meter);
    absl::StrAppend(&read, "; SELECT ", ForEachTable(reading, shape, tables));
  }
  return MakeStep(
      {MakePart("skip-probe", absl::StrCat("BEGIN; ", prepare, writes, read, "; COMMIT", read))});
}

// Ends with two commits: one writes the first table of each shape, and one only another table.
v1::Scenario SkipScenario(int shapes, int tables) {
  v1::Scenario scenario;
  v1::Table other;
  other.set_name("pgr_t1");
  *scenario.add_steps() = MakeStep({plain::CreateTable(other)});
  std::vector<std::string> writes;
  for (int shape = 0; shape < shapes; ++shape) {
    v1::Table table;
    table.set_name(Family(shape) + "{i}");
    table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
    table.set_key(kShapes[shape].key);
    table.set_toast(kShapes[shape].toast);
    v1::Part create = plain::CreateTable(table);
    *create.mutable_loop() = Span(1, tables);
    *scenario.add_steps() = MakeStep({create}, v1::Step::FORM_BLOCK);
    writes.push_back(plain::Insert(Family(shape) + "1", 1).sql());
  }
  *scenario.add_steps() = MeteredCommit(absl::StrJoin(writes, "; "), shapes, tables);
  *scenario.add_steps() = MeteredCommit(plain::Insert(other.name(), 1).sql(), shapes, tables);
  return scenario;
}

// The tables of a shape whose two readings are the same.
std::set<int64_t> Untruncated(const Outcome& commit, int shape) {
  std::set<int64_t> tables;
  const std::vector<int64_t>& readings = commit.values[0];
  for (size_t i = 1; i < readings.size(); ++i) {
    const int64_t table = readings[i] / kPerTable;
    if (readings[i] == readings[i - 1] && table / kTablesPerShape == shape) {
      tables.insert(table % kTablesPerShape);
    }
  }
  return tables;
}

void Interpret(const History& history, int shapes, int tables, v1::Evidence& evidence) {
  const Outcome& wrote_first = history.steps[history.steps.size() - 2];
  std::vector<std::string> watched;
  std::vector<std::string> skipped;
  for (int shape = 0; shape < shapes; ++shape) {
    // A meter that does not show the written table's truncation says nothing on this server.
    const std::set<int64_t> beside_a_write = Untruncated(wrote_first, shape);
    if (beside_a_write.contains(1)) continue;
    watched.emplace_back(kShapes[shape].words);
    const size_t most =
        std::max(beside_a_write.size(), Untruncated(history.steps.back(), shape).size());
    if (most > 0) skipped.push_back(absl::StrCat(most, " of ", tables, " ", kShapes[shape].words));
  }
  if (watched.empty()) {
    evidence.clear_skips();
    evidence.set_skips_method("neither scan counts nor files showed a written table's truncation");
  } else if (skipped.empty()) {
    evidence.set_skips(v1::Evidence::SKIPS_NOT_SEEN);
    evidence.set_skips_method(absl::Substitute(
        "by the server's scan counts and files, commits truncated every unused table: $0 each $1",
        tables, absl::StrJoin(watched, ", ")));
  } else {
    evidence.set_skips(v1::Evidence::SKIPS_SEEN);
    evidence.set_skips_method(
        "by the server's scan counts and files, a commit skipped unused tables: " +
        absl::StrJoin(skipped, ", "));
  }
}

}  // namespace

absl::StatusOr<std::vector<Counterexample>> ProbeSkips(Executor& executor, int max_tables,
                                                       v1::Evidence& evidence) {
  const int shapes = executor.server().is_private() ? 3 : 2;
  // The second size is for gates with a high threshold.
  for (const int size : {24, 300}) {
    const int tables = std::min(size, max_tables - 1) / shapes;
    const v1::Scenario scenario = SkipScenario(shapes, tables);
    ASSIGN_OR_RETURN(Trial trial, RunTrial(executor, scenario, *Predict(scenario)));
    if (!trial.violations.empty()) {
      evidence.clear_skips();
      evidence.set_skips_method("the probe met " + trial.violations[0].violation.seen);
      // What a server refuses, such as primary keys, has been ruled out or reported already. And
      // one that takes new files at commit rightly has none where the probe put its page.
      std::erase_if(trial.violations, [](const Counterexample& example) {
        return IsRefusal(example.violation.sqlstate) || example.violation.sqlstate == "58P01";
      });
      return std::move(trial.violations);
    }
    Interpret(trial.history, shapes, tables, evidence);
    if (evidence.skips() != v1::Evidence::SKIPS_NOT_SEEN) break;
  }
  return std::vector<Counterexample>();
}

}  // namespace pgresidue
