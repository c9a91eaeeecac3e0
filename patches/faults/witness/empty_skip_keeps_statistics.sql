-- Fault: The table was only read, so the commit leaves its restored size in pg_class.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
BEGIN;
SELECT pg_restore_relation_stats('schemaname', pg_my_temp_schema()::regnamespace::text,
                                 'relname', 'a', 'relpages', 300, 'reltuples', 9000::real);
TABLE a;
COMMIT;
SELECT 1 / (relpages = 0 AND reltuples = 0)::int FROM pg_class WHERE oid = 'a'::regclass;
