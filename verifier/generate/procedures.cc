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

// The only way to check between two commits of one procedure.
v1::Part AssertEmpty(const std::string& table) {
  v1::Effect effect;
  effect.set_assert_empty(table);
  return MakePart("select",
                  absl::Substitute("IF EXISTS (SELECT FROM $0) THEN RAISE '$0 is not empty' "
                                   "USING ERRCODE = '$1'; END IF",
                                   table, kNotEmptySqlstate),
                  {effect});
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

}  // namespace

Makers ProcedureMakers() { return {{"do-block", Block}, {"procedure-commit", CommitInBlock}}; }

}  // namespace pgresidue
