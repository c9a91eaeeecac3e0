-- Fault: A rollback empties the filter, so its dead rows stay until their table is next used.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
ROLLBACK;
TABLE b;
DO $$ BEGIN ASSERT (pg_stat_file(pg_relation_filepath('a'))).size = 0, 'dead rows were not freed'; END $$;
