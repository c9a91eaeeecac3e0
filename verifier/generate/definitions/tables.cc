// Creating and dropping tables.

#include <algorithm>
#include <ranges>

#include "verifier/generate/builder.h"
#include "verifier/generate/definitions/shapes.h"

namespace pgresidue {
namespace {

void Create(Builder& builder) {
  if (builder.space().local_tables)
    builder.Append(plain::CreateTable(Shaped(builder, builder.NewTable())));
}

// The session may cross a gate's threshold between the write and its commit.
void CreateAfterWrite(Builder& builder) {
  builder.AppendWriteInBlock();
  Create(builder);
}

void CreatePermanent(Builder& builder) {
  v1::Table table = builder.NewTable();
  table.set_scope(v1::Table::SCOPE_PERMANENT);
  table.clear_on_commit();
  builder.Append(plain::CreateTable(table));
}

// Spelled out, PRESERVE ROWS reaches the server as an action of its own.
void CreateExplicitlyPreserved(Builder& builder) {
  if (!builder.space().local_tables) return;
  v1::Table table = builder.NewTable();
  table.clear_on_commit();
  v1::Part part = plain::CreateTable(table);
  part.set_kind("explicit-preserve-rows");
  part.mutable_sql()->append(" ON COMMIT PRESERVE ROWS");
  builder.Append(part);
}

// LIKE copies the indexes but not the ON COMMIT action.
void CreateLike(Builder& builder) {
  const auto source =
      builder.Pick([](const v1::Table& each) { return IsOrdinary(each) && !HasCounter(each); });
  if (!source) return;
  v1::Table table = builder.NewTable();
  table.set_key(false);
  table.set_toast(false);
  builder.Append(MakePart("create-like",
                          absl::Substitute("CREATE TEMP TABLE $0 (LIKE $1 INCLUDING ALL)$2",
                                           table.name(), source->name(), OnCommitClause(table)),
                          {effect::Exists(source->name()), effect::Create(table)}));
}

// The query of a table that is created from one, which gives the row `tag`.
std::string FirstRow(const v1::Table& table, int tag) {
  return absl::Substitute("SELECT $0 AS id, $1::$2 AS note", tag,
                          table.toast() && dice::Percent(50) ? kLargeValue : "NULL",
                          NoteType(table));
}

v1::Table NewTableOfQuery(Builder& builder) {
  v1::Table table = Shaped(builder, builder.NewTable(), /*own_columns=*/false);
  table.set_key(false);
  return table;
}

void CreateAs(Builder& builder) {
  if (!builder.space().local_tables) return;
  const v1::Table table = NewTableOfQuery(builder);
  const int tag = builder.NewTags(table);
  v1::Part part = MakePart("create-table-as",
                           absl::Substitute("CREATE TEMP TABLE $0$1 AS $2", table.name(),
                                            OnCommitClause(table), FirstRow(table, tag)),
                           {effect::Create(table)});
  if (dice::Percent(15)) {
    part.mutable_sql()->append(" WITH NO DATA");
  } else {
    *part.add_effects() = effect::Add(table.name(), tag);
    if (dice::Percent(15)) part.mutable_sql()->insert(0, "EXPLAIN ANALYZE ");
  }
  builder.Append(part);
}

void CreateAsExecute(Builder& builder) {
  if (!builder.space().local_tables) return;
  const v1::Table table = NewTableOfQuery(builder);
  const int tag = builder.NewTags(table);
  builder.Append(
      MakePart("create-table-execute",
               absl::Substitute("PREPARE $0_q AS $2; CREATE TEMP TABLE $0$1 AS EXECUTE $0_q",
                                table.name(), OnCommitClause(table), FirstRow(table, tag)),
               {effect::Create(table), effect::Add(table.name(), tag)}));
}

// It has no ON COMMIT clause, and PL/pgSQL reads it otherwise.
void SelectInto(Builder& builder) {
  if (!builder.space().local_tables) return;
  v1::Table table = builder.NewTable();
  table.set_key(false);
  table.clear_on_commit();
  const int tag = builder.NewTags(table);
  const std::string query = FirstRow(table, tag);
  builder.Append(
      MakePart("select-into",
               absl::StrCat(query, " INTO ",
                            dice::OneOf({"TEMP ", "TEMPORARY ", "LOCAL TEMP ", "LOCAL TEMPORARY "}),
                            table.name()),
               {effect::Need(v1::Need::CONDITION_NO_BLOCK), effect::Create(table),
                effect::Add(table.name(), tag)}));
}

// Each reaches the temporary namespace by another path.
void CreateSpelledOtherwise(Builder& builder) {
  if (!builder.space().local_tables) return;
  v1::Part part = plain::CreateTable(builder.NewTable());
  part.set_kind("other-spelling");
  part.mutable_sql()->replace(
      0, std::string_view("CREATE TEMP TABLE ").size(),
      dice::OneOf({"CREATE TEMPORARY TABLE IF NOT EXISTS ", "CREATE LOCAL TEMP TABLE ",
                   "CREATE LOCAL TEMPORARY TABLE pg_temp.", "CREATE TABLE pg_temp."}));
  builder.Append(part);
}

void Drop(Builder& builder) {
  const auto table = builder.Pick([](const v1::Table& each) {
    return !IsGlobal(each) && each.scope() != v1::Table::SCOPE_CURSOR;
  });
  if (table) builder.Append(plain::DropTable(table->name()));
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

}  // namespace

std::vector<StepKind> TableSteps() {
  return {
      {.name = "create-table", .weight = 5, .percent_on = 100, .append = Create},
      {.name = "create-after-write",
       .weight = 1,
       .percent_on = 100,
       .append = CreateAfterWrite,
       .arranges = true},
      {.name = "drop-table", .weight = 4, .percent_on = 50, .append = Drop},
      {.name = "preserve-rows", .percent_on = 60},
      {.name = "explicit-preserve-rows", .weight = 4, .append = CreateExplicitlyPreserved},
      {.name = "on-commit-drop", .percent_on = 40},
      {.name = "primary-key",
       .probe = "ALTER TABLE pgr_probe ADD PRIMARY KEY (id);"
                "SELECT pg_relation_size('pgr_probe_pkey')",
       .percent_on = 50},
      {.name = "toast", .percent_on = 35},
      {.name = "permanent-table",
       .probe = "CREATE TABLE pgr_permanent (id int)",
       .weight = 3,
       .percent_on = 25,
       .append = CreatePermanent},
      {.name = "create-like", .weight = 2, .percent_on = 15, .append = CreateLike},
      {.name = "create-table-as",
       .probe = "CREATE TEMP TABLE pgr_copy AS SELECT 1",
       .weight = 4,
       .append = CreateAs},
      {.name = "create-table-execute",
       .probe = "CREATE TEMP TABLE pgr_copy AS SELECT 1",
       .weight = 3,
       .percent_on = 10,
       .append = CreateAsExecute},
      {.name = "select-into",
       .probe = "CREATE TEMP TABLE pgr_copy AS SELECT 1",
       .weight = 3,
       .percent_on = 10,
       .append = SelectInto},
      {.name = "other-spelling", .weight = 3, .percent_on = 12, .append = CreateSpelledOtherwise},
      {.name = "gone-table", .weight = 3, .percent_on = 60, .append = UseGoneTable},
  };
}

}  // namespace pgresidue
