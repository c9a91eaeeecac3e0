"""Someone with only a connection string and no superuser, on a server that others use."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from harness import ROOT, UNPRIVILEGED, Cluster

PASSWORD = "s3cr:et pa55"
SET_UP = f"""
CREATE ROLE app LOGIN PASSWORD '{PASSWORD}' CONNECTION LIMIT 12;
GRANT CREATE ON SCHEMA public TO app;
CREATE TABLE pgr_t1 AS SELECT 42 AS id;
ALTER TABLE pgr_t1 OWNER TO app;
"""
SEARCH = ["verify", "--seed=1", "--scenarios=25"]
OUR_TABLES = "SELECT count(*) FROM pg_class WHERE relname ~ '^pgresidue_'"


@contextmanager
def shared_server(install, *settings):
    cluster = Cluster(install, *settings)
    (cluster.data / "pg_hba.conf").write_text(
        "local all postgres trust\nlocal all all scram-sha-256\n"
    )
    with cluster:
        cluster.query(SET_UP)
        yield cluster


def dsn(cluster):
    return f"--dsn={cluster.dsn('app')} password='{PASSWORD}'"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def pgbouncer(cluster, mode):
    folder = cluster.folder
    (folder / "users").write_text(f'"app" "{PASSWORD}"\n')
    (folder / "pooler.ini").write_text(
        f"[databases]\npostgres = host={folder}\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\npool_mode = {mode}\n"
        f"auth_type = scram-sha-256\nauth_file = {folder}/users\ndefault_pool_size = 4\n"
    )
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install PgBouncer, as .ci/run does"
    with subprocess.Popen([program, "-q", folder / "pooler.ini"], **UNPRIVILEGED) as process:
        try:
            wait_until((folder / ".s.PGSQL.6432").exists)
            yield dsn(cluster) + " port=6432"
        finally:
            process.kill()
            (folder / ".s.PGSQL.6432").unlink()
            (folder / ".s.PGSQL.6432.lock").unlink(missing_ok=True)


def test_a_run_on_a_shared_server_passes_and_leaves_no_table_and_no_password(
    cli, installs, tmp_path
):
    passwords = tmp_path / "pgpass"
    passwords.write_text("*:*:*:app:" + PASSWORD.replace(":", r"\:") + "\n")
    passwords.chmod(0o600)
    with shared_server(installs["faults"]) as server:
        result = cli(*SEARCH, "--dsn", server.dsn("app"), env={"PGPASSFILE": str(passwords)})
        assert server.query(OUR_TABLES) == "0"
        assert server.query("TABLE pgr_t1") == "42"
        refused = cli(*SEARCH, f"--dsn={server.dsn('app')} password=wr0ng", expect=3)
    assert "can crash" in result.output
    assert int(result.run["stats"]["mostTablesListed"]) <= 100
    assert "--disposable" in result.run["evidence"]["ruledOut"]["interrupted-truncation"]
    assert "authentication failed" in refused.output
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("state/**/*") if file.is_file())
    assert str(server.folder).encode() in stored
    for secret in "pa55", "wr0ng":
        assert secret not in result.output + refused.output
        assert secret.encode() not in stored


RECORD_DEFINITIONS = """
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE made record;
BEGIN
  FOR made IN SELECT * FROM pg_event_trigger_ddl_commands()
    WHERE schema_name IS DISTINCT FROM 'pg_temp'
    AND command_tag ~ '^(CREATE|SELECT)' AND object_identity !~ 'pg_temp' LOOP
    RAISE LOG 'made permanent: %', made.object_identity;
  END LOOP;
