-- Fault: The free space map is not truncated, so it offers pages that are gone.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
INSERT INTO a SELECT generate_series(1, 1000);
SELECT 1 / (pg_relation_size('a', 'fsm') < 3 * current_setting('block_size')::int)::int;
