-- Fault: The commit resets only the B-tree indexes of a table.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE INDEX by_hash ON a USING hash (i);
INSERT INTO a SELECT generate_series(1, 20000);
DO $$ BEGIN ASSERT pg_relation_size('by_hash') < 200000, 'the index kept its entries'; END $$;
