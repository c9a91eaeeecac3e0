// Creating and dropping tables.

#include <algorithm>
#include <ranges>

#include "verifier/generate/draft.h"

namespace pgresidue {
namespace {

void Create(Draft& draft) {
  if (draft.repertoire().local_tables) draft.Append(plain::CreateTable(draft.NewTable()));
}

// The session may cross a gate's threshold between the write and its commit.
void CreateAfterWrite(Draft& draft) {
  draft.AppendWriteInBlock();
  Create(draft);
}

void CreatePermanent(Draft& draft) {
  v1::Table table = draft.NewTable();
  table.set_scope(v1::Table::SCOPE_PERMANENT);
  table.clear_on_commit();
  draft.Append(plain::CreateTable(table));
}

// Spelled out, PRESERVE ROWS reaches the server as an action of its own.
void CreateExplicitlyPreserved(Draft& draft) {
  if (!draft.repertoire().local_tables) return;
  v1::Table table = draft.NewTable();
  table.clear_on_commit();
  v1::Part part = plain::CreateTable(table);
  part.set_kind("explicit-preserve-rows");
  part.mutable_sql()->append(" ON COMMIT PRESERVE ROWS");
  draft.Append(part);
}

// LIKE copies the indexes but not the ON COMMIT action.
void CreateLike(Draft& draft) {
  const auto source = draft.Pick(IsOrdinary);
  if (!source) return;
  v1::Table table = draft.NewTable();
  table.set_key(false);
  table.set_toast(false);
  draft.Append(MakePart("create-like",
                        absl::Substitute("CREATE TEMP TABLE $0 (LIKE $1 INCLUDING ALL)$2",
                                         table.name(), source->name(), OnCommitClause(table)),
                        {effect::Exists(source->name()), effect::Create(table)}));
}

void CreateAs(Draft& draft) {
  if (!draft.repertoire().local_tables) return;
  v1::Table table = draft.NewTable();
  table.set_key(false);
  const int tag = draft.NewTags(table);
  v1::Part part =
      MakePart("create-table-as",
               absl::Substitute("CREATE TEMP TABLE $0$1 AS SELECT $2 AS id, NULL::$3 AS note",
                                table.name(), OnCommitClause(table), tag, NoteType(table)),
               {effect::Create(table)});
  if (dice::Percent(15)) {
    part.mutable_sql()->append(" WITH NO DATA");
  } else {
    *part.add_effects() = effect::Add(table.name(), tag);
    if (dice::Percent(15)) part.mutable_sql()->insert(0, "EXPLAIN ANALYZE ");
  }
  draft.Append(part);
}

void Drop(Draft& draft) {
  const auto table = draft.Pick([](const v1::Table& each) {
    return !IsGlobal(each) && each.scope() != v1::Table::SCOPE_CURSOR;
  });
  if (table) draft.Append(plain::DropTable(table->name()));
}

// A table that was dropped, at commit or otherwise, must really be gone. Each is tried once,
// but of a family, whose names sort before those of single tables, only a few.
void UseGoneTable(Draft& draft) {
  if (!draft.Idle()) return;
  for (const std::string& name :
       draft.session().created | std::views::reverse | std::views::take(30)) {
    const std::string sql = "SELECT id FROM " + name;
    const auto tries_it = [&](const v1::Step& step) {
      return step.parts_size() == 1 && step.parts(0).kind() == "gone-table" &&
             step.parts(0).sql() == sql;
    };
    if (draft.world().Exists(name) || std::ranges::any_of(draft.scenario().steps(), tries_it))
      continue;
    draft.Append(MakePart("gone-table", sql,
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
      {.name = "gone-table", .weight = 3, .percent_on = 60, .append = UseGoneTable},
  };
}

}  // namespace pgresidue
