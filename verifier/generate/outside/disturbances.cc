// What befalls a session between a write and its commit: its caches are emptied, it is terminated,
// or the server stops.

#include "absl/strings/str_join.h"
#include "verifier/generate/builder.h"
#include "verifier/generate/outside/leftovers.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

// The first key of the advisory locks by which two sessions meet.
constexpr int kLockClass = 0x70677274;

std::string LockKeys(Builder& builder) {
  return absl::Substitute("$0, hashtext('$1')", kLockClass, builder.NewName("k"));
}

// Whether the session then has a write to commit, and another may connect. These disturb every
// session, so the server must be ours.
bool WriteBesideVisitor(Builder& builder) {
  if (!builder.space().private_server || builder.world().relations().size() > 30) return false;
  return builder.AppendWriteInBlock() && builder.session().state == Session::State::kBlock &&
         std::ssize(builder.OpenConnections()) < builder.space().max_connections;
}

void Commit(Builder& builder) {
  if (dice::Percent(85)) builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
}

// The session reads the messages when it next takes a lock.
void Invalidate(Builder& builder) {
  if (!WriteBesideVisitor(builder)) return;
  const int visitor = builder.NewConnection();
  // A schema invalidates the search path and all plans, and such a publication every relation. The
  // server may warn that its wal_level is too low for one.
  const std::string_view sql =
      dice::OneOf({"CREATE SCHEMA $0; DROP SCHEMA $0",
                   "CREATE PUBLICATION $0 FOR ALL TABLES; DROP PUBLICATION $0"});
  builder.AppendGroup(
      {On(visitor, MakePart("foreign-invalidation", absl::Substitute(sql, builder.NewName("n")),
                            {effect::MayWarn()})),
       Disconnect(visitor),
       On(builder.connection(), MakePart("foreign-invalidation", "SELECT FROM pg_am"))});
  Commit(builder);
}

// Each column costs four of the queue's 4,096 messages. A session that waits for a lock does not
// read them as they come, so it is sure to fall behind and reset all its caches.
void OverflowQueue(Builder& builder) {
  if (!WriteBesideVisitor(builder)) return;
  constexpr std::string_view kKind = "invalidation-overflow";
  const int visitor = builder.NewConnection();
  const std::string lock = absl::Substitute("SELECT pg_advisory_xact_lock($0)", LockKeys(builder));
  const std::string wide = absl::Substitute(
      "DO $$d$$BEGIN EXECUTE (SELECT 'CREATE TEMP TABLE $0 (' || string_agg('c' || n || ' int', ', "
      "') || ') ON COMMIT DROP' "
      "FROM generate_series(1, 1200) n); END$$d$$",
      builder.NewName("n"));
  builder.AppendGroup({On(visitor, plain::Control(v1::Control::COMMAND_BEGIN)),
                       On(visitor, MakePart(kKind, lock + "; " + wide)),
                       On(builder.connection(), MakePart(kKind, lock)),
                       On(visitor, plain::Control(v1::Control::COMMAND_COMMIT)),
                       Disconnect(visitor),
                       On(builder.connection(), MakePart(kKind, "SELECT FROM pg_am"))});
  Commit(builder);
}

// Left on, it makes the commit of even a few tables slow.
void DiscardCaches(Builder& builder) {
  if (!builder.AppendWriteInBlock() || builder.Idle() || builder.world().relations().size() > 30)
    return;
  builder.Append(
      MakePart("discard-caches",
               "SET LOCAL debug_discard_caches = 1; LOCK pg_am IN ACCESS SHARE MODE; SET "
               "LOCAL debug_discard_caches = 0"));
  Commit(builder);
}

void Terminate(Builder& builder) {
  if (!WriteBesideVisitor(builder)) return;
  constexpr std::string_view kKind = "termination";
  const int self = builder.connection();
  const int visitor = builder.NewConnection();
  const std::string keys = LockKeys(builder);
  // No other session has tables of these names, and an extension's copies of global ones might.
  std::vector<std::string> names;
  for (const auto& [name, relation] : builder.world().relations()) {
    if (IsLocal(*relation.table)) names.push_back(name);
  }
  const std::string terminate = absl::Substitute(
      "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND "
      "(classid::int, objid::int) = ($0)",
      keys);
  const std::string remains = absl::Substitute(
      "WHEN EXISTS (SELECT FROM pg_class WHERE relname = ANY ('{$0}')) THEN 'a catalog row'",
      absl::StrJoin(names, ","));
  if (builder.AppendGroup(
          {On(self, MakePart(kKind, absl::Substitute("SELECT pg_advisory_lock($0)", keys))),
           On(visitor, MakePart(kKind, terminate)), Disconnect(self),
           On(visitor, AwaitNothingLeft(kKind, remains))})) {
    builder.SwitchTo(visitor);
  }
}

// The next session finds the dead one's tables in its schema, and global tables without rows.
void CrashAndRestart(Builder& builder) {
  if (!builder.space().private_server || builder.world().relations().size() > 30 ||
      !builder.AppendWriteInBlock() ||
      builder.OpenConnections() != std::vector{builder.connection()}) {
    return;
  }
  v1::Step step = MakeStep({}, v1::Step::FORM_DISCONNECT);
  step.set_restart(true);
  if (Restarts(builder.scenario()) || !builder.Append(step)) return;
  builder.SwitchTo(builder.NewConnection());
  AppendByName(builder, "create-table");
}

}  // namespace

std::vector<StepKind> DisturbanceSteps() {
  return {
      {.name = "foreign-invalidation", .weight = 6, .percent_on = 8, .append = Invalidate},
      {.name = "invalidation-overflow", .weight = 4, .percent_on = 7, .append = OverflowQueue},
      {.name = "discard-caches",
       .probe = "SET LOCAL debug_discard_caches = 1; SET LOCAL debug_discard_caches = 0",
       .weight = 4,
       .percent_on = 7,
       .append = DiscardCaches,
       .sets = "debug_discard_caches",
       .refusal = "22023",
       .optional = true},
      {.name = "termination", .weight = 3, .percent_on = 6, .append = Terminate},
      {.name = "crash-restart", .weight = 3, .percent_on = 2, .append = CrashAndRestart},
  };
}

}  // namespace pgresidue
