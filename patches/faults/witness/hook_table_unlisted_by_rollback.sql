-- Fault: A table that joined the list during parse analysis is unlisted by the next rollback,
-- even after its creation has committed.
CREATE EXTENSION IF NOT EXISTS pgtt;
LOAD 'pgtt';
SELECT 'CREATE /*GLOBAL*/ TEMPORARY TABLE witness_rollback (i int) ON COMMIT DELETE ROWS'
  WHERE to_regclass('pgtt_schema.witness_rollback') IS NULL \gexec
\connect
LOAD 'pgtt';
SELECT * FROM witness_rollback;
BEGIN;
SELECT 1;
ROLLBACK;
INSERT INTO witness_rollback VALUES (1);
SELECT count(*) AS remaining FROM witness_rollback \gset
SELECT set_config('witness.remaining', :'remaining', false);
DO $$ BEGIN ASSERT current_setting('witness.remaining') = '0', 'rows outlived the commit'; END $$;
