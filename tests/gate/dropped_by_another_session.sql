-- A table that another session has dropped, through its parent, fails the owner's commits.
CREATE TABLE dropped_parent (i int);
CREATE TEMP TABLE a () INHERITS (dropped_parent) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
\! eval "$OTHER -c 'SET client_min_messages = warning' -c 'DROP TABLE dropped_parent CASCADE'"
\set ON_ERROR_STOP off
INSERT INTO b VALUES (1);
\set first :SQLSTATE
INSERT INTO b VALUES (1);
\set ON_ERROR_STOP on
SELECT 1 / (:'first' = 'XX000' AND :'SQLSTATE' = 'XX000')::int;
