-- Fault: The row that is there already gets NULL.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (1);
ALTER TABLE a ADD j int DEFAULT 5;
DO $$ BEGIN ASSERT EXISTS (SELECT FROM a WHERE j = 5), 'the default is lost'; END $$;
COMMIT;
