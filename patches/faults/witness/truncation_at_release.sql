-- Fault: Committing a subtransaction truncates the tables too.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
SAVEPOINT s;
RELEASE s;
DO $$ BEGIN ASSERT EXISTS (TABLE a), 'rows were lost'; END $$;
COMMIT;
