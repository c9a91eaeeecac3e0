// What one session can do to another's temporary tables, and see of them.

#include "verifier/generate/builder.h"
#include "verifier/generate/outside/leftovers.h"

namespace pgresidue {
namespace {

bool HasRoom(const Builder& builder, int connections) {
  return builder.space().local_tables && builder.HasRoom(connections);
}

v1::Table EmptiedTable(Builder& builder) {
  v1::Table table;
  table.set_name(builder.NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return table;
}

// A commit that fails after emptying a heap, and before rebuilding its index, leaves the index
// pointing past the heap's end. The next commit that uses any temporary table repairs it. A lock on
// the index, which COMMENT holds, stops the commit there without relying on timing.
void InterruptTruncation(Builder& builder) {
  if (!HasRoom(builder, 1) || !builder.model().IsOpen(builder.connection())) return;
  constexpr std::string_view kKind = "interrupted-truncation";
  v1::Table table = EmptiedTable(builder);
  table.set_key(true);
  const v1::Table other = EmptiedTable(builder);
  const int tag = builder.NewTags(table, 2);
  const int self = builder.connection();
  const int blocker = builder.NewConnection();
  const std::string index = table.name() + "_pkey";
  builder.AppendGroup({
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

// The same, by an error at an injection point that the write or its commit may pass.
void InjectError(Builder& builder) {
  if (!HasRoom(builder, 1)) return;
  constexpr std::string_view kKind = "injected-error";
  const std::string_view point = dice::OneOf(
      {"inplace-before-pin", "inplace-before-pin", "heap_update-before-pin",
       "nbtree-leave-leaf-split-incomplete", "check-exclusion-or-unique-constraint-no-conflict"});
  v1::Table table = EmptiedTable(builder);
  table.set_key(true);
  const v1::Table other = EmptiedTable(builder);
  const int tag = builder.NewTags(table, 501);
  const int self = builder.NewConnection();
  builder.AppendGroup({
      On(self, plain::CreateTable(table)),
      On(self, plain::CreateTable(other)),
      On(self,
         MakePart(kKind,
                  absl::Substitute(
                      "SELECT injection_points_set_local(), injection_points_attach('$0', 'error')",
                      point))),
      On(self,
         MakePart(kKind, plain::Insert(table.name(), tag, 500).sql() + " ON CONFLICT DO NOTHING",
                  {effect::MayFail("XX000")})),
      On(self, MakePart(kKind, absl::Substitute("SELECT injection_points_detach('$0')", point))),
      On(self, plain::Insert(other.name(), tag + 500)),
      On(self, plain::Insert(table.name(), tag)),
      On(self, plain::Select(table.name())),
      Disconnect(self),
  });
}

// Another session drops a listed table through its permanent parent. Stock PostgreSQL then fails
// the owner's commits with XX000; succeeding is as good, and crashing is not.
// The owner cannot even drop its tables then, so it is done on our own clusters only.
void DropFromAnotherSession(Builder& builder) {
  if (!builder.space().private_server || !HasRoom(builder, 2)) return;
  constexpr std::string_view kKind = "foreign-drop";
  v1::Table parent;
  parent.set_name(builder.NewName("t"));
  parent.set_scope(v1::Table::SCOPE_PERMANENT);
  v1::Table child = EmptiedTable(builder);
  child.set_parent(parent.name());
  const v1::Table other = EmptiedTable(builder);
  const int owner = builder.NewConnection();
  const int dropper = builder.NewConnection();
  builder.AppendGroup({
      On(owner, plain::CreateTable(parent)),
      On(owner, plain::CreateTable(other)),
      On(owner, plain::CreateTable(child)),
      On(owner, plain::Control(v1::Control::COMMAND_BEGIN)),
      On(owner, plain::Insert(child.name(), builder.NewTags(child))),
      On(owner, plain::Control(dice::Percent(70) ? v1::Control::COMMAND_ROLLBACK
                                                 : v1::Control::COMMAND_COMMIT)),
      On(dropper, MakePart(kKind, plain::DropTable(parent.name()).sql())),
      Disconnect(dropper),
      On(owner, MakePart(kKind, plain::Insert(other.name(), builder.NewTags(other)).sql(),
                         {effect::MayFail("XX000")})),
      Disconnect(owner),
  });
}

// A session notes its files and ends, or is terminated. The next one gives them 2 s to go.
void EndSession(Builder& builder) {
  if (!HasRoom(builder, 2)) return;
  v1::Table notes;
  notes.set_name(builder.NewName("t"));
  notes.set_scope(v1::Table::SCOPE_PERMANENT);
  notes.set_toast(true);
  v1::Table table = EmptiedTable(builder);
  table.set_key(true);
  if (dice::Percent(50)) table.clear_on_commit();
  if (builder.dialect() != nullptr) table = builder.dialect()->Global(table);
  const int first = builder.NewConnection();
  const int user = builder.NewConnection();
  const int next = builder.NewConnection();
  std::vector<v1::Step> steps = {On(first, plain::CreateTable(notes)), Disconnect(first)};
  steps.insert(steps.end() - (IsGlobal(table) ? 1 : 0),
               On(IsGlobal(table) ? first : user, plain::CreateTable(table)));
  steps.push_back(On(user, plain::Insert(table.name(), builder.NewTags(table))));
  steps.push_back(On(
      user,
      MakePart("insert",
               absl::Substitute("INSERT INTO $0 SELECT pg_backend_pid(), pg_relation_filepath(oid) "
                                "FROM pg_class WHERE oid = '$1'::regclass OR oid IN (SELECT "
                                "indexrelid FROM pg_index WHERE indrelid = '$1'::regclass)",
                                notes.name(), table.name()))));
  if (dice::Percent(50)) {
    steps.push_back(On(user, plain::Control(v1::Control::COMMAND_BEGIN)));
    steps.push_back(On(user, plain::Insert(table.name(), builder.NewTags(table))));
  }
  const bool terminates = builder.space().private_server && dice::Percent(50);
  if (terminates) {
    steps.push_back(
        On(next, MakePart("select", "SELECT pg_terminate_backend(min(id)) FROM " + notes.name())));
  } else {
    steps.push_back(Disconnect(user));
  }
  steps.push_back(
      On(next,
         AwaitNothingLeft(
             "session-end",
             absl::Substitute(
                 "WHEN EXISTS (SELECT FROM $0 WHERE (pg_stat_file(note, true)).size >= 0) THEN 'a "
                 "file' "
                 "WHEN EXISTS (SELECT FROM pg_class WHERE relname = '$1' AND oid > '$0'::regclass "
                 "AND relpersistence = 't' "
                 "AND relnamespace::regnamespace::text ~ '^pg_temp') THEN 'a catalog row'",
                 notes.name(), table.name()))));
  if (terminates) steps.push_back(Disconnect(user));
  steps.push_back(Disconnect(next));
  builder.AppendGroup(std::move(steps));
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
      {.name = "injected-error",
       .probe = "SELECT injection_points_set_local() LIMIT 0",
       .weight = 4,
       .percent_on = 10,
       .append = InjectError,
       .optional = true},
      {.name = "foreign-drop",
       .probe = "CREATE TABLE pgr_parent (); CREATE TEMP TABLE pgr_child () INHERITS (pgr_parent)",
       .weight = 4,
       .percent_on = 4,
       .append = DropFromAnotherSession},
      {.name = "session-end",
       .probe = "CREATE TABLE pgr_notes (); SELECT FROM pg_stat_file('PG_VERSION')",
       .weight = 4,
       .percent_on = 8,
       .append = EndSession},
  };
}

}  // namespace pgresidue
