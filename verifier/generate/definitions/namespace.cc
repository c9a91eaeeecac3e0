// The temporary namespace: other objects in it, the names that pass it over, and what the server
// must refuse to mix with it. Each statement brings its own tables.

#include <array>

#include "base/text.h"
#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// In all of these, $0 is an unused name.

// A server may lack any of these, but must not break. The first few need a session without a
// temporary namespace, which each one's rollback gives back.
constexpr auto kUses = std::to_array<std::string_view>({
    "SET search_path = pg_temp; CREATE TABLE $0 (id int) ON COMMIT DELETE ROWS",
    "SET search_path = pg_temp; CREATE DOMAIN $0 AS int; SELECT 1::pg_temp.$0",
    "SET search_path = pg_temp; SELECT current_schema()",
    "DO $$f$$BEGIN CREATE TEMP TABLE $0 (); EXCEPTION WHEN no_data_found THEN END$$f$$",
    // It runs out of local buffers to pin.
    "SET temp_buffers = 100; CREATE TEMP TABLE $0 WITH (fillfactor = 10) AS SELECT repeat('x', "
    "900) FROM generate_series(1, 130); "
    "DO $$f$$DECLARE c refcursor; BEGIN FOR i IN 1..110 LOOP c = NULL; OPEN c NO SCROLL FOR SELECT "
    "FROM $0; MOVE FORWARD i FROM c; END LOOP; END$$f$$",
    // It reads ahead of pages that have left the buffers.
    "SET temp_buffers = 100; CREATE TEMP TABLE $0 WITH (fillfactor = 10) AS SELECT repeat('x', "
    "900) FROM generate_series(1, 130); CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT "
    "pg_prewarm('$0', 'prefetch'), pg_prewarm('$0')",
    "CREATE TEMP TABLE $0 AS SELECT 1; SET temp_buffers = 111",
    "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; CREATE TEMP TABLE $0 AS "
    "SELECT count(*) FROM pg_attribute WHERE attlen > 8",
    // Its buckets split.
    "CREATE TEMP TABLE $0 (id int); CREATE INDEX ON $0 USING hash (id) WITH (fillfactor = 10); "
    "INSERT INTO $0 SELECT generate_series(1, 3000)",
    "CREATE TEMP SEQUENCE $0; SET transaction_read_only = on; SELECT nextval('$0'), setval('$0', "
    "5), pg_sequence_last_value('$0'); SELECT pg_get_sequence_data('$0')",
    "CREATE SEQUENCE $0; SET transaction_read_only = on; SELECT setval('$0', 5)",
    "CREATE TEMP TABLE $0 (id int); CREATE VIEW $0_v AS SELECT (SELECT id FROM $0)",
    "CREATE FUNCTION pg_temp.$0() RETURNS int LANGUAGE sql AS 'SELECT 1'; SELECT to_regproc('$0'); "
    "DROP FUNCTION pg_temp.$0(); "
    "DROP FUNCTION IF EXISTS pg_temp.$0()",
    "CREATE TEMP TABLE $0 (id int); LOCK $0; EXPLAIN (VERBOSE) SELECT id FROM $0; SELECT "
    "pg_filenode_relation(0, pg_relation_filenode('$0')), pg_relation_filepath('$0'); DROP TABLE "
    "$0",
    "CREATE TEMP TABLE $0 (a int[]); CREATE INDEX $0_i ON $0 USING gin (a array_ops); INSERT INTO "
    "$0 VALUES ('{1}'); "
    "SELECT gin_clean_pending_list('$0_i'); REINDEX INDEX $0_i",
    "CREATE TEMP TABLE $0 (id int); CREATE TEMP TABLE $0_c (id int); ALTER TABLE $0_c INHERIT $0",
    "CREATE TEMP TABLE $0 (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TEMP TABLE $0_p "
    "PARTITION OF $0 DEFAULT; "
    "CREATE TEMP TABLE $0_c (id int REFERENCES $0); TRUNCATE $0_p CASCADE; TRUNCATE $0",
    "CREATE TEMP TABLE $0 AS SELECT 1; ALTER TABLE $0 SET TABLESPACE pgr_space; ALTER TABLE ALL IN "
    "TABLESPACE pgr_space SET TABLESPACE pg_default",
    // Each of these looks for a name along the search path.
    "CREATE TEMP TABLE $0 (a int, b int); SELECT to_tsvector('simple', 'a'), "
    "'simple'::regdictionary, 'a' COLLATE \"C\", to_regoper('||/'), "
    "convert_to('a', 'LATIN2'), pg_is_other_temp_schema(pg_my_temp_schema()), "
    "pg_is_other_temp_schema(11); "
    "SELECT pg_opclass_is_visible(oid), pg_opfamily_is_visible(opcfamily) FROM pg_opclass; "
    "SELECT pg_collation_is_visible(min(oid)) FROM pg_collation; SELECT "
    "pg_conversion_is_visible(min(oid)) FROM pg_conversion",
    "CREATE TEMP TABLE $0 (a int, b int); CREATE STATISTICS pg_temp.$0 ON a, b FROM $0; CREATE "
    "TEXT SEARCH DICTIONARY pg_temp.$0 (TEMPLATE = simple); "
    "CREATE TEXT SEARCH CONFIGURATION pg_temp.$0 (PARSER = default); CREATE STATISTICS $0_s ON a, "
    "b FROM $0; "
    "SELECT pg_statistics_obj_is_visible(oid) FROM pg_statistic_ext; SELECT "
    "pg_ts_dict_is_visible(oid) FROM pg_ts_dict; "
    "SELECT pg_ts_config_is_visible(oid) FROM pg_ts_config; SELECT pg_ts_parser_is_visible(oid) "
    "FROM pg_ts_parser; "
    "SELECT pg_ts_template_is_visible(oid) FROM pg_ts_template",
    "CREATE TEMP TABLE $0 (); DO $$f$$BEGIN EXECUTE 'CREATE EXTENSION tsm_system_rows SCHEMA ' || "
    "pg_my_temp_schema()::regnamespace; END$$f$$",
    "CREATE TEMP TABLE $0 (); REVOKE TEMP ON DATABASE postgres FROM PUBLIC; SET ROLE pg_monitor; "
    "SELECT has_schema_privilege(pg_my_temp_schema(), 'CREATE')",
    "REVOKE TEMP ON DATABASE postgres FROM PUBLIC; SET ROLE pg_monitor; CREATE TEMP TABLE $0 ()",
});

