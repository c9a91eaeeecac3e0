-- Fault: Accesses made more than eight subtransactions deep are not recorded.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
SELECT 'SAVEPOINT s' FROM generate_series(1, 9) \gexec
INSERT INTO a VALUES (1);
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
