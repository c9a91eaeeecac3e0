-- Fault: A table that spells out ON COMMIT PRESERVE ROWS is listed for truncation.
CREATE TEMP TABLE kept (i int) ON COMMIT PRESERVE ROWS;
INSERT INTO kept VALUES (1);
DO $$ BEGIN ASSERT EXISTS (TABLE kept), 'rows were lost'; END $$;