// These have the temporary table $0.
constexpr auto kRefused = std::to_array<std::string_view>({
    "CREATE TABLE $0_p (id int) ON COMMIT DROP",
    "CREATE TEMP TABLE pg_catalog.$0_p (id int)",
    "CREATE UNLOGGED TABLE pg_temp.$0_p (id int)",
    "CREATE TABLE $0_p () INHERITS ($0)",
    "CREATE TABLE $0_p (id int); ALTER TABLE $0_p INHERIT $0",
    "CREATE TABLE $0_p (id int REFERENCES $0)",
    "CREATE TABLE $0_p (id int PRIMARY KEY); ALTER TABLE $0 ADD FOREIGN KEY (id) REFERENCES $0_p",
    "CREATE TABLE $0_p (id int) PARTITION BY LIST (id); CREATE TEMP TABLE $0_q PARTITION OF $0_p "
    "FOR VALUES IN (1)",
    "CREATE TABLE $0_p (id int) PARTITION BY LIST (id); ALTER TABLE $0_p ATTACH PARTITION $0 FOR "
    "VALUES IN (1)",
    "CREATE TEMP TABLE $0_q (id int) PARTITION BY LIST (id); CREATE TABLE $0_p (id int); ALTER "
    "TABLE $0_q ATTACH PARTITION $0_p FOR VALUES IN (1)",
    "CREATE TEMP TABLE $0_q (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TEMP TABLE $0_m "
    "PARTITION OF $0_q DEFAULT PARTITION BY LIST (id); CREATE TEMP TABLE $0_p PARTITION OF $0_m "
    "DEFAULT; ALTER TABLE $0 ADD FOREIGN KEY (id) REFERENCES $0_q; TRUNCATE $0_p",
    "CREATE TABLE $0_p (id int); SET transaction_read_only = on; COPY $0_p FROM '/dev/null'",
    "ALTER TABLE $0 SET LOGGED",
    "ALTER TABLE $0 SET SCHEMA information_schema",
    "CREATE TEMP TABLE $0_q (id int GENERATED ALWAYS AS IDENTITY (LOGGED))",
    "CREATE MATERIALIZED VIEW $0_p AS SELECT id FROM $0",
    "CREATE PUBLICATION $0 FOR TABLE $0",
    "DO $$f$$BEGIN EXECUTE 'CREATE PUBLICATION $0 FOR TABLES IN SCHEMA ' || "
    "pg_my_temp_schema()::regnamespace; END$$f$$",
    "CREATE FUNCTION pg_temp.$0() RETURNS int LANGUAGE plpgsql AS $$f$$BEGIN CREATE TEMP TABLE "
    "$0_q (); RETURN 1; END$$f$$; "
    "CREATE MATERIALIZED VIEW $0_p AS SELECT pg_temp.$0()",
    "ALTER TEXT SEARCH PARSER $0 RENAME TO $0_p",
    "ALTER TEXT SEARCH TEMPLATE $0 RENAME TO $0_p",
    "ALTER STATISTICS $0 RENAME TO $0_p",
    "ALTER CONVERSION $0 RENAME TO $0_p",
});

// An extension may rearrange the search path, and take any CREATE for its own business.
bool IsPlainSession(const Builder& builder) {
  return builder.space().local_tables && builder.dialect() == nullptr;
}

