-- Fault: Tables opened by COPY are not recorded.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
COPY a FROM STDIN;
1
\.
DO $$ BEGIN ASSERT NOT EXISTS (TABLE a), 'rows outlived the commit'; END $$;
