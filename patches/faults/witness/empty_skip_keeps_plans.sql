-- Fault: The plan that was made for empty tables, a nested loop, outlives the commit and meets full
-- ones.
CREATE TEMP TABLE a (i int PRIMARY KEY, j int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int PRIMARY KEY, j int) ON COMMIT DELETE ROWS;
ANALYZE a, b;
PREPARE matches AS SELECT count(*) FROM a, b WHERE a.j = b.j;
EXECUTE matches;
BEGIN;
INSERT INTO a SELECT n, n FROM generate_series(1, 5000) n;
INSERT INTO b TABLE a;
DO $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) EXECUTE matches' INTO plan;
  ASSERT plan::text NOT LIKE '%Nested Loop%', 'the plan is stale';
END $$;
COMMIT;
