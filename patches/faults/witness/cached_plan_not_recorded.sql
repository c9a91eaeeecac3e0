-- Fault: Only opens that take a lock are recorded, which misses the execution of a cached plan.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
PREPARE put AS INSERT INTO a VALUES (1);
EXECUTE put;
EXECUTE put;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
