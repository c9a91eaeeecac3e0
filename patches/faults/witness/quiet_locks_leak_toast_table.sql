-- Fault: The TOAST table stays open to the end of the commit, which then cannot drop it with its
-- parent.
BEGIN;
CREATE TEMP TABLE parent (t text) ON COMMIT DROP;
CREATE TEMP TABLE child () INHERITS (parent) ON COMMIT DELETE ROWS;
INSERT INTO child VALUES ('a');
COMMIT;
