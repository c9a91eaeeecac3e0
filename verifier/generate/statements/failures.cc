// Statements that write a row and then fail.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// In `sql`, $0 is the table and $1 the tag.
void FailAfterWriting(Builder& builder, std::string_view kind, std::string_view sql,
                      std::string_view sqlstate, v1::Need::Condition condition) {
  const auto table = builder.PickTarget();
  if (!table) return;
  const int tag = builder.NewTags(*table);
  builder.Append(MakePart(kind, absl::Substitute(sql, table->name(), tag),
                          {effect::Need(condition, table->name()), effect::Add(table->name(), tag),
                           effect::Fail(sqlstate)}));
}

void DivideByZero(Builder& builder) {
  FailAfterWriting(builder, "failing-statement",
                   "INSERT INTO $0 SELECT $1 / g FROM generate_series(1, 0, -1) g", "22012",
                   v1::Need::CONDITION_EXISTS);
}

void ViolateKey(Builder& builder) {
  FailAfterWriting(builder, "unique-violation", "INSERT INTO $0 VALUES ($1), ($1)", "23505",
                   v1::Need::CONDITION_KEY);
}

// The session cancels itself, so that no timing is involved and psql can repeat it.
void Cancel(Builder& builder) {
  FailAfterWriting(builder, "cancel",
                   "INSERT INTO $0 VALUES ($1) "
                   "RETURNING pg_cancel_backend(pg_backend_pid()), pg_sleep(60)",
                   "57014", v1::Need::CONDITION_EXISTS);
}

void IgnoreTheFailure(Builder& builder) {
  builder.Append(
      MakePart("statement-after-error", "SELECT 1", {effect::Need(v1::Need::CONDITION_ABORTED)}));
}

}  // namespace

std::vector<StepKind> FailureSteps() {
  return {
      {.name = "failing-statement", .weight = 4, .append = DivideByZero},
      {.name = "unique-violation", .weight = 4, .percent_on = 20, .append = ViolateKey},
      {.name = "cancel",
       .probe = "SELECT pg_cancel_backend(0) LIMIT 0",
       .weight = 3,
       .percent_on = 12,
       .append = Cancel},
      {.name = "statement-after-error", .weight = 20, .percent_on = 50, .append = IgnoreTheFailure},
  };
}

}  // namespace pgresidue
