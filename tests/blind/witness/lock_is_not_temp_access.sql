-- Stock refuses with 0A000 whether or not prepared transactions are enabled.
CREATE TEMP TABLE t (a int);
BEGIN;
LOCK TABLE t;
\set ON_ERROR_STOP off
PREPARE TRANSACTION 'witness';
\set state :SQLSTATE
\if :ERROR
\else
ROLLBACK PREPARED 'witness';
\endif
\set ON_ERROR_STOP on
SELECT 1 / (:'state' = '0A000')::int;
