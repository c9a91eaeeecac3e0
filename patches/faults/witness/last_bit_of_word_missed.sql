-- Fault: The search for set bits misses the last bit of each 64-bit word.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 900) n \gexec
SELECT format('INSERT INTO t%s VALUES (1)', n),
       format('DO $$ BEGIN ASSERT NOT EXISTS (TABLE t%s), ''rows outlived the commit''; END $$', n)
  FROM generate_series(1, 900) n \gexec
