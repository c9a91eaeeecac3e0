-- Fault: The commit runs the index's support function with a superuser's rights.
CREATE FUNCTION pg_temp.as_owner(oid) RETURNS bool LANGUAGE sql
  AS $$ SELECT 1 / (current_user = 'pg_monitor')::int = 1 $$;
CREATE OPERATOR CLASS pg_temp.watched FOR TYPE int USING btree AS
  OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int), FUNCTION 4 pg_temp.as_owner(oid);
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
ALTER TABLE a OWNER TO pg_monitor;
CREATE INDEX ON a (i pg_temp.watched);
INSERT INTO a VALUES (1);
