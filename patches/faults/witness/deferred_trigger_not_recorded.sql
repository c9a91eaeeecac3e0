-- Fault: Tables opened by deferred triggers during COMMIT are not recorded.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE FUNCTION pg_temp.at_commit() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN INSERT INTO a VALUES (1); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON b INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION pg_temp.at_commit();
INSERT INTO b VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
