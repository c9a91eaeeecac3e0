-- Fault: The index keeps its old metapage, which names a root that is gone.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
INSERT INTO a VALUES (1);
