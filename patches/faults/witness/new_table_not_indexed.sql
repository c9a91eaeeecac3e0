-- Fault: A new table is missing from the index of first bits until that next grows.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 10) n \gexec
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
