CREATE TEMP TABLE t (a int);
INSERT INTO t SELECT i % 3 FROM generate_series(1, 100) i;
ANALYZE t;
ALTER TABLE t ALTER a TYPE text;
DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_stats WHERE schemaname = pg_my_temp_schema()::regnamespace::text); END $$;
