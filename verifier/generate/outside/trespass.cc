// A superuser's session tries to use another's temporary tables. Each try has tables of its own, so
// that a bug has one fingerprint.

#include <array>

#include "base/text.h"
#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// In each, %1$s is the other session's schema, and $0 its table.
constexpr auto kWrites = std::to_array<std::string_view>({
    "INSERT INTO %1$$s.$0 VALUES (1)",
    "INSERT INTO %1$$s.$0 SELECT 1 ON CONFLICT DO NOTHING",
});
// An empty table has nothing to show or change, so these are tried only on one with a row.
constexpr auto kOnRows = std::to_array<std::string_view>({
    "SELECT id FROM %1$$s.$0",
    "UPDATE %1$$s.$0 SET id = 1",
    "DELETE FROM %1$$s.$0",
    "SELECT FROM %1$$s.$0 WHERE ctid = '(0,1)'",
});
// The other session also has the GIN index $0_i.
constexpr auto kDefinitions = std::to_array<std::string_view>({
    "TRUNCATE %1$$s.$0",
    "ALTER TABLE %1$$s.$0 ADD n int",
    "CREATE INDEX ON %1$$s.$0 (id)",
    "REINDEX TABLE %1$$s.$0",
    "CLUSTER %1$$s.$0 USING $0_pkey",
    "SELECT gin_clean_pending_list('%1$$s.$0_i')",
    "CREATE TABLE %1$$s.$0_n ()",
    "CREATE TEMP TABLE %1$$s.$0_n ()",
    "CREATE TEMP TABLE $0_n () INHERITS (%1$$s.$0)",
    "CREATE TEMP TABLE $0_n (id int REFERENCES %1$$s.$0)",
    "CREATE TEMP TABLE $0_n (LIKE %1$$s.$0); ALTER TABLE $0_n INHERIT %1$$s.$0",
    "CREATE TEMP TABLE $0_n (LIKE %1$$s.$0) PARTITION BY LIST (id); ALTER TABLE $0_n ATTACH "
    "PARTITION %1$$s.$0 FOR VALUES IN (1)",
});

// The statement must be refused in good order.
v1::Part Attempt(std::string_view kind, const std::string& table, std::string_view sql) {
  return MakePart(
      kind,
      absl::Substitute("DO $$d$$BEGIN EXECUTE format($0, (SELECT relnamespace::regnamespace FROM "
                       "pg_class WHERE relname = '$1' "
                       "ORDER BY oid DESC LIMIT 1)); RAISE '$2 succeeded' USING ERRCODE = '$3'; "
                       "EXCEPTION WHEN feature_not_supported OR "
                       "syntax_error_or_access_rule_violation THEN END$$d$$",
                       SqlLiteral(absl::Substitute(sql, table)), table,
                       sql.substr(0, sql.find(' ')), kForeignAccessSqlstate));
}

