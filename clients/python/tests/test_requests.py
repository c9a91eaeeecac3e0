"""Each shorthand gives a request that the service takes."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import INSTALL, failing
from google.protobuf import json_format

import pgresidue
from pgresidue import Client, Error, assert_pass, v1


def test_a_stored_run_is_replayed_by_its_name(client: Client) -> None:
    first = client.run(failing())
    again = client.run(pgresidue.finding_replay(first.name))
    assert [each.fingerprint for each in again.findings] == [first.findings[0].fingerprint]


def test_scripts_are_sent_with_their_files(client: Client, tmp_path: Path) -> None:
    (tmp_path / "load.sql").write_text("\\ir table.sql\nINSERT INTO t VALUES (1);\n")
    (tmp_path / "table.sql").write_text("CREATE TEMP TABLE t (id int) ON COMMIT DELETE ROWS;\n")
    run = client.run(
        pgresidue.script_replay(
            [tmp_path / "load.sql"], included=[tmp_path / "table.sql"], install=INSTALL
        )
    )
    assert_pass(run)
    assert run.evidence.script.commits_checked == 2


def test_a_shell_serves_until_it_is_cancelled(client: Client) -> None:
    name = client.submit(pgresidue.shell(install=INSTALL)).name
    folders = (event.progress.socket_folder for event in client.events(name, timeout=120))
    folder = Path(next(filter(None, folders)))
    client.cancel(name)
    assert_pass(client.wait(name))
    assert folder.is_absolute()
    assert not folder.exists()


def test_questions_about_a_patch_need_its_source(client: Client) -> None:
    for request in (
        pgresidue.mutation(install=INSTALL),
        pgresidue.verification(install=INSTALL, coverage=True),
    ):
        assert "two sources differ" in client.run(request).reason
    with pytest.raises(Error, match="built from source"):
        client.submit(pgresidue.bisection(v1.Finding(), install=INSTALL))


@pytest.mark.parametrize(
    ("flags", "run"),
    [
        (
            "verify --postgres 15 --baseline-postgres 16 --gate --sanitize --set a=1 --set-both b=2"
            " --configure-arg=-x --initdb-arg=-k --session-sql s --table-am m --label l=v"
            " --seed 1 --scenarios 9 --shard 2/3 --strict --fail-fast --skip copy --vary c=1,2"
            " --table-kinds local --dialect d=e --require-skips --regress --exclusive",
            pgresidue.verification(
                postgres="15",
                baseline_postgres="16",
                gate=True,
                sanitize=True,
                settings={"a": "1"},
                shared_settings={"b": "2"},
                configure_args=["-x"],
                initdb_args=["-k"],
                session_sql=["s"],
                table_am="m",
                labels={"l": "v"},
                seed=1,
                scenarios=9,
                shard=(2, 3),
                strict=True,
                fail_fast=True,
                skip=["copy"],
                vary={"c": ["1", "2"]},
                table_kinds=["local"],
                dialect={"d": "e"},
                require_skips=True,
                regress=True,
                exclusive=True,
            ),
        ),
        (
            "bench --seeded-fault f --workload read-one --tables 1,2 --indexes --limit"
            " --vary a=1,2 --vary b=3 --round-time 2s --fail-below 0.9",
            pgresidue.benchmark(
                seeded_fault="f",
                workloads=["read-one"],
                tables=[1, 2],
                indexes=True,
                limit=True,
                vary={"a": ["1", "2"], "b": ["3"]},
                round_time=2,
                fail_below=0.9,
                exclusive=True,
            ),
        ),
    ],
)
def test_a_shorthand_gives_the_request_of_its_flags(flags: str, run: v1.Run) -> None:
    command = [os.environ["PGRESIDUE_BINARY"], *flags.split(), "--print-request"]
    printed = json_format.ParseDict(json.loads(subprocess.check_output(command)), v1.Run())
    assert printed == run


def test_a_folder_of_patches_and_the_other_kinds_of_run(client: Client, tmp_path: Path) -> None:
    (tmp_path / "1.patch").write_text("Not a diff.\n")
    assert "1.patch: it holds no" in client.run(pgresidue.verification(patches=[tmp_path])).reason
    assert "built from source" in client.run(pgresidue.regression(install=INSTALL)).reason
    with pytest.raises(Error, match="there is no fault 'nil'"):
        client.submit(pgresidue.fault_trials(["nil"]))
    run = client.run(pgresidue.cleanup(dsn={"host": str(tmp_path), "password": "hush"}))
    assert "cannot connect" in run.reason
    assert "hush" not in str(run)
