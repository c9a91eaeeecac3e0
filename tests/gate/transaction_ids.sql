-- A commit that has used a temporary table takes a transaction ID, even with nothing to truncate.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE kept (i int);
SELECT pg_current_xact_id() AS first \gset
TABLE a;
TABLE kept;
SELECT 1 / (pg_current_xact_id()::text::bigint - :first >= 3)::int;