END$$;
CREATE EVENT TRIGGER tell ON ddl_command_end EXECUTE FUNCTION tell();
"""


def test_even_a_superuser_makes_nothing_permanent_unless_the_server_is_disposable(cli, installs):
    with shared_server(installs["stock"]) as server:
        server.query(RECORD_DEFINITIONS)
        log = server.folder / "log"
        sides = ["--dsn", server.dsn()], ["--no-patch", "--baseline-dsn", server.dsn()]
        for side in sides:
            cli("verify", "--seed=1", "--scenarios=24", "--table-kinds=local", *side)
            assert "made permanent" not in log.read_text()
        server.query("DROP PUBLICATION everything")
        cli(*SEARCH, "--dsn", server.dsn(), "--disposable")
        assert "made permanent" in log.read_text()


def test_a_finding_that_needs_a_private_cluster_is_not_replayed_on_a_running_server(cli, installs):
    saved = json.loads((ROOT / "tests/released/run.json").read_text())
    saved["findings"][0]["scenario"]["steps"].append({"form": "FORM_DISCONNECT", "restart": True})
    (cli.folder / "finding.json").write_text(json.dumps(saved))
    with shared_server(installs["stock"]) as server:
        result = cli("replay", "finding.json", "--dsn", server.dsn(), "--disposable", expect=3)
    assert "only to clusters of our own" in " ".join(result.output.split())


def test_a_fault_is_found_without_superuser(cli, installs):
    with shared_server(installs["faults"], "seeded_fault=subtransaction_not_recorded") as server:
        finding = cli("verify", dsn(server), "--seed=1", "--fail-fast", expect=1).failing[0]
        assert finding["reproduced"] == finding["attempts"] > 0
        assert server.query(OUR_TABLES) == "0"


def test_a_run_on_a_shared_server_stops_at_the_first_crash(cli, installs):
    with shared_server(installs["faults"], "seeded_fault=dropped_table_fails_assertion") as server:
        result = cli("verify", dsn(server), "--seed=1", expect=1)
        assert [finding["property"] for finding in result.failing] == ["no-crash"]
        assert (server.folder / "log").read_text().count("terminated by signal") == 1


@pytest.mark.nightly
def test_pgtt_that_is_not_active_is_inconclusive_until_it_is(cli, installs):
    with shared_server(installs["stock"]) as server:
        server.query("CREATE EXTENSION pgtt")
        options = [*SEARCH, "--dsn", server.dsn()]
        assert "--session-sql" in cli(*options, expect=3).run["reason"]
        run = cli(*options, "--session-sql=LOAD 'pgtt'", expect=None).run
        assert int(run["stats"]["deletionsObserved"]["global"]) > 0
        assert server.query("SELECT count(*) FROM pgtt_schema.pg_global_temp_tables") == "0"


@pytest.mark.nightly
def test_a_slow_first_answer_is_not_taken_for_a_wait(cli, installs):
    with shared_server(installs["stock"]) as server:
        # As over a network: each session's first question takes a while.
        server.query(
            "CREATE FUNCTION public.pg_backend_pid() RETURNS int LANGUAGE sql"
            " AS 'SELECT pg_catalog.pg_backend_pid() FROM pg_sleep(0.02)';"
            "ALTER ROLE app SET search_path = public, pg_catalog"
        )
        run = cli(*SEARCH, dsn(server), "--only=race", expect=None).run
        assert run["stats"]["scenarios"] == "25", run["reason"]
        assert run["findings"] == []


def test_poolers(cli, installs):
    with shared_server(installs["stock"]) as server:
        with pgbouncer(server, "transaction") as pooled:
            run = cli(*SEARCH, pooled, expect=3).run
            assert "pooler in transaction" in run["reason"]
            assert run["findings"] == []
        with pgbouncer(server, "session") as pooled:
            assert cli(*SEARCH, pooled).run["findings"] == []


def test_cleanup_removes_what_a_killed_run_left_and_spares_a_live_one(cli, installs):
    with shared_server(installs["stock"]) as server:
        command = cli.command("verify", dsn(server), "--duration=1h")
        keys = "SELECT lpad(to_hex(objid::int8), 8, '0') FROM pg_locks WHERE locktype = 'advisory'"
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: server.query(keys))
                table = f"pgresidue_{server.query(keys).split()[0]}_t9999"
                server.query(f"SET ROLE app; CREATE TABLE {table} ()")
                assert table not in cli("cleanup", dsn(server)).output
            finally:
                process.kill()
        wait_until(lambda: not server.query(keys))
        assert table in cli("cleanup", dsn(server)).output
        assert server.query(OUR_TABLES) == "0"
        assert server.query("TABLE pgr_t1") == "42"


@contextmanager
def searching(cli, server):
    """A search that goes on until something ends it."""
    command = cli.command("verify", dsn(server), "--seed=1", "--duration=2m")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("searching" in line for line in process.stderr)
        yield
        process.communicate()
    assert process.returncode == 3


def test_the_crash_of_another_client_is_not_blamed_on_the_server(cli, installs):
    with shared_server(installs["stock"]) as server, searching(cli, server):
        server.psql("SELECT pg_backend_pid() AS pid \\gset\n\\setenv PID :pid\n\\! kill -KILL $PID")
    run = json.loads(cli.report.read_text())
    assert run["findings"] == []
    assert "not one of our sessions" in run["reason"]


def test_a_session_that_is_told_to_quit_between_statements_is_not_the_one_that_crashed(
    cli, installs
):
    """It may have no chance to say why it ends. A kill leaves it none."""
    idle = (
        "SELECT pid FROM pg_stat_activity WHERE usename = 'app' AND state = 'idle in transaction'"
    )
    with shared_server(installs["stock"]) as server, searching(cli, server):
        while True:
            pids = server.query(idle).split()
            if pids and stopped_while_idle(server, int(pids[0])):
                break
        time.sleep(1)
        os.kill(int(pids[0]), signal.SIGKILL)
    assert json.loads(cli.report.read_text())["findings"] == []


def stopped_while_idle(server, pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        waits = f"SELECT wait_event FROM pg_stat_activity WHERE pid = {pid}"
        if server.query(waits) == "ClientRead":
            return True
        os.kill(pid, signal.SIGCONT)
    return False


def test_a_server_that_becomes_read_only_is_inconclusive(cli, installs):
    with shared_server(installs["stock"]) as server:
        with searching(cli, server):
            server.query("ALTER ROLE app SET default_transaction_read_only = on")
        assert server.query(OUR_TABLES) == "0"
    run = json.loads(cli.report.read_text())
    assert run["findings"] == []
    assert "default_transaction_read_only" in run["reason"]


def test_sessions_whose_triggers_do_not_fire_are_inconclusive(cli, installs):
    with shared_server(installs["stock"], "session_replication_role=replica") as server:
        run = cli(*SEARCH, dsn(server), expect=3).run
    assert "session_replication_role = replica" in run["reason"]
