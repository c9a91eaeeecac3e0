-- Fault: The clock passes the pages of b again and again, and evicts them, although most buffers
-- have never been used.
SET temp_buffers = 4000;
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (t text) WITH (fillfactor = 10);
DO $$
BEGIN
  FOR i IN 1..200 LOOP
    INSERT INTO a VALUES (i);
    INSERT INTO b SELECT repeat('b', 700) FROM generate_series(1, 3);
    COMMIT;
  END LOOP;
  PERFORM count(*) FROM b;
END $$;
SELECT pg_stat_force_next_flush();
SELECT 1 / (heap_blks_read < 10)::int FROM pg_statio_all_tables WHERE relid = 'b'::regclass;