// Runs `sql` in a subtransaction that is always rolled back. Versions differ in their errors, so
// any orderly refusal is right.
v1::Part Attempt(std::string_view kind, std::string_view sql, bool must_fail) {
  return MakePart(
      kind,
      absl::Substitute("DO $$d$$BEGIN EXECUTE $0; RAISE $1; EXCEPTION WHEN no_data_found OR "
                       "feature_not_supported OR data_exception OR "
                       "invalid_schema_name OR syntax_error_or_access_rule_violation OR "
                       "read_only_sql_transaction OR "
                       "undefined_file OR SQLSTATE '53000' THEN END$$d$$",
                       SqlLiteral(sql), must_fail ? "'it was allowed'" : "no_data_found"),
      {effect::Need(v1::Need::CONDITION_WRITABLE)});
}

// All of a list in a new session, if there is room; otherwise one, among the session's own work.
template <class List, class Make>
void TryList(Builder& builder, std::string_view kind, const List& list, Make make) {
  const int self = builder.connection();
  // A search's opening must have the whole list, so it waits until there is room.
  if (builder.Wants(kind) && !builder.HasRoom(2) && builder.space().max_connections > 2) return;
  if (!builder.HasRoom(2) || !builder.Draws(kind, 15)) {
    builder.Append(make(dice::Among(list)));
    return;
  }
  builder.SwitchTo(builder.NewConnection());
  for (const std::string_view sql : list) builder.Append(make(sql));
  builder.Append(MakeStep({}, v1::Step::FORM_DISCONNECT));
  builder.SwitchTo(self);
}

// Some lock what others would use.
void UseObject(Builder& builder) {
  if (!IsPlainSession(builder) || !builder.space().private_server) return;
  TryList(builder, "temporary-object", kUses, [&](std::string_view sql) {
    return Attempt("temporary-object", absl::Substitute(sql, builder.NewName("n")),
                   /*must_fail=*/false);
  });
}

// A table that keeps its rows is the only one in which VACUUM finds pages to free.
void VacuumDeadRows(Builder& builder) {
  if (!IsPlainSession(builder) || !builder.Idle()) return;
  const std::string name = builder.NewName("n");
  const char* const fill =
      "CREATE TEMP TABLE $0 (id int PRIMARY KEY); CREATE INDEX $0_i ON $0 USING gin ((ARRAY[id % "
      "2])); "
      "CREATE INDEX ON $0 USING spgist (point(id, id)); CREATE INDEX ON $0 USING gist (point(id, "
      "id)); INSERT INTO $0 SELECT generate_series(1, "
      "1500); DELETE FROM $0 WHERE id > 1";
  std::vector<v1::Step> steps;
  for (const std::string_view sql : {fill, "VACUUM $0", "SELECT txid_current()", "VACUUM $0",
                                     "INSERT INTO $0 SELECT generate_series(2, 1000)",
                                     "DROP INDEX CONCURRENTLY $0_i", "DROP TABLE $0"}) {
    steps.push_back(
        On(builder.connection(), MakePart("vacuum-dead-rows", absl::Substitute(sql, name),
                                          {effect::Need(v1::Need::CONDITION_NO_BLOCK)})));
  }
  builder.AppendGroup(std::move(steps));
}

// It fills temporary tables of the server's own.
void RefreshView(Builder& builder) {
  if (!IsPlainSession(builder)) return;
  builder.Append(
      MakePart("refresh-view",
               absl::Substitute(
                   "CREATE MATERIALIZED VIEW $0 AS SELECT 1 AS id; CREATE UNIQUE INDEX ON $0 (id); "
                   "REFRESH MATERIALIZED VIEW CONCURRENTLY $0; DROP MATERIALIZED VIEW $0",
                   builder.NewName("n")),
               {effect::Need(v1::Need::CONDITION_WRITABLE)}));
}

void TryRefused(Builder& builder) {
  if (!IsPlainSession(builder)) return;
  TryList(builder, "refused-statement", kRefused, [&](std::string_view sql) {
    const std::string both =
        absl::StrCat("CREATE TEMP TABLE $0 (id int PRIMARY KEY) ON COMMIT DELETE ROWS; ", sql);
    return Attempt("refused-statement", absl::Substitute(both, builder.NewName("n")),
                   /*must_fail=*/true);
  });
}

}  // namespace

std::vector<StepKind> NamespaceSteps() {
  return {
      {.name = "temporary-object",
       .probe = "CREATE INDEX ON pgr_probe USING gin ((ARRAY[id]))",
       .weight = 4,
       .percent_on = 8,
       .append = UseObject},
      {.name = "vacuum-dead-rows",
       .probe =
           "CREATE INDEX ON pgr_probe USING gin ((ARRAY[id])); CREATE INDEX ON pgr_probe "
           "USING spgist (point(id, id)); CREATE INDEX ON pgr_probe USING gist (point(id, id))",
       .weight = 2,
       .percent_on = 5,
       .append = VacuumDeadRows},
      {.name = "refresh-view",
       .probe = "CREATE MATERIALIZED VIEW pgr_view AS SELECT 1",
       .weight = 2,
       .percent_on = 6,
       .append = RefreshView},
      {.name = "refused-statement",
       .probe = "ALTER TABLE pgr_probe ADD PRIMARY KEY (id)",
       .weight = 5,
       .percent_on = 10,
       .append = TryRefused},
  };
}

}  // namespace pgresidue
