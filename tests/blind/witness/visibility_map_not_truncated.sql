CREATE TEMP TABLE t (a int PRIMARY KEY);
INSERT INTO t VALUES (1);
DELETE FROM t;
VACUUM t;
INSERT INTO t VALUES (2);
DELETE FROM t;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
DO $$ BEGIN ASSERT (SELECT count(*) FROM t WHERE a = 2) = 0; END $$;
