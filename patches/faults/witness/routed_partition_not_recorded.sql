-- Fault: A partition that receives rows through its parent is not recorded.
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE p (i int) PARTITION BY LIST (i);
CREATE TEMP TABLE a PARTITION OF p DEFAULT ON COMMIT DELETE ROWS;
INSERT INTO p VALUES (1);
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
