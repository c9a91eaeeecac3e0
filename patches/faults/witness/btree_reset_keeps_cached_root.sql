-- Fault: The next insertion reads the index's old root, which is past its end.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1), (2), (3);
INSERT INTO a VALUES (1), (2), (3);
INSERT INTO a VALUES (1), (2), (3);
