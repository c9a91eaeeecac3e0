-- Fault: Accesses made below the threshold are lost when the same transaction crosses it.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
