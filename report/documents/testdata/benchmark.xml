<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pgresidue: PostgreSQL 18.6 with the bloom gate" tests="4" failures="2" errors="1" time="60.500">
<testsuite name="pgresidue: PostgreSQL 18.6 with the bloom gate" tests="4" failures="2" errors="1" time="60.500" skipped="0">
<properties>
<property name="run" value="runs/8"></property>
<property name="target" value="PostgreSQL 18.6 with the bloom gate"></property>
<property name="baseline" value="PostgreSQL 18.6"></property>
</properties>
<testcase classname="pgresidue.run" name="verdict">
<failure message="FAIL: &quot;insert-one, 1 local tables&quot; has a ratio of 0.700 (0.680 to 0.720), below 0.95">FAIL: "insert-one, 1 local tables" has a ratio of 0.700 (0.680 to 0.720), below 0.95</failure>
</testcase>
<testcase classname="pgresidue.benchmark" name="insert-one, 1 local tables">
<failure message="0.700 times the baseline's rate (0.680 to 0.720), below 0.95">0.700 times the baseline's rate (0.680 to 0.720), below 0.95</failure>
</testcase>
<testcase classname="pgresidue.benchmark" name="insert-one, 10 local tables">
<error message="1.000 times the baseline's rate (0.800 to 1.250), too noisy to tell from 0.95">1.000 times the baseline's rate (0.800 to 1.250), too noisy to tell from 0.95</error>
</testcase>
<testcase classname="pgresidue.benchmark" name="insert-one, 100 local tables">
<system-out>10.000 times the baseline's rate (9.000 to 11.000)</system-out>
</testcase>
<system-out>FAIL: "insert-one, 1 local tables" has a ratio of 0.700 (0.680 to 0.720), below 0.95.

Target     PostgreSQL 18.6 with the bloom gate
Baseline   PostgreSQL 18.6

insert-one, local tables &lt;&amp;&gt;

tables  baseline tps  target tps  ratio  95% interval  outcome
------  ------------  ----------  -----  ------------  ----------
     1         10000        7000  0.700   0.680-0.720  regression
    10          5000        5000  1.000   0.800-1.250  too noisy
   100           500        5000   10.0    9.000-11.0  gain

tables  baseline ms, p50/p95/p99  target ms, p50/p95/p99
------  ------------------------  ----------------------
     1     0.000 / 0.000 / 0.000   0.000 / 0.000 / 0.000
    10     0.000 / 0.000 / 0.000   0.000 / 0.000 / 0.000
   100     0.000 / 0.000 / 0.000   0.000 / 0.000 / 0.000

- Machine: Some CPU, 2 CPUs, Linux 6.1; load average 0.0.
- Method: pgbench 18, one client; rounds: 5 of 0.4 s, interleaved.

Run        runs/8

FAIL: "insert-one, 1 local tables" has a ratio of 0.700 (0.680 to 0.720), below 0.95.
</system-out>
</testsuite>
</testsuites>
