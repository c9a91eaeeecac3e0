BEGIN;
SAVEPOINT s;
CREATE TEMP TABLE t (a int);
ROLLBACK TO s;
COMMIT;
DO $$ BEGIN ASSERT pg_my_temp_schema() = 0; END $$;
