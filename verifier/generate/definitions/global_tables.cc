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
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return draft.dialect()->Global(table);
}

// A plain statement, at any point: in a savepoint, in a transaction that will roll back, again
// after DISCARD.
void UseFirst(Draft& draft) {
  const std::optional<v1::Table> picked = draft.PickDefinition();
  if (!picked || draft.world().Exists(picked->name())) return;
  const v1::Table& table = *picked;
  switch (table.partitioned() ? 0 : dice::Between(0, 5)) {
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
    // All forms of COPY reach the table by one path.
    if (each.write != nullptr && !plain::IsPlain(each.name) && !each.name.starts_with("copy-") &&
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

// The definition and a first write travel together, in each way that writes can.
void DefineInWrapper(Draft& draft) {
  std::vector<v1::Step::Form> forms = {v1::Step::FORM_QUERY, v1::Step::FORM_EXTENDED,
                                       v1::Step::FORM_BLOCK};
  std::ranges::rotate(forms, forms.begin() + dice::Between(0, 2));
  for (const v1::Step::Form form : forms) {
    if (draft.dialect() == nullptr || !draft.HasRoom(1)) return;
    const v1::Table table = PlainGlobalTable(draft);
    v1::Part define = plain::CreateTable(table);
    define.set_kind("wrapped-definition");
    const int connection = draft.NewConnection();
    v1::Step both = MakeStep({define, plain::Insert(table.name(), draft.NewTags(table))}, form);
    both.set_connection(connection);
    draft.AppendGroup({both, On(connection, plain::Select(table.name())), Disconnect(connection)});
  }
}

// Links the table to the global ones before it, in a way that is on and that the dialect allows.
void Relate(Draft& draft, v1::Table& table) {
  const auto& others = draft.model().globals().relations();
  if (others.empty() || dice::Percent(30)) return;
  const v1::Table& other = *dice::Among(others).second.table;
  if (other.partitioned() || other.has_bounds()) return;
  if (other.key() && draft.On("foreign-key") && draft.dialect()->Allows("foreign-keys")) {
    table.add_references(other.name());
    table.set_deferred_checks(draft.On("deferred-foreign-key") && dice::Percent(50));
  } else if (draft.On("inheritance") && draft.dialect()->Allows("inheritance")) {
    table.set_parent(other.name());
    table.set_toast(other.toast());
  }
}

void DefinePartitioned(Draft& draft, v1::Table parent) {
  parent.set_partitioned(true);
  parent.set_key(parent.key() && draft.On("partitioned-key"));
  if (!draft.Append(plain::CreateTable(parent))) return;
  for (int count = dice::Between(1, 3); count > 0; --count) {
    v1::Table leaf = draft.dialect()->Global(draft.NewTable());
    *leaf.mutable_bounds() = *draft.NewBounds(parent, /*partitioned=*/false);
    leaf.set_parent(parent.name());
    leaf.set_key(parent.key());
    leaf.set_toast(parent.toast());
    draft.Append(plain::CreateTable(leaf));
  }
}

// A column whose sequence each session may have its own copy of.
v1::Part WithCounter(const Draft& draft, const v1::Table& table) {
  const bool identity = dice::Percent(50);
  v1::Part part = plain::CreateTable(table);
  if (!table.parent().empty() || !draft.dialect()->Allows(identity ? "identity" : "serial"))
    return part;
  part.set_kind("global-sequence");
  part.mutable_sql()->insert(
      part.sql().rfind(')'),
      absl::StrCat(", ", table.name(),
                   identity ? "_n int GENERATED BY DEFAULT AS IDENTITY" : "_n serial"));
  return part;
}

}  // namespace

std::optional<v1::Table> DefineGlobalTable(Draft& draft) {
  v1::Table table = draft.dialect()->Global(draft.NewTable());
  if (draft.On("partition") && draft.dialect()->Allows("partitions") && dice::Percent(40)) {
    DefinePartitioned(draft, table);
    return std::nullopt;
  }
  Relate(draft, table);
  const bool counts =
      draft.On("global-sequence") && !draft.On("inheritance") &&
      !(draft.On("read-only") && draft.dialect()->Is("read-only-serial", "refused"));
  if (!draft.Append(counts ? WithCounter(draft, table) : plain::CreateTable(table)))
    return std::nullopt;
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
      {.name = "global-sequence"},
      {.name = "wrapped-definition", .weight = 6, .percent_on = 8, .append = DefineInWrapper},
      {.name = "undone-discard", .weight = 4, .percent_on = 4, .append = UseAfterUndoneDiscard},
      {.name = "late-definition", .weight = 4, .percent_on = 4, .append = UseAfterLateDefinition},
  };
}

}  // namespace pgresidue
