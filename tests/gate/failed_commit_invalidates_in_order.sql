-- A commit that fails at one table has invalidated the plans of the newer ones, and no others.
CREATE FUNCTION pg_temp.fragile(oid) RETURNS bool LANGUAGE sql
  AS $$ SELECT 1 / current_setting('test.divisor')::int = 1 $$;
CREATE OPERATOR CLASS pg_temp.fragile FOR TYPE int USING btree AS
  OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int), FUNCTION 4 pg_temp.fragile(oid);
SET test.divisor = 1;
CREATE TEMP TABLE older (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE failing (i int) ON COMMIT DELETE ROWS;
CREATE INDEX ON failing (i pg_temp.fragile);
CREATE TEMP TABLE newer (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
PREPARE stale AS SELECT 1 / ('now'::timestamptz < now())::int, 'older'::regclass;
PREPARE fresh AS SELECT 1 / ('now'::timestamptz = now())::int, 'newer'::regclass;
BEGIN;
TABLE failing;
SET LOCAL test.divisor = 0;
\set ON_ERROR_STOP off
COMMIT;
\set ON_ERROR_STOP on
EXECUTE stale;
EXECUTE fresh;
