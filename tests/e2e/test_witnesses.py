"""Each seeded fault changes behaviour, as its witness shows, and the search catches it."""

import random
import subprocess
import time

import pytest
from harness import ROOT, TOOLCHAIN, Cluster

FOLDER = ROOT / "patches/faults"
FAULTS = [line.split("\t")[0] for line in (FOLDER / "faults.tsv").read_text().splitlines()[1:]]
# The search is not relied on to catch these soon. Their witnesses are tested all the same.
BEYOND_THE_SEARCH = {
    "added_column_assumes_no_rows",
    "btree_reset_keeps_plans",
    "btree_reset_skips_owner_switch",
    "bucket_collision_missed",
    "commit_leaks_memory",
    "empty_skip_ignores_index_options",
    "empty_skip_keeps_plans",
    "empty_skip_keeps_statistics",
    "failed_commit_clears_filter",
    "foreign_key_cycle_hangs",
    "foreign_key_remembers_key",
    "listed_tables_capped",
    "local_page_dirtied_once",
    "lookup_moves_clock_hand",
    "lookup_stops_at_file_size",
    "named_table_keeps_plans",
    "truncation_restarts_identity",
    "unopened_table_keeps_statistics",
}


@pytest.fixture(scope="module")
def server(installs):
    with Cluster(installs["faults"]) as cluster:
        yield cluster


@pytest.mark.parametrize("fault", FAULTS)
def test_a_witness_fails_with_its_fault_alone(server, fault):
    # The previous witness may have crashed the server.
    deadline = time.monotonic() + 60
    while server.psql("SELECT").returncode != 0:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    witness = (FOLDER / "witness" / f"{fault}.sql").read_text()
    healthy = server.psql(witness)
    assert healthy.returncode == 0, healthy.stderr
    faulty = server.psql(witness, options=f"-c seeded_fault={fault}")
    assert faulty.returncode != 0
    assert "psql:<stdin>" in faulty.stderr, "it must fail in the script, not in connecting"


def test_the_gate_s_truncation_waits_for_another_session_s_weak_lock(installs):
    with Cluster(installs["faults"]) as cluster:
        psql = [TOOLCHAIN / "bin/psql", "-XAtq", cluster.dsn()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            subprocess.Popen(psql, text=True, **pipes) as owner,
            subprocess.Popen(psql, text=True, **pipes) as visitor,
        ):

            def ask(session, sql):
                print(sql, file=session.stdin, flush=True)
                return session.stdout.readline().strip()

            create = "CREATE TEMP TABLE t (id int) ON COMMIT DELETE ROWS;"
            schema = ask(owner, f"{create} SELECT pg_my_temp_schema()::regnamespace;")
            lock = f"BEGIN; LOCK {schema}.t IN ACCESS SHARE MODE;"
            held = f"SELECT fastpath FROM pg_locks WHERE relation = '{schema}.t'::regclass;"
            assert ask(visitor, lock + held) == "t"
            write = "SET lock_timeout = 200; INSERT INTO t VALUES (1); SELECT 'committed';"
            assert "lock timeout" in ask(owner, write)


def test_the_search_catches_some_faults_that_the_commit_chooses(cli):
    commit = subprocess.run(["git", "-C", ROOT, "rev-parse", "HEAD"], capture_output=True).stdout
    within_reach = [fault for fault in FAULTS if fault not in BEYOND_THE_SEARCH]
    chosen = random.Random(commit).sample(within_reach, 2)
    report = cli("faults", *chosen, "--seed=1", "--regress=none", "--duration=15s", expect=None).run
    # A slow machine may need longer for the rarest.
    missed = [each["fault"]["name"] for each in report["faults"] if not each["trials"][0]["caught"]]
    if missed:
        cli("faults", *missed, "--seed=1", "--regress=none", "--duration=2m", expect=0)
    assert [each["fault"]["name"] for each in report["faults"]] == chosen
    assert report["control"]["verdict"] == "VERDICT_PASS"
    stored = cli("runs", "show", report["faults"][0]["trials"][0]["run"]).run
    assert stored["labels"] == {"fault": chosen[0]}
