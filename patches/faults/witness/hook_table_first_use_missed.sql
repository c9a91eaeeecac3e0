-- Fault: A table that joins the list during another statement's parse analysis is skipped by that
-- transaction's commit.
CREATE EXTENSION IF NOT EXISTS pgtt;
LOAD 'pgtt';
SELECT 'CREATE /*GLOBAL*/ TEMPORARY TABLE witness_first_use (i int) ON COMMIT DELETE ROWS'
  WHERE to_regclass('pgtt_schema.witness_first_use') IS NULL \gexec
\connect
LOAD 'pgtt';
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
INSERT INTO witness_first_use VALUES (1);
SELECT count(*) AS remaining FROM witness_first_use \gset
SELECT set_config('witness.remaining', :'remaining', false);
DO $$ BEGIN ASSERT current_setting('witness.remaining') = '0', 'rows outlived the commit'; END $$;
