-- Fault: The commit truncates a table but not its indexes.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
INSERT INTO a VALUES (1);
