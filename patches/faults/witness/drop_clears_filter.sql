-- Fault: Dropping a listed table empties the filter.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE c (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
DROP TABLE c;
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
