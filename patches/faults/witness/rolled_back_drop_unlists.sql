-- Fault: A table whose DROP was rolled back is never truncated again.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
DROP TABLE a;
ROLLBACK;
INSERT INTO a VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
