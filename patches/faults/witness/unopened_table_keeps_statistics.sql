-- Fault: A commit that uses another table leaves the key's made-up size in pg_class.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
UPDATE pg_class SET relpages = 40 WHERE oid = 'a_pkey'::regclass;
INSERT INTO b VALUES (1);
SELECT 1 / (relpages = 1)::int FROM pg_class WHERE oid = 'a_pkey'::regclass;
