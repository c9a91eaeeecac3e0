<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pgresidue: PostgreSQL 18.6 with a &lt;b&gt;.patch" tests="9" failures="4" errors="0" time="90.200">
<testsuite name="pgresidue: PostgreSQL 18.6 with a &lt;b&gt;.patch" tests="9" failures="4" errors="0" time="90.200" skipped="4" timestamp="2026-01-31T14:00:00">
<properties>
<property name="run" value="runs/7"></property>
<property name="target" value="PostgreSQL 18.6 with a &lt;b&gt;.patch"></property>
<property name="baseline" value="PostgreSQL 18.6"></property>
<property name="seed" value="42"></property>
<property name="label.branch" value="&lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; &quot;q&quot; *a* [b](c) `d` |e|&#10;# not a heading"></property>
</properties>
<testcase classname="pgresidue.run" name="verdict">
<failure message="FAIL: 2 new findings; regression tests that fail on the target alone: temp">FAIL: 2 new findings; regression tests that fail on the target alone: temp</failure>
</testcase>
<testcase classname="pgresidue.properties" name="empty-after-commit">
<failure message="After the commit, t1 should be empty but holds 1 row.">empty-after-commit (not in the baseline) 1a2b3c4d
  Summary    After the commit, t1 should be empty but holds 1 row.
  Expected   no rows
  Seen       1 row (id 1)
  Needs      foreign-key
  Met        in 1,200 scenarios, first after 0.0 s
  Repro      2 statements; reproduced 5 of 5 times

-- Repro, for psql -X -v ON_ERROR_STOP=1 -f
CREATE TEMP TABLE t1 (note text) ON COMMIT DELETE ROWS;
INSERT INTO t1 VALUES ('
````
&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; "q" *a* [b](c) `d` |e|');
-- End of repro
</failure>
</testcase>
<testcase classname="pgresidue.properties" name="no-crash">
<failure message="The server crashed: &lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; &quot;q&quot; *a* [b](c) `d` |e|">no-crash (not in the baseline) 5e6f7a8b
  Summary    The server crashed: &lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; "q" *a* [b](c) `d` |e|
  Expected   an answer
  Seen       a crash (signal 6)
  Met        in 1 scenario, first after 0.0 s
  Repro      0 statements, not fully shrunk; reproduced 3 of 5 times

# Repro, for PostgreSQL's isolationtester CONNINFO &lt;FILE
session s1
step a { COMMIT; }
permutation a
# End of repro

  The end of the server's log:
    TRAP: failed Assert("a &lt; b")
    \x1b[31m\x00 \u202e\uffff
</failure>
</testcase>
<testcase classname="pgresidue.properties" name="same-outcome">
<system-out>250,000 checks</system-out>
</testcase>
<testcase classname="pgresidue.properties" name="session-isolation">
<skipped message="0 checks">0 checks</skipped>
</testcase>
<testcase classname="pgresidue.accepted" name="same-outcome 9c0d1e2f">
<skipped message="the baseline has it too; known: COMMIT should succeed but fails with 0A000.">same-outcome (the baseline has it too; known) 9c0d1e2f
  Summary    COMMIT should succeed but fails with 0A000.
  Known      reported upstream
  SQLSTATE   0A000

-- Repro, for psql -X -v ON_ERROR_STOP=1 -f
COMMIT;
-- End of repro
</skipped>
</testcase>
<testcase classname="pgresidue.untested" name="global tables">
<skipped message="pgtt is not installed">pgtt is not installed</skipped>
</testcase>
<testcase classname="pgresidue.untested" name="copy">
<skipped message="left out by --skip">left out by --skip</skipped>
</testcase>
<testcase classname="pgresidue.regress" name="suite">
<failure message="failed on the target alone: temp">failed on the target alone: temp</failure>
</testcase>
<system-out>FAIL: 2 new findings; regression tests that fail on the target alone: temp. Not tested: global tables. Skipped: copy.

Target     PostgreSQL 18.6 with a &lt;b&gt;.patch, assertions on
           patch a &lt;b&gt;.patch
           work_mem = 1MB
Baseline   PostgreSQL 18.6
Tested     3,100 scenarios, 91,200 commits checked, in 1 min 30 s
           tables seen to be emptied by a commit: local 40,000
Skipping   commits skip tables that they did not use
Regress    231 tests; failed on the target: temp, stats; on the baseline: stats
Ruled out  what this server or role cannot do: chain, merge
Untested   global tables: pgtt is not installed
Notice     The patch applied with an offset.
Also seen  1 finding that cannot fail the run (1 known)

Finding 1: empty-after-commit (not in the baseline) 1a2b3c4d
  Summary    After the commit, t1 should be empty but holds 1 row.
  Expected   no rows
  Seen       1 row (id 1)
  Needs      foreign-key
  Met        in 1,200 scenarios, first after 0.0 s
  Repro      2 statements; reproduced 5 of 5 times

-- Repro, for psql -X -v ON_ERROR_STOP=1 -f
CREATE TEMP TABLE t1 (note text) ON COMMIT DELETE ROWS;
INSERT INTO t1 VALUES ('
````
&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; "q" *a* [b](c) `d` |e|');
-- End of repro

Finding 2: no-crash (not in the baseline) 5e6f7a8b
  Summary    The server crashed: &lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; "q" *a* [b](c) `d` |e|
  Expected   an answer
  Seen       a crash (signal 6)
  Met        in 1 scenario, first after 0.0 s
  Repro      0 statements, not fully shrunk; reproduced 3 of 5 times

# Repro, for PostgreSQL's isolationtester CONNINFO &lt;FILE
session s1
step a { COMMIT; }
permutation a
# End of repro

  The end of the server's log:
    TRAP: failed Assert("a &lt; b")
    \x1b[31m\x00 \u202e\uffff

Run        runs/7
Label      branch=&lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; &amp;amp; "q" *a* [b](c) `d` |e|
           # not a heading
Rerun      pgresidue verify --patch 'a &lt;b&gt;.patch' --seed 42
Next       pgresidue replay 7               # after a fix; add --patch if the file is new
           pgresidue runs show 7 --text -   # a report to mail
           pgresidue runs show 7 --verbose  # every count and finding

FAIL: 2 new findings; regression tests that fail on the target alone: temp. Not tested: global tables. Skipped: copy.
</system-out>
</testsuite>
</testsuites>
