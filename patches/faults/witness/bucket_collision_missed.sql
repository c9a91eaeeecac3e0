-- Fault: Of the matching tables that share their first bit, only one is selected.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 500) n \gexec
BEGIN;
SELECT format('INSERT INTO t%s VALUES (1)', n) FROM generate_series(1, 500) n \gexec
COMMIT;
SELECT format('DO $$ BEGIN ASSERT NOT EXISTS (TABLE t%s), ''rows outlived the commit''; END $$', n)
  FROM generate_series(1, 500) n \gexec
