-- Fault: The index is not rebuilt, so it keeps ranges of 128 pages, and has no new one to summarize.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE INDEX a_ranges ON a USING brin (i);
ALTER INDEX a_ranges SET (pages_per_range = 2);
BEGIN;
INSERT INTO a SELECT generate_series(1, 5000);
SELECT 1 / brin_summarize_new_values('a_ranges');
COMMIT;
