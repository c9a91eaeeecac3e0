// Reading rows and sizes.

#include "verifier/generate/reads.h"

#include <ranges>

#include "absl/algorithm/container.h"
#include "verifier/generate/families.h"
#include "verifier/generate/indexes.h"
#include "verifier/generate/instantiate.h"
#include "verifier/model/loops.h"

namespace pgresidue {
namespace {

constexpr size_t kMostTablesToSurvey = 40;

// Nothing unless the probe of `kind` told how large such a relation is when new.
void Measure(const Builder& builder, const std::string& table, std::string_view kind,
             std::string_view relation, std::string sql, const v1::Effect& need,
             std::vector<v1::Part>& parts) {
  const auto size = builder.space().new_bytes.find(kind);
  if (size == builder.space().new_bytes.end()) return;
  v1::Effect measure;
  measure.mutable_measure()->set_table(table);
  measure.mutable_measure()->set_relation(relation);
  measure.mutable_measure()->set_new_bytes(size->second + builder.space().kept_bytes);
  parts.push_back(
      MakePart(kind == "other-forks" ? kind : "measure", std::move(sql), {need, measure}));
}

void MeasureAll(const Builder& builder, const v1::Table& table, std::vector<v1::Part>& parts) {
  const std::string& name = table.name();
  if (!DeletesRows(table) || !HoldsRows(table) || table.opaque() ||
      builder.session().dirty.contains(name))
    return;
  const auto size_of = [](const std::string& relation) {
    return absl::Substitute("SELECT pg_relation_size('$0')", relation);
  };
  Measure(builder, name, "measure", "the heap", size_of(name), effect::Exists(name), parts);
  if (builder.On("other-forks")) {
    // A truncated map of free space keeps its two upper pages.
    Measure(
        builder, name, "other-forks", "the maps of visibility and free space",
        absl::Substitute(
            "SELECT pg_relation_size('$0', 'vm') + "
            "greatest(0, pg_relation_size('$0', 'fsm') - 2 * current_setting('block_size')::int)",
            name),
        effect::Exists(name), parts);
  }
  if (table.key()) {
    Measure(builder, name, "primary-key", "the primary key", size_of(name + "_pkey"),
            effect::Need(v1::Need::CONDITION_KEY, name), parts);
  }
  if (table.toast()) {
    const v1::Effect need = effect::Need(v1::Need::CONDITION_TOAST, name);
    const std::string toast =
        absl::Substitute("(SELECT reltoastrelid FROM pg_class WHERE oid = '$0'::regclass)", name);
    Measure(builder, name, "measure", "the TOAST table",
            absl::Substitute("SELECT pg_relation_size($0)", toast), need, parts);
    Measure(builder, name, "primary-key", "the TOAST index",
            "SELECT pg_relation_size(indexrelid) FROM pg_index WHERE indrelid = " + toast, need,
            parts);
  }
  for (const Index& index : Indexes(builder)) {
    if (index.table != name) continue;
    Measure(builder, name, index.kind->name, "an index", size_of(index.name),
            effect::Exists(index.name), parts);
  }
}

// Puts a row where the last commit deleted one.
void Refill(Builder& builder, const std::string& name) {
  const v1::Table table = *builder.world().Find(name);
  if (builder.session().damaged) return;
  builder.Append(plain::Insert(table.name(), builder.NewTags(table)));
  builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
  builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  builder.Append(plain::Insert(table.name(), builder.NewTags(table)));
}

// An index that was not reset shows a row twice, or points past the end of the heap.
void SelectByIndex(Builder& builder) {
  if (Indexes(builder).empty()) AppendByName(builder, "create-index");
  const std::vector<Index> indexes = Indexes(builder);
  const auto keyed =
      builder.Pick([](const v1::Table& each) { return HoldsRows(each) && each.key(); });
  std::optional<Index> index;
  if (keyed) index = Index{.name = keyed->name(), .table = keyed->name(), .matches_all = "id > 0"};
  if (!indexes.empty() && (!keyed || dice::Percent(builder.session().damaged ? 30 : 70)))
    index = dice::Among(indexes);
  if (!index) return;
  if (dice::Percent(50)) Refill(builder, index->table);
  // The planner is left one way to use the index.
  std::string_view kind = "index-scan";
  std::string_view others =
      "enable_bitmapscan = off; SET enable_indexscan = on; SET enable_indexonlyscan = off";
  if (builder.Draws("bitmap-scan", 50)) {
    kind = "bitmap-scan";
    others = "enable_bitmapscan = on; SET enable_indexscan = off";
  } else if (builder.Draws("index-only-scan", 50)) {
    kind = "index-only-scan";
    others = "enable_bitmapscan = off; SET enable_indexscan = on; SET enable_indexonlyscan = on";
  }
  builder.Append(MakePart(kind, absl::StrCat("SET enable_seqscan = off; SET ", others)));
  v1::Part scan = MakePart(
      kind, absl::Substitute("SELECT id FROM $0 WHERE $1", index->table, index->matches_all),
      {effect::Exists(index->name), effect::Read(index->table)});
  scan.set_comparison(v1::Part::COMPARISON_ROWS);
  builder.Append(scan);
}

// A table that was dropped, at commit or otherwise, must really be gone. Each is tried once,
// but of a family, whose names sort before those of single tables, only a few.
void UseGoneTable(Builder& builder) {
  if (!builder.Idle()) return;
  for (const std::string& name :
       builder.session().created | std::views::reverse | std::views::take(30)) {
    const std::string sql = "SELECT id FROM " + name;
    const auto tries_it = [&](const v1::Step& step) {
      return step.parts_size() == 1 && step.parts(0).kind() == "gone-table" &&
             step.parts(0).sql() == sql;
    };
    if (builder.world().Exists(name) || std::ranges::any_of(builder.scenario().steps(), tries_it))
      continue;
    builder.Append(MakePart("gone-table", sql,
                            {effect::Need(v1::Need::CONDITION_GONE, name), effect::Fail("42P01")}));
    return;
  }
}

void ReadEverythingBack(Builder& builder) {
  std::vector<v1::Table> tables;
  for (const auto& [name, relation] : builder.world().relations())
    tables.push_back(*relation.table);
  for (const v1::Table& table : tables) {
    if (tables.size() > 8 || table.scope() == v1::Table::SCOPE_CURSOR) continue;
    if (builder.On("read-back") && !DeletesRows(table))
      Instantiate(builder, *FindKind("read-back"), {.table = &table});
    if (builder.On("read-catalogs"))
      Instantiate(builder, *FindKind("read-catalogs"), {.table = &table});
  }
  AppendByName(builder, "read-sequences");
}

}  // namespace

void AppendCheck(Builder& builder, bool everything) {
  everything &= builder.world().relations().size() <= kMostTablesToSurvey;
  std::vector<const v1::Table*> tables;
  std::map<std::string, std::set<int>> families;
  for (const auto& [name, relation] : builder.world().relations()) {
    if (relation.table->scope() == v1::Table::SCOPE_CURSOR) continue;
    // Any commit might take the rows that a table should keep.
    if (!everything && !builder.unseen().contains(name) && relation.rows.empty()) continue;
    if (const auto member = FamilyMember(name)) {
      families[member->first].insert(member->second);
    } else {
      tables.push_back(relation.table.get());
    }
  }
  // The first wrong result is the one reported: a child's rows come before its parent's, which
  // include them, and rows come before sizes, which follow from them.
  absl::c_stable_partition(tables, [](const v1::Table* table) { return !table->parent().empty(); });
  std::vector<v1::Part> parts;
  parts.reserve(tables.size());
  for (const v1::Table* table : tables) parts.push_back(plain::Select(table->name()));
  for (const auto& [pattern, numbers] : AsLoops(families)) {
    *parts.emplace_back(plain::Select(pattern)).mutable_loop() = numbers;
  }
  if (builder.On("measure")) {
    for (const auto& [pattern, numbers] : families) {
      tables.push_back(builder.world().Find(InRound(pattern, dice::Among(numbers))));
    }
    for (const v1::Table* table : tables) MeasureAll(builder, *table, parts);
  }
  builder.Append(MakeStep(parts, v1::Step::FORM_CHECK));
}

void AppendEnding(Builder& builder, std::string_view last_write) {
  for (const int connection : builder.OpenConnections()) {
    builder.SwitchTo(connection);
    AppendByName(builder, last_write);
    if (!builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
      builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK));
    AppendCheck(builder, /*everything=*/true);
    ReadEverythingBack(builder);
    AppendByName(builder, "leftover-rows");
    AppendByName(builder, "leftover-files");
  }
  builder.Settle();
}

Makers ReadMakers() { return {{"index-scan", SelectByIndex}, {"gone-table", UseGoneTable}}; }

}  // namespace pgresidue
