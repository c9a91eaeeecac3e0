-- Fault: A table is skipped by the commit of the transaction that created it.
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE a ON COMMIT DELETE ROWS AS SELECT 1 AS i;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
