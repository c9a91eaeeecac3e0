-- Fault: The statement never opens the table, but depends on it, so the commit that rebuilds the
-- key must have it analysed again. That is when 'now' is read.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
PREPARE fresh AS SELECT 1 / ('now'::timestamptz = now())::int, 'a'::regclass;
INSERT INTO b VALUES (1);
EXECUTE fresh;
