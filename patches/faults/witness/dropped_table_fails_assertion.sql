-- Fault: The commit wrongly asserts that the filter matches no dropped table.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE c (i int) ON COMMIT DELETE ROWS;
DROP TABLE c;
