-- Fault: Tables opened while COMMIT runs a WITH HOLD cursor to its end are not recorded.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE FUNCTION pg_temp.put() RETURNS int LANGUAGE plpgsql
  AS $$ BEGIN INSERT INTO a VALUES (1); RETURN 1; END $$;
BEGIN;
TABLE b;
DECLARE held CURSOR WITH HOLD FOR SELECT pg_temp.put();
COMMIT;
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
