// What a dropped table must not leave in the catalogs or on disk, whether DROP, its ON COMMIT
// action, DISCARD or a rollback took it.

#include "verifier/generate/outside/leftovers.h"

namespace pgresidue {
namespace {

v1::Part Check(std::string_view kind, std::string_view query, std::string_view what) {
  return MakePart(
      kind,
      absl::Substitute(
          "DO $$d$$BEGIN IF EXISTS ($0) THEN RAISE '$1' USING ERRCODE = '$2'; END IF; END$$d$$",
          query, what, kLeftBehindSqlstate),
      {effect::Need(v1::Need::CONDITION_NO_BLOCK)});
}

bool HasLostTable(const Builder& builder) {
  return std::ranges::any_of(builder.session().created, [&](const std::string& name) {
    return !builder.world().Exists(name);
  });
}

// It names no table, so it holds for any that is gone. "gone-table" looks for the table itself.
void CheckCatalogs(Builder& builder) {
  if (!HasLostTable(builder) || builder.world().relations().size() > 100) return;
  builder.Append(Check(
      "leftover-rows",
      "WITH own AS (SELECT oid, relkind, reltoastrelid FROM pg_class WHERE "
      "pg_my_temp_schema()::regnamespace::text = "
      "replace(relnamespace::regnamespace::text, '_toast', '') AND relpersistence = 't') "
      "SELECT FROM own WHERE relkind = 't' AND oid NOT IN (SELECT reltoastrelid FROM own) "
      "OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = own.oid "
      "AND refclassid = classid AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = refobjid))",
      "a sequence, index or TOAST table"));
}

// The files of native global tables have like names, and no catalog row.
void CheckFiles(Builder& builder) {
  if (!HasLostTable(builder) || !builder.space().private_server || builder.dialect() != nullptr)
    return;
  builder.Append(Check(
      "leftover-files",
      "SELECT FROM pg_database d, pg_ls_dir('base/' || d.oid) file WHERE datname = "
      "current_database() "
      "AND starts_with(file, 't' || substr(pg_my_temp_schema()::regnamespace::text, 9) || '_') "
      "AND split_part(file, '_', 2) NOT IN (SELECT relfilenode::text FROM pg_class)",
      "a file"));
}

}  // namespace

v1::Part AwaitNothingLeft(std::string_view kind, std::string_view remains) {
  return MakePart(
      kind, absl::Substitute(
                "DO $$d$$DECLARE remains text; BEGIN FOR i IN 1..400 LOOP remains = CASE $0 END; "
                "IF remains IS NULL THEN RETURN; END IF; PERFORM pg_sleep(0.005); END LOOP; "
                "RAISE '%', remains USING ERRCODE = '$1'; END$$d$$",
                remains, kLeftBehindSqlstate));
}

std::vector<StepKind> LeftoverSteps() {
  return {
      {.name = "leftover-rows", .weight = 1, .percent_on = 50, .append = CheckCatalogs},
      {.name = "leftover-files",
       .probe = "SELECT pg_ls_dir('.') LIMIT 0; SELECT starts_with('', '') LIMIT 0",
       .weight = 1,
       .percent_on = 25,
       .append = CheckFiles},
  };
}

}  // namespace pgresidue
