-- Fault: An ON COMMIT DROP table survives if a later subtransaction is rolled back.
BEGIN;
CREATE TEMP TABLE a (i int) ON COMMIT DROP;
SAVEPOINT s;
ROLLBACK TO s;
COMMIT;
DO $$ BEGIN ASSERT to_regclass('a') IS NULL, 'the table outlived the commit'; END $$;
