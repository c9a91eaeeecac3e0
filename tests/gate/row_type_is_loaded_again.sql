-- After a commit, using a table's row type opens the table again, which PREPARE TRANSACTION refuses.
CREATE TEMP TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;
SELECT '(1)'::a;
BEGIN;
SELECT '(1)'::a;
\set ON_ERROR_STOP off
PREPARE TRANSACTION 'row type';
\set ON_ERROR_STOP on
SELECT 1 / (:'SQLSTATE' = '0A000')::int;
