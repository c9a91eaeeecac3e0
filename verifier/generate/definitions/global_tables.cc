// Global temporary tables: their definition, and a session's first use of one, which is when an
// implementation may set up its storage and list it. After that every other step kind applies.

#include "verifier/generate/definitions/global_tables.h"

#include "verifier/generate/definitions/indexes.h"

namespace pgresidue {
namespace {

// Always the same shape, so that a bug has one fingerprint even in a group, which does not shrink.
v1::Table PlainGlobalTable(Draft& draft) {
  v1::Table table;
  table.set_name(draft.NewName("t"));
  table.set_scope(v1::Table::SCOPE_GLOBAL);
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return table;
}

// A plain statement, at any point: in a savepoint, in a transaction that will roll back, again
// after DISCARD.
void UseFirst(Draft& draft) {
  const auto& definitions = draft.model().globals().relations();
  if (definitions.empty()) return;
  const v1::Table table = *dice::Among(definitions).second.table;
  if (draft.world().Exists(table.name())) return;
  switch (dice::Between(0, 5)) {
    case 0:
      draft.Append(plain::Select(table.name()));
      break;
    case 1:
      draft.Append(plain::DeleteAll(table.name()));
      break;
    default:
      draft.Append(plain::Insert(table.name(), draft.NewTags(table)));
  }
}

// The first uses below get a table of their own and are checked at once, so that a bug in one
// always shows in the same way and has one fingerprint.
std::optional<v1::Table> DefineOwnTable(Draft& draft) {
  if (draft.model().globals().relations().empty() || !draft.Idle()) return std::nullopt;
  // Sessions that are already open are the business of UseAfterLateDefinition.
  if (draft.OpenConnections() != std::vector<int>{draft.connection()}) return std::nullopt;
  v1::Table table = PlainGlobalTable(draft);
  if (!draft.Append(plain::CreateTable(table))) return std::nullopt;
  return table;
}

void CheckInAndAfterTransaction(Draft& draft, const v1::Table& table, const v1::Part& write) {
  if (!draft.Append(plain::Control(v1::Control::COMMAND_BEGIN))) return;
  draft.Append(write);
  draft.Append(plain::Select(table.name()));
  draft.Append(plain::Control(v1::Control::COMMAND_COMMIT));
  draft.Append(plain::Select(table.name()));
}

void UseFirstByAnyWrite(Draft& draft) {
  // From all that the server has, not only those that are on, so that each comes up as often.
  std::vector<const StepKind*> kinds;
  for (const StepKind& each : AllStepKinds()) {
    if (each.write != nullptr && !plain::IsPlain(each.name) &&
        draft.repertoire().kinds.contains(each.name)) {
      kinds.push_back(&each);
    }
  }
  if (kinds.empty()) return;
  const StepKind* kind = dice::Among(kinds);
  const std::optional<v1::Table> table = DefineOwnTable(draft);
  if (!table) return;
  if (const auto write = kind->write(draft, *table))
    CheckInAndAfterTransaction(draft, *table, *write);
}

// COPY bypasses the parser and the executor, where an extension would notice a first use.
void UseFirstByCopy(Draft& draft) {
  const std::optional<v1::Table> table = DefineOwnTable(draft);
  if (!table) return;
  draft.Append(CopyIn(table->name(), draft.NewTags(*table), 1));
  if (dice::Percent(50) && draft.Append(MakeStep({}, v1::Step::FORM_DISCONNECT))) {
    draft.SwitchTo(draft.NewConnection());
  }
  draft.Append(CopyOut(table->name()));
  draft.Append(plain::Select(table->name()));
}

void UseAfterLateDefinition(Draft& draft) {
  const int user = draft.connection();
  if (draft.model().globals().relations().empty() || !draft.Idle() ||
      draft.OpenConnections() != std::vector<int>{user} || draft.repertoire().max_connections < 2) {
    return;
  }
  const v1::Table table = PlainGlobalTable(draft);
  v1::Part define = plain::CreateTable(table);
  define.set_kind("late-definition");
  std::vector<v1::Step> steps = {MakeStep({MakePart("late-definition", "SELECT 1")}),
                                 MakeStep({define}), MakeStep({}, v1::Step::FORM_DISCONNECT),
                                 MakeStep({plain::Insert(table.name(), draft.NewTags(table))}),
                                 MakeStep({plain::Select(table.name())})};
  for (v1::Step& step : steps) step.set_connection(user);
  steps[1].set_connection(draft.NewConnection());
  steps[2].set_connection(steps[1].connection());
  draft.AppendGroup(std::move(steps));
}

// The rollback brings back the session's first copy of the table, after a second was set up.
void UseAfterUndoneDiscard(Draft& draft) {
  const std::optional<v1::Table> table = DefineOwnTable(draft);
  if (!table) return;
  v1::Part discard = plain::Control(v1::Control::COMMAND_DISCARD);
  discard.set_kind("undone-discard");
  std::vector<v1::Step> steps;
  for (const v1::Part& part :
       {plain::Select(table->name()), plain::Control(v1::Control::COMMAND_BEGIN), discard,
        plain::Select(table->name()), plain::Control(v1::Control::COMMAND_ROLLBACK),
        plain::Select(table->name())}) {
    steps.emplace_back(MakeStep({part})).set_connection(draft.connection());
  }
  draft.AppendGroup(std::move(steps));
}

}  // namespace

std::optional<v1::Table> DefineGlobalTable(Draft& draft) {
  v1::Table table = draft.NewTable();
  table.set_scope(v1::Table::SCOPE_GLOBAL);
  if (table.on_commit() == v1::Table::ON_COMMIT_DROP) table.clear_on_commit();
  if (!draft.Append(plain::CreateTable(table))) return std::nullopt;
  if (draft.On("create-index") && dice::Percent(40)) AppendIndex(draft, table);
  return table;
}

std::vector<StepKind> GlobalTableSteps() {
  return {
      {.name = "global-table"},
      {.name = "first-use", .weight = 40, .percent_on = 100, .append = UseFirst, .arranges = true},
      {.name = "first-use-by-any-write",
       .weight = 4,
       .percent_on = 16,
       .append = UseFirstByAnyWrite,
       .arranges = true},
      {.name = "first-use-by-copy",
       .weight = 4,
       .percent_on = 6,
       .append = UseFirstByCopy,
       .arranges = true},
      {.name = "undone-discard", .weight = 4, .percent_on = 4, .append = UseAfterUndoneDiscard},
      {.name = "late-definition", .weight = 4, .percent_on = 4, .append = UseAfterLateDefinition},
  };
}

}  // namespace pgresidue
