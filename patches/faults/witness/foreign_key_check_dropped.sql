-- Fault: The commit accepts a PRESERVE ROWS table that references a DELETE ROWS table.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
\set ON_ERROR_STOP off
CREATE TEMP TABLE kept (i int REFERENCES a);
\set ON_ERROR_STOP on
DO $$ BEGIN ASSERT to_regclass('kept') IS NULL, 'the foreign key was accepted'; END $$;
