-- Fault: Foreign keys are followed to the referenced tables instead of the referencing ones.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int REFERENCES a) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
