-- Fault: A table created when the session already lists 256 is never matched.
SELECT format('CREATE TEMP TABLE t%s (i int) ON COMMIT DELETE ROWS', n)
  FROM generate_series(1, 256) n \gexec
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
