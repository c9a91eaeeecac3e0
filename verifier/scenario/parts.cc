#include "verifier/scenario/parts.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "verifier/model/world.h"

namespace pgresidue {

v1::Range Span(int first, int count) {
  v1::Range range;
  range.set_first(first);
  range.set_count(count);
  return range;
}

namespace effect {

v1::Effect Create(const v1::Table& table) {
  v1::Effect effect;
  *effect.mutable_create_table() = table;
  return effect;
}

v1::Effect Define(std::string_view name, const std::vector<std::string>& depends_on) {
  v1::Effect effect;
  effect.mutable_create_object()->set_name(name);
  effect.mutable_create_object()->mutable_depends_on()->Add(depends_on.begin(), depends_on.end());
  return effect;
}

v1::Effect Drop(std::string_view name) {
  v1::Effect effect;
  effect.set_drop(name);
  return effect;
}

v1::Effect Exists(std::string_view name) { return Need(v1::Need::CONDITION_EXISTS, name); }

v1::Effect Need(v1::Need::Condition condition, std::string_view name, std::string_view other) {
  v1::Effect effect;
  effect.mutable_need()->set_condition(condition);
  effect.mutable_need()->set_name(name);
  effect.mutable_need()->set_other(other);
  return effect;
}

v1::Effect HasRow(std::string_view table, int tag) {
  v1::Effect effect = Need(v1::Need::CONDITION_ROW, table);
  effect.mutable_need()->set_tag(tag);
  return effect;
}

v1::Effect Add(std::string_view table, int tag, int count) {
  v1::Effect effect;
  effect.mutable_add()->set_table(table);
  *effect.mutable_add()->mutable_tags() = Span(tag, count);
  return effect;
}

v1::Effect AddAtCommit(std::string_view table, int tag) {
  v1::Effect effect = Add(table, tag);
  effect.mutable_add()->set_at_commit(true);
  return effect;
}

v1::Effect Remove(std::string_view table, int tag) {
  v1::Effect effect = RemoveAll(table);
  *effect.mutable_remove()->mutable_tags() = Span(tag);
  return effect;
}

v1::Effect RemoveAll(std::string_view table) {
  v1::Effect effect;
  effect.mutable_remove()->set_table(table);
  return effect;
}

v1::Effect Read(std::string_view table) {
  v1::Effect effect;
  effect.mutable_read()->set_table(table);
  effect.mutable_read()->set_descendants(true);
  return effect;
}

v1::Effect Link(std::string_view table, std::string_view other, bool foreign_key, bool remove) {
  v1::Effect effect;
  effect.mutable_link()->set_table(table);
  effect.mutable_link()->set_other(other);
  effect.mutable_link()->set_foreign_key(foreign_key);
  effect.mutable_link()->set_remove(remove);
  return effect;
}

v1::Effect Control(v1::Control::Command command, std::string_view savepoint) {
  v1::Effect effect;
  effect.mutable_control()->set_command(command);
  effect.mutable_control()->set_savepoint(savepoint);
  return effect;
}

v1::Effect Procedural(v1::Control::Command command, std::string_view savepoint) {
  v1::Effect effect = Control(command, savepoint);
  effect.mutable_control()->set_procedural(true);
  return effect;
}

v1::Effect Fail(std::string_view sqlstate) {
  v1::Effect effect;
  effect.mutable_fail()->set_sqlstate(sqlstate);
  return effect;
}

v1::Effect FailAtCommit(std::string_view sqlstate) {
  v1::Effect effect = Fail(sqlstate);
  effect.mutable_fail()->set_at_commit(true);
  return effect;
}

v1::Effect MayFail(std::string_view sqlstate) {
  v1::Effect effect = Fail(sqlstate);
  effect.mutable_fail()->set_optional(true);
  return effect;
}

v1::Effect MayWarn() {
  v1::Effect effect;
  effect.set_may_warn(true);
  return effect;
}

v1::Effect Forget(std::string_view table) {
  v1::Effect effect;
  effect.set_forget(table);
  return effect;
}

v1::Effect Arm() {
  v1::Effect effect;
  effect.set_arm(true);
  return effect;
}

}  // namespace effect

v1::Part MakePart(std::string_view kind, std::string sql,
                  std::initializer_list<v1::Effect> effects) {
  v1::Part part;
  part.set_kind(kind);
  part.set_sql(std::move(sql));
  part.mutable_effects()->Add(effects.begin(), effects.end());
  return part;
}

v1::Step MakeStep(const std::vector<v1::Part>& parts, v1::Step::Form form) {
  v1::Step step;
  step.set_form(form);
  step.mutable_parts()->Add(parts.begin(), parts.end());
  return step;
}

std::string OnCommitClause(const v1::Table& table) {
  std::vector<std::string> parameters;
  std::string tablespace;
  for (const v1::Shape& shape : table.shapes()) {
    if (shape.has_parameter()) parameters.push_back(shape.parameter());
    if (shape.has_tablespace()) tablespace = " TABLESPACE " + shape.tablespace();
  }
  // Implementations of global tables differ in their default.
  std::string_view action = IsGlobal(table) ? " ON COMMIT PRESERVE ROWS" : "";
  if (DeletesRows(table)) action = " ON COMMIT DELETE ROWS";
  if (table.on_commit() == v1::Table::ON_COMMIT_DROP) action = " ON COMMIT DROP";
  return absl::StrCat(parameters.empty() ? "" : " WITH (" + absl::StrJoin(parameters, ", ") + ")",
                      action, tablespace);
}

std::string_view NoteType(const v1::Table& table) { return table.toast() ? "text" : "varchar(20)"; }

std::string BoundsClause(const v1::Range& bounds) {
  return absl::Substitute("FOR VALUES FROM ($0) TO ($1)", bounds.first(),
                          bounds.first() + bounds.count());
}

v1::Part CopyIn(std::string_view table, int tag, int count) {
  v1::Part part = MakePart("copy", absl::Substitute("COPY $0 (id) FROM STDIN", table),
                           {effect::Add(table, tag, count)});
  for (int i = 0; i < count; ++i) absl::StrAppend(part.mutable_copy_data(), tag + i, "\n");
  return part;
}

v1::Part CopyOut(std::string_view table) {
  v1::Effect read = effect::Read(table);
  read.mutable_read()->set_descendants(false);
  return MakePart("copy-out", absl::Substitute("COPY $0 (id) TO STDOUT", table), {read});
}

v1::Part ArmFailure(std::string_view kind, std::string_view call, int ordinal) {
  return MakePart(kind,
                  absl::Substitute("SELECT FROM pg_ls_dir('$0$1/$2', true, false)", kFailurePath,
                                   call, ordinal),
                  {effect::Arm()});
}

bool ArmsFailure(const v1::Step& step) {
  return step.parts_size() == 1 && absl::StrContains(step.parts(0).sql(), kFailurePath);
}

v1::Step On(int connection, const v1::Part& part) {
  v1::Step step = MakeStep({part});
  step.set_connection(connection);
  return step;
}

v1::Step Disconnect(int connection) {
  v1::Step step = MakeStep({}, v1::Step::FORM_DISCONNECT);
  step.set_connection(connection);
  return step;
}

namespace plain {

v1::Part CreateTable(const v1::Table& table) {
  std::string sql = absl::StrCat("CREATE ", IsGlobal(table) ? "GLOBAL " : "",
                                 IsTemporary(table) ? "TEMP " : "", "TABLE ", table.name());
  if (!table.parent().empty() && table.has_bounds()) {
    absl::StrAppend(&sql, " PARTITION OF ", table.parent(), " ", BoundsClause(table.bounds()));
  } else if (!table.parent().empty()) {
    absl::StrAppend(&sql, table.key() ? " (PRIMARY KEY (id))" : " ()", " INHERITS (",
                    table.parent(), ")");
  } else if (IsTyped(table)) {
    sql = absl::Substitute(
        "CREATE TYPE pg_temp.$0_type AS (id int, note $1); $2 OF pg_temp.$0_type$3", table.name(),
        NoteType(table), sql, table.key() ? " (PRIMARY KEY (id))" : "");
  } else {
    absl::StrAppend(&sql, " (id int", table.key() ? " PRIMARY KEY" : "", ", note ",
                    NoteType(table));
    for (const std::string& other : table.references()) {
      absl::StrAppend(&sql, ", ", other, "_id int REFERENCES ", other, " ON DELETE SET NULL",
                      table.deferred_checks() ? " INITIALLY DEFERRED" : "");
    }
    for (const v1::Shape& shape : table.shapes()) {
      if (!shape.has_element()) continue;
      absl::StrAppend(&sql, ", ", absl::StrReplaceAll(shape.element(), {{"$0", table.name()}}));
    }
    absl::StrAppend(&sql, ")");
  }
  absl::StrAppend(&sql, table.partitioned() ? " PARTITION BY RANGE (id)" : "",
                  OnCommitClause(table));
  return MakePart("create-table", sql, {effect::Create(table)});
}

v1::Part DropTable(std::string_view table) {
  return MakePart("drop-table", absl::StrCat("DROP TABLE ", table, " CASCADE"),
                  {effect::Need(v1::Need::CONDITION_ALTERABLE, table), effect::Drop(table)});
}

v1::Part Insert(std::string_view table, int tag, int count) {
  return MakePart("insert",
                  count == 1 ? absl::Substitute("INSERT INTO $0 VALUES ($1)", table, tag)
                             : absl::Substitute("INSERT INTO $0 SELECT generate_series($1, $2)",
                                                table, tag, tag + count - 1),
                  {effect::Add(table, tag, count)});
}

v1::Part Delete(std::string_view table, int tag) {
  return MakePart("delete", absl::Substitute("DELETE FROM $0 WHERE id = $1", table, tag),
                  {effect::Remove(table, tag)});
}

v1::Part DeleteAll(std::string_view table) {
  return MakePart("delete", absl::StrCat("DELETE FROM ONLY ", table), {effect::RemoveAll(table)});
}

v1::Part Select(std::string_view table) {
  return MakePart("select", absl::StrCat("SELECT id FROM ", table), {effect::Read(table)});
}

v1::Part Control(const v1::Control& control) {
  const std::string_view chain = control.chain() ? " AND CHAIN" : "";
  v1::Effect effect;
  *effect.mutable_control() = control;
  switch (control.command()) {
    case v1::Control::COMMAND_COMMIT:
      return MakePart(control.chain() ? "chain" : "commit", absl::StrCat("COMMIT", chain),
                      {effect});
    case v1::Control::COMMAND_ROLLBACK:
      return MakePart(control.chain() ? "chain" : "rollback", absl::StrCat("ROLLBACK", chain),
                      {effect});
    case v1::Control::COMMAND_SAVEPOINT:
      return MakePart("savepoint", "SAVEPOINT " + control.savepoint(), {effect});
    case v1::Control::COMMAND_RELEASE:
      return MakePart("release", "RELEASE " + control.savepoint(), {effect});
    case v1::Control::COMMAND_ROLLBACK_TO:
      return MakePart("rollback-to", "ROLLBACK TO " + control.savepoint(), {effect});
    case v1::Control::COMMAND_DISCARD:
      return MakePart("discard-temp", "DISCARD TEMP", {effect});
    default:
      return control.read_only() ? MakePart("read-only", "BEGIN READ ONLY", {effect})
                                 : MakePart("begin", "BEGIN", {effect});
  }
}

v1::Part Control(v1::Control::Command command, std::string_view savepoint) {
  return Control(effect::Control(command, savepoint).control());
}

bool IsPlain(std::string_view kind) {
  static const auto* const kinds = new std::set<std::string_view>{
      "create-table", "drop-table", "insert",    "delete",  "select",     "begin",
      "commit",       "rollback",   "savepoint", "release", "rollback-to"};
  return kinds->contains(kind);
}

}  // namespace plain
}  // namespace pgresidue
