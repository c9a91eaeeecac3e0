-- Fault: Accesses made in a subtransaction never reach the filter.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
SAVEPOINT s;
INSERT INTO a VALUES (1);
RELEASE s;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
