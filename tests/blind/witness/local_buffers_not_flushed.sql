SET allow_in_place_tablespaces = on;
DROP TABLESPACE IF EXISTS witness_space;
CREATE TABLESPACE witness_space LOCATION '';
CREATE TEMP TABLE t (a int);
INSERT INTO t VALUES (1);
ALTER TABLE t SET TABLESPACE witness_space;
SELECT count(*) AS n FROM t \gset
DROP TABLE t;
DROP TABLESPACE witness_space;
SELECT 1 / :n;
