-- Fault: After a commit that failed while truncating, the empty heap passes for a table as new, so
-- the index that it broke is not rebuilt.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE FUNCTION pg_temp.fail(oid) RETURNS bool LANGUAGE plpgsql
  AS $$ BEGIN RAISE 'interrupted'; END $$;
CREATE OPERATOR CLASS pg_temp.fragile FOR TYPE int USING btree AS
  OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int);
CREATE INDEX ON a (i pg_temp.fragile);
-- The commit calls this support function after it has truncated the index.
BEGIN;
INSERT INTO a VALUES (1);
ANALYZE a;  -- With statistics to reset, the index is rebuilt, not emptied in place.
ALTER OPERATOR FAMILY pg_temp.fragile USING btree ADD FUNCTION 4 (int, int) pg_temp.fail(oid);
\set ON_ERROR_STOP off
COMMIT;
\set ON_ERROR_STOP on
TABLE b;
INSERT INTO a VALUES (1);
