// What one session can do to another's temporary tables.

#include "verifier/generate/draft.h"

namespace pgresidue {
namespace {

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

bool HasRoom(const Draft& draft, int connections) {
  return draft.repertoire().local_tables && draft.Idle() &&
         std::ssize(draft.OpenConnections()) + connections <= draft.repertoire().max_connections;
}

v1::Table EmptiedTable(Draft& draft) {
  v1::Table table;
  table.set_name(draft.NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return table;
}

// A commit that fails after emptying a heap, and before rebuilding its index, leaves the index
// pointing past the heap's end. The next commit that uses any temporary table repairs it. A lock on
// the index, which COMMENT holds, stops the commit there without relying on timing.
void InterruptTruncation(Draft& draft) {
  if (!HasRoom(draft, 1) || !draft.model().IsOpen(draft.connection())) return;
  constexpr std::string_view kKind = "interrupted-truncation";
  v1::Table table = EmptiedTable(draft);
  table.set_key(true);
  const v1::Table other = EmptiedTable(draft);
  const int tag = draft.NewTags(table, 2);
  const int self = draft.connection();
  const int blocker = draft.NewConnection();
  const std::string index = table.name() + "_pkey";
  draft.AppendGroup({
      On(self, plain::CreateTable(table)),
      On(self, plain::CreateTable(other)),
      On(blocker, plain::Control(v1::Control::COMMAND_BEGIN)),
      On(blocker,
         MakePart(kKind, absl::Substitute(
                             "DO $$d$$BEGIN EXECUTE format('COMMENT ON INDEX %s IS NULL', "
                             "(SELECT oid::regclass FROM pg_class WHERE relname = '$0')); END$$d$$",
                             index))),
      On(self,
         MakePart(kKind,
                  absl::Substitute(
                      "INSERT INTO $0 SELECT $1 FROM set_config('lock_timeout', '20ms', true)",
                      table.name(), tag),
                  {effect::Need(v1::Need::CONDITION_NO_BLOCK), effect::Add(table.name(), tag),
                   effect::FailAtCommit("55P03")})),
      // isolationtester goes on past a blocked step, unless the same session is next.
      On(self, MakePart(kKind, "SELECT 1")),
      On(blocker, plain::Control(v1::Control::COMMAND_ROLLBACK)),
      Disconnect(blocker),
      On(self, plain::Insert(other.name(), tag + 1)),
      On(self, plain::Insert(table.name(), tag)),
      On(self, plain::Select(table.name())),
  });
}

// Another session drops a listed table through its permanent parent. Stock PostgreSQL then fails
// the owner's commits with XX000; succeeding is as good, and crashing is not.
void DropFromAnotherSession(Draft& draft) {
  if (!HasRoom(draft, 2)) return;
  constexpr std::string_view kKind = "foreign-drop";
  v1::Table parent;
  parent.set_name(draft.NewName("t"));
  parent.set_scope(v1::Table::SCOPE_PERMANENT);
  v1::Table child = EmptiedTable(draft);
  child.set_parent(parent.name());
  const v1::Table other = EmptiedTable(draft);
  const int owner = draft.NewConnection();
  const int dropper = draft.NewConnection();
  v1::Effect may_fail = effect::Fail("XX000");
  may_fail.mutable_fail()->set_optional(true);
  draft.AppendGroup({
      On(owner, plain::CreateTable(parent)),
      On(owner, plain::CreateTable(other)),
      On(owner, plain::CreateTable(child)),
      On(owner, plain::Control(v1::Control::COMMAND_BEGIN)),
      On(owner, plain::Insert(child.name(), draft.NewTags(child))),
      On(owner, plain::Control(dice::Percent(70) ? v1::Control::COMMAND_ROLLBACK
                                                 : v1::Control::COMMAND_COMMIT)),
      On(dropper, MakePart(kKind, plain::DropTable(parent.name()).sql())),
      Disconnect(dropper),
      On(owner,
         MakePart(kKind, plain::Insert(other.name(), draft.NewTags(other)).sql(), {may_fail})),
      Disconnect(owner),
  });
}

}  // namespace

std::vector<StepKind> InterferenceSteps() {
  return {
      // Only a superuser can name another session's index.
      {.name = "interrupted-truncation",
       .probe = "ALTER TABLE pgr_probe ADD PRIMARY KEY (id); SELECT FROM pg_authid",
       .weight = 6,
       .percent_on = 10,
       .append = InterruptTruncation},
      {.name = "foreign-drop",
       .probe = "CREATE TABLE pgr_parent (); CREATE TEMP TABLE pgr_child () INHERITS (pgr_parent)",
       .weight = 4,
       .percent_on = 4,
       .append = DropFromAnotherSession},
  };
}

}  // namespace pgresidue
