// Chained transactions, savepoints, and cursors that outlive their transaction.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

void Chain(Builder& builder) {
  v1::Control control;
  control.set_command(dice::Percent(80) ? v1::Control::COMMAND_COMMIT
                                        : v1::Control::COMMAND_ROLLBACK);
  control.set_chain(true);
  builder.Append(plain::Control(control));
}

// Names repeat, since a later savepoint hides an earlier one of the same name.
void Savepoint(Builder& builder) {
  builder.Append(plain::Control(v1::Control::COMMAND_SAVEPOINT, dice::OneOf({"a", "b", "c"})));
}

// Past 64, the depth at which PostgreSQL's own cache of subtransactions overflows.
void NestDeeply(Builder& builder) {
  if (builder.session().savepoints.size() > 20 || builder.world().relations().size() > 100) return;
  v1::Part part = plain::Control(v1::Control::COMMAND_SAVEPOINT, "deep");
  part.set_kind("deep-savepoints");
  *part.mutable_loop() = Span(1, dice::OneOf({3, 9, 20, 70, 70, 140, 300}));
  builder.Append(part);
}

void Unwind(Builder& builder, v1::Control::Command command) {
  const std::vector<Session::Savepoint>& stack = builder.session().savepoints;
  if (stack.empty()) return;
  builder.Append(
      plain::Control(command, (dice::Percent(70) ? stack.back() : dice::Among(stack)).name));
}

void Release(Builder& builder) { Unwind(builder, v1::Control::COMMAND_RELEASE); }
void RollbackTo(Builder& builder) { Unwind(builder, v1::Control::COMMAND_ROLLBACK_TO); }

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

}  // namespace

Makers TransactionMakers() {
  return {{"chain", Chain},     {"savepoint", Savepoint},    {"deep-savepoints", NestDeeply},
          {"release", Release}, {"rollback-to", RollbackTo}, {"hold-cursor", HoldCursor}};
}

}  // namespace pgresidue
