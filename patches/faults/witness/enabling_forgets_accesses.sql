-- Fault: Accesses made while on_commit_filter was off are lost when the same transaction turns it
-- on.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
SET on_commit_filter = off;
BEGIN;
INSERT INTO a VALUES (1);
SET on_commit_filter = on;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
