-- Fault: The empty referencing table is skipped, so the check of foreign keys rejects the other.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int REFERENCES a) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
