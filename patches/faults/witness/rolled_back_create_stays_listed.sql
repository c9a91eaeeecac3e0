-- Fault: A table whose creation was rolled back stays listed, and a later commit fails to open
-- it.
BEGIN;
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
ROLLBACK;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
