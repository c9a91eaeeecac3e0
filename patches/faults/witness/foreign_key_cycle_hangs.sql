-- Fault: The search for referencing tables never ends on a cycle of foreign keys.
-- Ends the session if the commit hangs.
SET transaction_timeout = '5s';
BEGIN;
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int PRIMARY KEY REFERENCES a) ON COMMIT DELETE ROWS;
ALTER TABLE a ADD FOREIGN KEY (i) REFERENCES b;
COMMIT;
TABLE a;
