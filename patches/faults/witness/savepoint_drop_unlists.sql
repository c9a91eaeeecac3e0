-- Fault: A table whose DROP was rolled back to a savepoint is not truncated by that transaction.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
SAVEPOINT s;
DROP TABLE a;
ROLLBACK TO s;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
