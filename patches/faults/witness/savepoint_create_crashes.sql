-- Fault: Rolling back a table's creation to a savepoint, once the filter has been used, can
-- follow a null pointer.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE c (i int) ON COMMIT DELETE ROWS;
BEGIN;
SAVEPOINT s;
CREATE TEMP TABLE d (i int) ON COMMIT DELETE ROWS;
ROLLBACK TO s;
COMMIT;
