DROP TYPE IF EXISTS witness_mood CASCADE;
CREATE TYPE witness_mood AS ENUM ('fine');
CREATE TEMP TABLE t (a witness_mood);
SELECT pg_backend_pid() AS old_pid \gset
BEGIN;
\connect
SET witness.old_pid = :old_pid;
DO $$
BEGIN
    WHILE EXISTS (SELECT FROM pg_stat_activity WHERE pid = current_setting('witness.old_pid')::int) LOOP
        PERFORM pg_sleep(0.05), pg_stat_clear_snapshot();
    END LOOP;
END $$;
DROP TYPE witness_mood;
