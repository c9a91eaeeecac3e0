-- Fault: An OID whose low five bits are all set is recorded under another value than it is looked
-- up by.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 200) n \gexec
SELECT format('INSERT INTO t%s VALUES (1)', n),
       format('DO $$ BEGIN ASSERT NOT EXISTS (TABLE t%s), ''rows outlived the commit''; END $$', n)
  FROM generate_series(1, 200) n \gexec
