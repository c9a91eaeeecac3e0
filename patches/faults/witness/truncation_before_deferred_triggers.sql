-- Fault: Tables are also truncated before deferred triggers and holdable cursors have run.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int);
CREATE FUNCTION pg_temp.at_commit() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN ASSERT EXISTS (TABLE a), 'rows were lost'; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON b INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION pg_temp.at_commit();
BEGIN;
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (1);
COMMIT;