v1::Table KeyedTable(Builder& builder) {
  v1::Table table;
  table.set_name(builder.NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  table.set_key(true);
  return table;
}

bool HasRoom(const Builder& builder) {
  return builder.space().local_tables && builder.dialect() == nullptr && builder.HasRoom(2);
}

void Access(Builder& builder, std::string_view sql, bool has_row) {
  v1::Table table = KeyedTable(builder);
  const int owner = builder.NewConnection();
  const int visitor = builder.NewConnection();
  if (has_row) table.clear_on_commit();
  table.clear_key();  // Reading an index is refused by another check.
  builder.AppendGroup({On(owner, plain::CreateTable(table)),
                       On(owner, plain::Insert(table.name(), builder.NewTags(table))),
                       On(visitor, Attempt("foreign-access", table.name(), sql)),
                       Disconnect(visitor), On(owner, plain::Select(table.name())),
                       Disconnect(owner)});
}

void AccessRows(Builder& builder) {
  if (!HasRoom(builder)) return;
  const bool rows_first = dice::Percent(50);
  for (const bool has_row : {rows_first, !rows_first})
    Access(builder, has_row ? dice::Among(kOnRows) : dice::Among(kWrites), has_row);
}

// Commands on the whole database pass over our tables.
void MaintainBeside(Builder& builder) {
  if (!HasRoom(builder) || !builder.space().private_server ||
      builder.world().relations().size() > 30)
    return;
  v1::Table table = KeyedTable(builder);
  table.clear_on_commit();
  table.set_toast(builder.On("toast"));
  const int owner = builder.NewConnection();
  const int visitor = builder.NewConnection();
  const auto visit = [&](std::string_view sql) {
    return On(visitor, MakePart("foreign-maintenance", absl::Substitute(sql, table.name())));
  };
  builder.AppendGroup(
      {On(owner, plain::CreateTable(table)),
       On(owner, plain::Insert(table.name(), builder.NewTags(table))),
       On(owner, MakePart("foreign-maintenance",
                          absl::Substitute("CLUSTER $0 USING $0_pkey", table.name()))),
       visit("VACUUM"), visit("CLUSTER"), visit("REINDEX DATABASE postgres"),
       visit("SELECT pg_relation_filepath(oid) || pg_relation_filepath(reltoastrelid) FROM "
             "pg_class WHERE relname = '$0'"),
       Disconnect(visitor), On(owner, plain::Select(table.name())), Disconnect(owner)});
}

void ChangeDefinition(Builder& builder) {
  if (!HasRoom(builder)) return;
  const v1::Table table = KeyedTable(builder);
  const int owner = builder.NewConnection();
  const int visitor = builder.NewConnection();
  // Shrinking can take parts from a group, but not steps.
  v1::Step attempts;
  attempts.set_connection(visitor);
  for (const std::string_view sql : kDefinitions)
    *attempts.add_parts() = Attempt("foreign-ddl", table.name(), sql);
  builder.AppendGroup(
      {On(owner, plain::CreateTable(table)),
       On(owner, MakePart("foreign-ddl",
                          absl::Substitute("CREATE INDEX $0_i ON $0 USING gin ((ARRAY[id]))",
                                           table.name()))),
       attempts, Disconnect(visitor),
       On(owner, plain::Insert(table.name(), builder.NewTags(table))),
       On(owner, plain::Select(table.name())), Disconnect(owner)});
}

// What another session does to a permanent parent passes over our child and its rows.
void UseParent(Builder& builder) {
  if (!HasRoom(builder)) return;
  v1::Table parent;
  parent.set_name(builder.NewName("t"));
  parent.set_scope(v1::Table::SCOPE_PERMANENT);
  v1::Table child;
  child.set_name(builder.NewName("t"));
  child.set_parent(parent.name());
  const int owner = builder.NewConnection();
  const int visitor = builder.NewConnection();
  builder.AppendGroup(
      {On(owner, plain::CreateTable(parent)), On(owner, plain::CreateTable(child)),
       On(owner, plain::Insert(child.name(), builder.NewTags(child))),
       On(visitor,
          MakePart("foreign-parent",
                   absl::Substitute("DELETE FROM $0; TRUNCATE $0; ANALYZE $0", parent.name()))),
       Disconnect(visitor), On(owner, plain::Select(child.name())), Disconnect(owner)});
}

}  // namespace

std::vector<StepKind> TrespassSteps() {
  return {
      {.name = "foreign-access",
       .probe = "ALTER TABLE pgr_probe ADD PRIMARY KEY (id); SELECT FROM pg_authid",
       .weight = 5,
       .percent_on = 4,
       .append = AccessRows},
      {.name = "foreign-ddl",
       .probe = "CREATE INDEX ON pgr_probe USING gin ((ARRAY[id])); SELECT FROM pg_authid",
       .weight = 4,
       .percent_on = 5,
       .append = ChangeDefinition},
      {.name = "foreign-maintenance",
       .probe =
           "ALTER TABLE pgr_probe ADD PRIMARY KEY (id); CLUSTER pgr_probe USING pgr_probe_pkey",
       .weight = 2,
       .percent_on = 5,
       .append = MaintainBeside},
      {.name = "foreign-parent",
       .probe = "CREATE TABLE pgr_parent (); CREATE TEMP TABLE pgr_child () INHERITS (pgr_parent)",
       .weight = 4,
       .percent_on = 5,
       .append = UseParent},
  };
}

}  // namespace pgresidue
