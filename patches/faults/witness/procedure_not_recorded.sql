-- Fault: A transaction started by COMMIT inside a procedure records nothing.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
DO $$ BEGIN COMMIT; INSERT INTO a VALUES (1); END $$;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
