-- Fault: Changing the size or hashes in mid-transaction replaces the filter with an empty one.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
SET on_commit_filter_size = '2kB';
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
