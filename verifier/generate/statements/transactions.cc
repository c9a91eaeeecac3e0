// Transaction blocks and savepoints, as a client sends them.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

void Begin(Builder& builder) { builder.Append(plain::Control(v1::Control::COMMAND_BEGIN)); }
void Commit(Builder& builder) { builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)); }
void Rollback(Builder& builder) { builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK)); }

// A read-only transaction may still write to temporary tables.
void BeginReadOnly(Builder& builder) {
  v1::Control control;
  control.set_read_only(true);
  builder.Append(plain::Control(control));
}

void BeginIsolated(Builder& builder) {
  builder.Append(MakePart(
      "isolation-level",
      absl::StrCat("BEGIN ISOLATION LEVEL ", dice::OneOf({"REPEATABLE READ", "SERIALIZABLE"})),
      {effect::Control(v1::Control::COMMAND_BEGIN)}));
}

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

}  // namespace

std::vector<StepKind> TransactionSteps() {
  return {
      {.name = "begin", .weight = 45, .percent_on = 90, .append = Begin},
      {.name = "commit", .weight = 22, .percent_on = 100, .append = Commit},
      {.name = "rollback", .weight = 7, .percent_on = 60, .append = Rollback},
      {.name = "read-only", .weight = 15, .percent_on = 20, .append = BeginReadOnly},
      {.name = "isolation-level", .weight = 15, .percent_on = 15, .append = BeginIsolated},
      {.name = "chain", .probe = "ROLLBACK AND CHAIN", .weight = 12, .append = Chain},
      {.name = "savepoint", .weight = 22, .percent_on = 55, .append = Savepoint},
      {.name = "deep-savepoints", .weight = 12, .percent_on = 12, .append = NestDeeply},
      {.name = "release", .weight = 14, .percent_on = 70, .append = Release},
      {.name = "rollback-to", .weight = 20, .percent_on = 80, .append = RollbackTo},
  };
}

}  // namespace pgresidue
