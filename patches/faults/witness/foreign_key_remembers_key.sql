-- Fault: The key was there in the last transaction, and is accepted although its row is gone.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int REFERENCES a) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO a VALUES (7);
INSERT INTO b VALUES (7);
COMMIT;
DO $$
BEGIN
  INSERT INTO b VALUES (7);
  RAISE 'the key was accepted';
EXCEPTION WHEN foreign_key_violation THEN
END $$;
