SET temp_buffers = 100;
CREATE TEMP TABLE t (a int, b char(1000) STORAGE PLAIN) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO t SELECT i, 'x' FROM generate_series(1, 2000) i;
SELECT count(*) FROM t;
SELECT count(*) FROM t;
SELECT count(*) FROM t WHERE ctid < '(5,1)';
COMMIT;
INSERT INTO t VALUES (1, 'x');
