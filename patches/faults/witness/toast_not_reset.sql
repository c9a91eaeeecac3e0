-- Fault: The commit does not truncate TOAST tables.
CREATE TEMP TABLE a (t text) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
ALTER TABLE a ALTER t SET STORAGE EXTERNAL;
INSERT INTO a VALUES (repeat('x', 10000));
DO $$ BEGIN ASSERT pg_relation_size((SELECT reltoastrelid FROM pg_class WHERE oid = 'a'::regclass)) = 0, 'the TOAST table kept its rows'; END $$;
