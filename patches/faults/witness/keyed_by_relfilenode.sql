-- Fault: A table is recorded by its file number, which is no longer its OID after a rewrite or
-- TRUNCATE.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
VACUUM FULL a;
INSERT INTO a VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
