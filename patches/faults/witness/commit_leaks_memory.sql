-- Fault: The procedure grows by more with each commit than the 200 bytes or so of PostgreSQL itself.
CREATE TEMP TABLE a (i int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b (i int) ON COMMIT DELETE ROWS;
DO $$
DECLARE
  used bigint[];
BEGIN
  FOR half IN 1..2 LOOP
    FOR i IN 1..3000 LOOP
      INSERT INTO a VALUES (i);
      COMMIT;
    END LOOP;
    used[half] := sum(used_bytes) FROM pg_backend_memory_contexts WHERE name <> 'LocalBufferContext';
  END LOOP;
  ASSERT (used[2] - used[1]) / 3000 < 250, format('%s bytes a commit', (used[2] - used[1]) / 3000);
END $$;
