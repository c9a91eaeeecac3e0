CREATE TEMP TABLE t (b text STORAGE PLAIN) ON COMMIT DELETE ROWS;
INSERT INTO t SELECT repeat('x', 5000) FROM generate_series(1, 10);
INSERT INTO t SELECT repeat('x', 100) FROM generate_series(1, 500);
