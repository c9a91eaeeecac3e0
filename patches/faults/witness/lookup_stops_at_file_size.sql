-- Fault: A read past the end of a leaves a buffer that still holds a page of b. It survives the
-- truncation, and becomes a's first page.
SET temp_buffers = 100;
CREATE FUNCTION pg_temp.fragile(oid) RETURNS bool LANGUAGE sql
  AS $$ SELECT 1 / current_setting('test.divisor')::int = 1 $$;
CREATE OPERATOR CLASS pg_temp.fragile FOR TYPE int USING btree AS
  OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int), FUNCTION 4 pg_temp.fragile(oid);
SET test.divisor = 1;
CREATE TEMP TABLE a (i int, j int) ON COMMIT DELETE ROWS;
CREATE INDEX first ON a (j pg_temp.fragile);
CREATE INDEX second ON a (i);
CREATE TEMP TABLE b (i int, j int);
-- The commit empties the heap, and fails before it comes to the second index.
BEGIN;
INSERT INTO a SELECT generate_series(1, 500);
SET LOCAL test.divisor = 0;
\set ON_ERROR_STOP off
COMMIT;
\set ON_ERROR_STOP on
BEGIN;
INSERT INTO b SELECT generate_series(1, 50000);
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SAVEPOINT s;
DROP INDEX first;
\set ON_ERROR_STOP off
SELECT j FROM a WHERE i = 1;
\set ON_ERROR_STOP on
ROLLBACK TO s;
COMMIT;
SELECT 1 / (:'LAST_ERROR_SQLSTATE' = 'XX001')::int;
BEGIN;
COPY a (i) FROM PROGRAM 'seq 500';
SELECT 1 / (count(*) = 500)::int FROM a;
COMMIT;
