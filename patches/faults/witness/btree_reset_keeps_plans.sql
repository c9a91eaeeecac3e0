-- Fault: The commit that empties the key must have the statement analysed again, which is when
-- 'now' is read.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
BEGIN;
PREPARE fresh AS INSERT INTO a VALUES (1) RETURNING 1 / ('now'::timestamptz = now())::int;
EXECUTE fresh;
COMMIT;
EXECUTE fresh;
