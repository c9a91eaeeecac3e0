// PL/pgSQL: blocks, exception handlers, and transactions that end inside a procedure.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// Puts `tail` after `head`, as one part.
void Extend(v1::Part& head, const v1::Part& tail) {
  absl::StrAppend(head.mutable_sql(), head.sql().empty() ? "" : "; ", tail.sql());
  head.mutable_effects()->MergeFrom(tail.effects());
}

v1::Part End(v1::Control::Command command) {
  return MakePart("procedure-commit",
                  command == v1::Control::COMMAND_COMMIT ? "COMMIT" : "ROLLBACK",
                  {effect::Procedural(command)});
}

// The only way to look between two commits of one procedure.
v1::Part AssertEmpty(const std::string& table) {
  v1::Effect effect;
  effect.set_assert_empty(table);
  return MakePart("select",
                  absl::Substitute("IF EXISTS (SELECT FROM $0) THEN RAISE '$0 is not empty' "
                                   "USING ERRCODE = '$1'; END IF",
                                   table, kNotEmptySqlstate),
                  {effect});
}

std::optional<v1::Table> PickEmptiedTable(const Builder& builder) {
  return builder.Pick([](const v1::Table& each) { return HoldsRows(each) && DeletesRows(each); });
}

// Each level is a subtransaction that inserts a row and then either completes or fails.
v1::Part ExceptionBlock(Builder& builder, int depth) {
  const std::string savepoint = absl::StrCat("level", depth);
  v1::Part block = MakePart("exception-block", "",
                            {effect::Procedural(v1::Control::COMMAND_SAVEPOINT, savepoint)});
  if (const auto table = builder.PickTarget()) {
    Extend(block, plain::Insert(table->name(), builder.NewTags(*table)));
  }
  if (depth > 1) Extend(block, ExceptionBlock(builder, depth - 1));
  if (block.sql().empty() || dice::Percent(45)) {
    Extend(block, MakePart("", "RAISE 'no'",
                           {effect::Procedural(v1::Control::COMMAND_ROLLBACK_TO, savepoint)}));
  }
  block.set_sql(absl::StrCat("BEGIN ", block.sql(), "; EXCEPTION WHEN raise_exception THEN END"));
  *block.add_effects() = effect::Procedural(v1::Control::COMMAND_RELEASE, savepoint);
  return block;
}

void AddWrites(Builder& builder, std::vector<v1::Part>& parts) {
  for (int count = dice::Between(1, 2); count > 0; --count) {
    if (builder.On("exception-block") && dice::Percent(35)) {
      parts.push_back(ExceptionBlock(builder, dice::OneOf({1, 1, 2, 4})));
    } else if (std::optional<v1::Part> write = builder.SomeWrite(/*alone=*/false)) {
      parts.push_back(*std::move(write));
    }
  }
}

void Block(Builder& builder) {
  std::vector<v1::Part> parts;
  AddWrites(builder, parts);
  builder.Append(MakeStep(parts, v1::Step::FORM_BLOCK));
}

void CommitInBlock(Builder& builder) {
  if (!builder.Idle()) return;
  std::vector<v1::Part> parts;
  for (int transactions = dice::Between(1, 3); transactions > 0; --transactions) {
    const size_t first = parts.size();
    AddWrites(builder, parts);
    if (parts.size() == first) return;
    const v1::Effect last = *parts.back().effects().rbegin();
    parts.push_back(
        End(dice::Percent(80) ? v1::Control::COMMAND_COMMIT : v1::Control::COMMAND_ROLLBACK));
    const v1::Table* written = builder.world().Find(last.add().table());
    if (written != nullptr && DeletesRows(*written) && dice::Percent(60)) {
      parts.push_back(AssertEmpty(written->name()));
    }
  }
  if (dice::Percent(50)) AddWrites(builder, parts);
  builder.Append(MakeStep(parts, v1::Step::FORM_BLOCK));
}

void Call(Builder& builder) {
  const auto table = PickEmptiedTable(builder);
  if (!table || !builder.Idle()) return;
  const v1::Part commit = End(v1::Control::COMMAND_COMMIT);
  const v1::Part check = AssertEmpty(table->name());
  const auto procedure = builder.HelperFor("call", *table, [&](const std::string& name) {
    return MakePart(
        "call",
        absl::Substitute("CREATE PROCEDURE pg_temp.$0(int) LANGUAGE plpgsql AS $$f$$BEGIN "
                         "INSERT INTO $1 VALUES ($$1); COMMIT; $2; COMMIT; "
                         "INSERT INTO $1 VALUES ($$1 + 1); END$$f$$",
                         name, table->name(), check.sql()),
        {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Define(name, {table->name()})});
  });
  if (!procedure) return;
  const int tag = builder.NewTags(*table, 2);
  builder.Append(
      MakePart("call", absl::Substitute("CALL pg_temp.$0($1)", *procedure, tag),
               {effect::Exists(*procedure), effect::Add(table->name(), tag), commit.effects(0),
                check.effects(0), commit.effects(0), effect::Add(table->name(), tag + 1)}));
}

// A commit turns the loop's cursor into a held one.
void CommitInCursorLoop(Builder& builder) {
  const auto table = builder.PickTarget();
  if (!table) return;
  const int tag = builder.NewTags(*table, 2);
  const v1::Effect commit = effect::Procedural(v1::Control::COMMAND_COMMIT);
  builder.Append(MakeStep(
      {MakePart(
          "commit-in-cursor-loop",
          absl::Substitute("DECLARE tag int; BEGIN FOR tag IN SELECT generate_series($1, $2) "
                           "LOOP INSERT INTO $0 VALUES (tag); COMMIT; END LOOP; END",
                           table->name(), tag, tag + 1),
          {effect::Add(table->name(), tag), commit, effect::Add(table->name(), tag + 1), commit})},
      v1::Step::FORM_BLOCK));
}

// For faults that need a session's transactions to number in the hundreds, such as a counter that
// wraps. Rows left by one commit are seen by the next transaction, before it writes.
void CommitManyTimes(Builder& builder) {
  const auto table = PickEmptiedTable(builder);
  if (!table || builder.world().relations().size() > 8) return;
  v1::Part part = AssertEmpty(table->name());
  part.set_kind("many-commits");
  Extend(part, plain::Insert(table->name(), builder.NewTags(*table)));
  Extend(part, End(v1::Control::COMMAND_COMMIT));
  *part.mutable_loop() = Span(1, dice::OneOf({10, 40, 140, 300}));
  builder.Append(MakeStep({part}, v1::Step::FORM_BLOCK));
}

constexpr std::string_view kProcedureProbe =
    "CREATE PROCEDURE pg_temp.pgr_p() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'";

}  // namespace

std::vector<StepKind> ProcedureSteps() {
  return {
      {.name = "do-block", .weight = 8, .percent_on = 35, .append = Block},
      {.name = "exception-block", .percent_on = 60},
      {.name = "procedure-commit", .probe = kProcedureProbe, .weight = 12, .append = CommitInBlock},
      {.name = "call", .probe = kProcedureProbe, .weight = 8, .percent_on = 15, .append = Call},
      {.name = "commit-in-cursor-loop",
       .probe = kProcedureProbe,
       .weight = 8,
       .percent_on = 16,
       .append = CommitInCursorLoop},
      {.name = "many-commits",
       .probe = kProcedureProbe,
       .weight = 6,
       .percent_on = 8,
       .append = CommitManyTimes},
  };
}

}  // namespace pgresidue
