// Statements that write to a table without naming it.

#include "verifier/generate/builder.h"
#include "verifier/generate/statements/triggers.h"

namespace pgresidue {
namespace {

using Write = std::optional<v1::Part>;

// Writes through a helper. In `setup`, $0 is the helper's name and $1 the table; in `use`, $0 is
// the helper's name and $1 the tag.
Write Through(Builder& builder, const v1::Table& table, std::string_view kind,
              std::string_view setup, std::string_view use) {
  const auto helper = builder.HelperFor(kind, table, [&](const std::string& name) {
    return MakePart(kind, absl::Substitute(setup, name, table.name()),
                    {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Exists(table.name()),
                     effect::Define(name, {table.name()})});
  });
  if (!helper) return std::nullopt;
  const int tag = builder.NewTags(table);
  return MakePart(kind, absl::Substitute(use, *helper, tag),
                  {effect::Exists(*helper), effect::Add(table.name(), tag)});
}

constexpr std::string_view kInsertIntoHelper = "INSERT INTO $0 VALUES ($1)";
constexpr std::string_view kCallHelper = "SELECT pg_temp.$0($1)";

Write View(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "view", "CREATE TEMP VIEW $0 AS SELECT id FROM $1",
                 kInsertIntoHelper);
}

Write Rule(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "rule",
                 "CREATE TEMP VIEW $0 AS SELECT 0 AS id; "
                 "CREATE RULE r AS ON INSERT TO $0 DO INSTEAD INSERT INTO $1 VALUES (NEW.id)",
                 kInsertIntoHelper);
}

Write InsteadOfTrigger(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "instead-of-trigger",
                 "CREATE TEMP VIEW $0 AS SELECT 0 AS id; "
                 "CREATE FUNCTION pg_temp.$0_f() RETURNS trigger LANGUAGE plpgsql "
                 "AS $$f$$BEGIN INSERT INTO $1 VALUES (NEW.id); RETURN NEW; END$$f$$; "
                 "CREATE TRIGGER g INSTEAD OF INSERT ON $0 FOR EACH ROW "
                 "EXECUTE PROCEDURE pg_temp.$0_f()",
                 kInsertIntoHelper);
}

Write Prepared(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "prepared-statement", "PREPARE $0 AS INSERT INTO $1 VALUES ($$1)",
                 "EXECUTE $0($1)");
}

Write SqlFunction(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "sql-function",
                 "CREATE FUNCTION pg_temp.$0(int) RETURNS void LANGUAGE sql "
                 "AS 'INSERT INTO $1 VALUES ($$1)'",
                 kCallHelper);
}

Write PlpgsqlFunction(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "plpgsql-function",
                 "CREATE FUNCTION pg_temp.$0(int) RETURNS void LANGUAGE plpgsql "
                 "AS $$f$$BEGIN INSERT INTO $1 VALUES ($$1); END$$f$$",
                 kCallHelper);
}

Write SecurityDefiner(Builder& builder, const v1::Table& table) {
  return Through(builder, table, "security-definer",
                 "CREATE FUNCTION pg_temp.$0(int) RETURNS void LANGUAGE plpgsql SECURITY DEFINER "
                 "SET work_mem = '1MB' "
                 "AS $$f$$BEGIN EXECUTE 'INSERT INTO $1 VALUES ($$1)' USING $$1; END$$f$$",
                 kCallHelper);
}

// An extension may find its tables through the search path, which such a function restores.
Write FunctionWithSetting(Builder& builder, const v1::Table& table) {
  const std::string_view head = dice::OneOf(
      {"SET search_path FROM CURRENT AS $$f$$BEGIN", "SET synchronous_commit = off AS $$f$$BEGIN",
       "AS $$f$$BEGIN PERFORM set_config('search_path', current_setting('search_path'), true);"});
  return Through(builder, table, "function-setting",
                 absl::StrCat("CREATE FUNCTION pg_temp.$0(int) RETURNS void LANGUAGE plpgsql ",
                              head, " INSERT INTO $1 VALUES ($$1); END$$f$$"),
                 kCallHelper);
}

Write BeforeTrigger(Builder& builder, const v1::Table& table) {
  return WriteByTrigger(builder, table, "before-trigger", "BEFORE");
}

Write AfterTrigger(Builder& builder, const v1::Table& table) {
  return WriteByTrigger(builder, table, "after-trigger", "AFTER");
}

}  // namespace

std::vector<StepKind> IndirectWriteSteps() {
  return {
      {.name = "view", .weight = 6, .percent_on = 20, .write = View},
      {.name = "rule", .weight = 6, .percent_on = 20, .write = Rule},
      {.name = "instead-of-trigger", .weight = 5, .percent_on = 10, .write = InsteadOfTrigger},
      {.name = "prepared-statement", .weight = 9, .write = Prepared},
      {.name = "sql-function", .weight = 6, .percent_on = 20, .write = SqlFunction},
      {.name = "plpgsql-function", .weight = 7, .percent_on = 20, .write = PlpgsqlFunction},
      {.name = "security-definer", .weight = 5, .percent_on = 10, .write = SecurityDefiner},
      {.name = "function-setting", .weight = 5, .percent_on = 10, .write = FunctionWithSetting},
      {.name = "before-trigger",
       .probe = kTriggerProbe,
       .weight = 6,
       .percent_on = 15,
       .write = BeforeTrigger},
      {.name = "after-trigger",
       .probe = kTriggerProbe,
       .weight = 6,
       .percent_on = 20,
       .write = AfterTrigger},
  };
}

}  // namespace pgresidue
