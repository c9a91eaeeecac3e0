"""Apart from time and the locks not taken, the gate does what stock does."""

import random

import pytest
from harness import ROOT, TOOLCHAIN, Cluster

# Each of these shows a way in which a series that skips work can differ from stock.
WITNESSES = [
    "btree_reset_keeps_plans",
    "btree_reset_skips_owner_switch",
    "commit_leaks_memory",
    "empty_skip_ignores_index_options",
    "empty_skip_keeps_plans",
    "empty_skip_keeps_statistics",
    "lookup_moves_clock_hand",
    "lookup_stops_at_file_size",
    "named_table_keeps_plans",
    "unopened_table_keeps_statistics",
]
CASES = [ROOT / f"patches/faults/witness/{name}.sql" for name in WITNESSES]
CASES += sorted((ROOT / "tests/gate").glob("*.sql"))
# Autovacuum must be on, since a rebuild resets a table's statistics only then. It must not run,
# since it would take transaction IDs.
SETTINGS = ["autovacuum_naptime=1d"]


@pytest.fixture(scope="module")
def servers(installs):
    with (
        Cluster(installs["stock"], *SETTINGS) as stock,
        Cluster(installs["faults"], *SETTINGS) as gate,
    ):
        yield {"stock": stock, "gate": gate}


@pytest.mark.parametrize("side", ["stock", "gate"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_case_passes(servers, side, case):
    server = servers[side]
    second_session = f"\\setenv OTHER '{TOOLCHAIN}/bin/psql -Xq -d \"{server.dsn()}\"'\n"
    done = server.psql(second_session + case.read_text())
    assert done.returncode == 0, done.stderr


TABLES = [f"t{number}" for number in range(5)]
STATEMENTS = """
INSERT INTO {t} (i) SELECT generate_series(1, {n})
INSERT INTO {t} (i) SELECT generate_series(1, {n})
INSERT INTO {t} (i) VALUES ({n}) RETURNING ctid
INSERT INTO {t} (i, v) SELECT 0, string_agg(md5(g::text), '') FROM generate_series(1, 300) g
SELECT count(*) FROM {t}
SELECT count(*) FROM {t} WHERE i = 1
SELECT count(*) FROM kept
DELETE FROM {t}
EXECUTE reads_{t}
EXECUTE names_{t}
EXECUTE names_{t}
EXPLAIN EXECUTE reads_{t}
ANALYZE {t}
VACUUM {t}
VACUUM FULL {t}
TRUNCATE {t}
REINDEX TABLE {t}
CREATE INDEX {t}_extra ON {t} USING {method} (i)
DROP INDEX {t}_extra
ALTER INDEX {t}_extra SET (fillfactor = 20)
ALTER TABLE {t} SET (autovacuum_enabled = {flag})
ALTER TABLE {t} ADD extra text
ALTER TABLE {t} DROP extra
UPDATE pg_class SET relpages = {n}, reltuples = {n} WHERE relname = '{t}_extra'
SELECT pg_restore_relation_stats({schema}, 'relname', '{t}', 'relpages', {n}, 'reltuples', 9::real)
SELECT pg_clear_relation_stats(pg_my_temp_schema()::regnamespace::text, '{t}')
BEGIN
BEGIN
COMMIT
COMMIT
COMMIT
ROLLBACK
SAVEPOINT s
ROLLBACK TO s
""".strip().splitlines()
# Reads the catalogs and the files without opening a table or naming one in a plan.
STATE = """
SELECT regexp_replace(relname, '[0-9]{4,}', ''), relpages, reltuples, relallvisible, reloptions,
       (pg_stat_file(pg_relation_filepath(oid))).size
FROM pg_class WHERE relpersistence = 't' AND pg_table_is_visible(oid) ORDER BY oid
"""


def workload(seed):
    draw = random.Random(seed)
    lines = ["CREATE TEMP TABLE kept AS SELECT 1"]
    for table in TABLES:
        columns = draw.choice(["i int", "i int PRIMARY KEY"]) + draw.choice(["", ", v text"])
        # 'now' is read when the statement is analysed, so it shows each invalidation.
        fresh = "SELECT 'now'::timestamptz = now()"
        lines += [
            f"CREATE TEMP TABLE {table} ({columns}) ON COMMIT DELETE ROWS",
            f"PREPARE reads_{table} AS SELECT count(*) FROM {table} WHERE i = 1",
            f"PREPARE names_{table} AS {fresh}, '{table}'::regclass",
        ]
    for _ in range(300):
        statement = draw.choice(STATEMENTS).format(
            t=draw.choice(TABLES),
            n=draw.choice([1, 3, 700]),
            method=draw.choice(["btree", "btree", "hash", "brin"]),
            flag=draw.choice(["on", "off"]),
            schema="'schemaname', pg_my_temp_schema()::regnamespace::text",
        )
        lines += [f"\\echo {statement.replace(chr(39), '')}\n{statement}", STATE]
    return "\\set ON_ERROR_STOP off\n\\set VERBOSITY sqlstate\n" + ";\n".join(lines) + ";\n"


@pytest.mark.parametrize("seed", range(5))
def test_a_random_session_gives_the_same_results_plans_statistics_and_sizes(servers, seed):
    stock, gate = (servers[side].psql(workload(seed)) for side in ["stock", "gate"])
    assert stock.returncode == 0, stock.stderr
    assert stock.stdout.count("\nkept|") > 100, "most of the session must be outside failed blocks"
    assert gate.stdout.splitlines() == stock.stdout.splitlines()
    assert gate.stderr == stock.stderr
