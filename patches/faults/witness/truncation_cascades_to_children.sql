-- Fault: Truncating a parent also empties its PRESERVE ROWS partitions and children.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE kept () INHERITS (a);
INSERT INTO kept VALUES (1);
TABLE a;
DO $$ BEGIN ASSERT EXISTS (TABLE kept), 'rows were lost'; END $$;
