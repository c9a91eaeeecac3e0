-- Fault: The second update finds its page read back in and clean, leaves it so, and is lost with it.
SET temp_buffers = 100;
CREATE TEMP TABLE evictor WITH (fillfactor = 10) AS
  SELECT repeat('e', 700) FROM generate_series(1, 1000);
SELECT count(*) FROM evictor;
CREATE TEMP TABLE a AS SELECT 0 AS i;
UPDATE a SET i = i + 1;
SELECT count(*) FROM evictor;
UPDATE a SET i = i + 1;
SELECT count(*) FROM evictor;
DO $$ BEGIN ASSERT (TABLE a) = 2, 'an update is lost'; END $$;
