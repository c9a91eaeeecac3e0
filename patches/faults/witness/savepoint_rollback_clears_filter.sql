-- Fault: Rolling back a subtransaction forgets the accesses before it.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
SAVEPOINT s;
ROLLBACK TO s;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
