-- Fault: Tables stay indexed by their old bits after the size of the filter changes.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 10) n \gexec
SET on_commit_filter_size = 64;
SELECT format('INSERT INTO t%s VALUES (1)', n),
       format('DO $$ BEGIN ASSERT NOT EXISTS (TABLE t%s), ''rows outlived the commit''; END $$', n)
  FROM generate_series(1, 10) n \gexec
