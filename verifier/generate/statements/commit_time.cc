// User code that runs during COMMIT, and commits that fail.

#include "verifier/generate/builder.h"
#include "verifier/generate/statements/triggers.h"

namespace pgresidue {
namespace {

std::optional<v1::Part> DeferredTrigger(Builder& builder, const v1::Table& table) {
  return WriteByTrigger(builder, table, "deferred-trigger", "DEFERRED");
}

// A cursor WITH HOLD runs its query when the transaction commits.
std::optional<v1::Part> WritingCursor(Builder& builder, const v1::Table& table) {
  const auto function = builder.HelperFor("writing-cursor", table, [&](const std::string& name) {
    return MakePart("writing-cursor",
                    absl::Substitute("CREATE FUNCTION pg_temp.$0(int) RETURNS int LANGUAGE sql "
                                     "AS 'INSERT INTO $1 VALUES ($$1); SELECT 1'",
                                     name, table.name()),
                    {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Exists(table.name()),
                     effect::Define(name, {table.name()})});
  });
  if (!function) return std::nullopt;
  const int tag = builder.NewTags(table);
  return MakePart(
      "writing-cursor",
      absl::Substitute("DECLARE $0 NO SCROLL CURSOR WITH HOLD FOR SELECT pg_temp.$1($2)",
                       builder.NewName("c"), *function, tag),
      {effect::Exists(*function), effect::AddAtCommit(table.name(), tag)});
}

// It reads the rows at commit, just before they are deleted, and returns them afterwards.
void HoldCursor(Builder& builder) {
  const auto is_cursor = [](const v1::Table& each) {
    return each.scope() == v1::Table::SCOPE_CURSOR;
  };
  if (const auto cursor = builder.Pick(is_cursor); cursor && builder.Idle()) {
    builder.Append(MakePart("hold-cursor", "FETCH ALL FROM " + cursor->name(),
                            {effect::Need(v1::Need::CONDITION_NO_BLOCK),
                             effect::Read(cursor->name()), effect::Drop(cursor->name())}));
    return;
  }
  const auto table = builder.PickTarget();
  if (!table || !builder.PickRow(*table)) return;
  v1::Table cursor;
  cursor.set_name(builder.NewName("c"));
  cursor.set_scope(v1::Table::SCOPE_CURSOR);
  cursor.set_rows_of(table->name());
  builder.Append(MakePart("hold-cursor",
                          absl::Substitute("DECLARE $0 CURSOR WITH HOLD FOR SELECT id FROM $1",
                                           cursor.name(), table->name()),
                          {effect::Create(cursor)}));
}

void FailInTrigger(Builder& builder, std::string_view kind, std::string body,
                   std::string_view sqlstate) {
  std::optional<Firing> firing =
      InsertFiring(builder, {.kind = kind, .timing = "DEFERRED", .body = std::move(body)});
  if (!firing) return;
  *firing->insert.add_effects() = effect::FailAtCommit(sqlstate);
  builder.Append(firing->insert);
}

void FailCommit(Builder& builder) {
  FailInTrigger(builder, "failing-commit", "RAISE 'no'", "P0001");
}

void CancelCommit(Builder& builder) {
  FailInTrigger(builder, "cancelled-commit",
                "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)", "57014");
}

void ViolateDeferredConstraint(Builder& builder) {
  const auto trap = builder.HelperFor("deferred-unique", v1::Table(), [](const std::string& name) {
    return MakePart(
        "deferred-unique",
        absl::Substitute("CREATE TEMP TABLE $0 (id int UNIQUE INITIALLY DEFERRED)", name),
        {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Define(name)});
  });
  if (!trap) return;
  builder.Append(MakePart("deferred-unique",
                          absl::Substitute("INSERT INTO $0 VALUES (1), (1)", *trap),
                          {effect::Exists(*trap), effect::FailAtCommit("23505")}));
}

// The ON COMMIT actions run before PostgreSQL refuses to prepare the transaction.
void PrepareTransaction(Builder& builder) {
  if (!builder.session().used_temporary) builder.AppendWriteInBlock();
  if (builder.session().state != Session::State::kBlock) return;
  builder.Append(MakePart(
      "prepare-transaction", absl::Substitute("PREPARE TRANSACTION '$0'", builder.NewName("x")),
      {effect::Need(v1::Need::CONDITION_TEMPORARY_USED), effect::FailAtCommit("0A000"),
       effect::Control(v1::Control::COMMAND_COMMIT)}));
}

}  // namespace

std::vector<StepKind> CommitTimeSteps() {
  return {
      {.name = "deferred-trigger", .probe = kTriggerProbe, .weight = 8, .write = DeferredTrigger},
      {.name = "writing-cursor",
       .weight = 8,
       .percent_on = 25,
       .write = WritingCursor,
       .stands_alone = true},
      {.name = "hold-cursor", .weight = 16, .percent_on = 20, .append = HoldCursor},
      {.name = "failing-commit",
       .probe = kTriggerProbe,
       .weight = 3,
       .percent_on = 15,
       .append = FailCommit},
      {.name = "cancelled-commit",
       .probe = "SELECT pg_cancel_backend(0) LIMIT 0",
       .weight = 3,
       .percent_on = 8,
       .append = CancelCommit},
      {.name = "deferred-unique",
       .probe = "ALTER TABLE pgr_probe ADD UNIQUE (id) INITIALLY DEFERRED",
       .weight = 3,
       .percent_on = 15,
       .append = ViolateDeferredConstraint},
      {.name = "prepare-transaction", .weight = 4, .percent_on = 15, .append = PrepareTransaction},
  };
}

}  // namespace pgresidue
