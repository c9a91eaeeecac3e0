"""What a machine does to the store and to a run's processes, and other people's programs."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BINARY, ROOT, TOOLCHAIN, Cluster

INSTALL = f"--install={TOOLCHAIN}"


def with_own_mounts(script, folder):
    """Runs a shell script that may mount. $1 is the program and $2 a folder."""
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    trial = [*unshare, "mount", "-t", "tmpfs", "none", folder]
    if subprocess.run(trial, capture_output=True).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    command = [*unshare, "sh", "-ec", script, "-", BINARY, folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_run_can_be_deleted_on_a_full_disk(cli, tmp_path):
    for _ in range(2):
        cli("verify", INSTALL, "--scenarios=1", expect=None)
    (tmp_path / "small").mkdir()
    listed = with_own_mounts(
        """mount -t tmpfs -o size=8m none "$2"; cp -r "$2/../state/store" "$2"
        cat /dev/zero >"$2/filler" || true
        "$1" runs delete 1 --state-dir "$2"; "$1" runs list --state-dir "$2" """,
        tmp_path / "small",
    )
    assert "runs/2" in listed
    assert "runs/1" not in listed


def test_a_read_only_store_of_the_first_release_is_read(tmp_path):
    (tmp_path / "store").mkdir()
    shutil.copy(ROOT / "tests/released/pgresidue.db", tmp_path / "store")
    shown = with_own_mounts(
        """mount --bind "$2" "$2"; mount -o remount,ro,bind "$2"; export PGRESIDUE_STATE_DIR="$2"
        "$1" runs list; "$1" findings list; ! "$1" runs delete 1 2>&1""",
        tmp_path,
    )
    for words in "runs/1", "v1-", "is read-only":
        assert words in shown


def descendants(process):
    children = [
        int(child)
        for file in Path(f"/proc/{process}/task").glob("*/children")
        for child in file.read_text().split()
    ]
    return [process, *(each for child in children for each in descendants(child))]


@pytest.mark.alone
def test_the_next_start_reclaims_what_killed_processes_left(cli):
    command = cli.command("verify", INSTALL, "--duration=5m", "--jobs=1")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if "searching" in line)
        folders = []
        while not folders:
            try:
                family = descendants(running.pid)
                places = {Path(f"/proc/{each}/cwd").readlink() for each in family}
            except OSError:
                continue
            folders = [place.parent for place in places if place.name == "data"]
        cli("runs", "list")
        segment = (folders[0] / "data/postmaster.pid").read_text().splitlines()[6].split()[1]
        for sent in signal.SIGSTOP, signal.SIGKILL:
            subprocess.run(["kill", f"-{sent.value}", *map(str, family)], capture_output=True)

    def is_left():
        segments = Path("/proc/sysvipc/shm").read_text().splitlines()
        return [folders[0].exists(), segment in [line.split()[1] for line in segments]]

    time.sleep(0.5)
    # The kernel removes the segment with the server's last process.
    assert is_left() == [True, False]
    cli("runs", "list")
    assert is_left() == [False, False]


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGQUIT, signal.SIGTERM])
def test_a_postmaster_that_is_ended_from_outside_is_not_blamed(cli, sent):
    command = cli.command(
        "verify", "--no-patch", "--table-kinds=local", "--duration=4s", "--jobs=1"
    )
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if "searching" in line)
        time.sleep(1)
        ended = 0
        while not ended and running.poll() is None:
            with suppress(OSError):
                for process in descendants(running.pid):
                    if b"bin/postgres\0-D" in Path(f"/proc/{process}/cmdline").read_bytes():
                        os.kill(process, sent)
                        ended += 1
        running.communicate()
    run = json.loads(cli.report.read_text())
    assert ended
    assert run["verdict"] != "VERDICT_FAIL", run["reason"]
    # The search may have met a bug of stock.
    assert [finding for finding in run["findings"] if not finding["known"]] == []


def test_each_host_of_a_dsn_has_its_own_timeout(cli, installs):
    with socket.create_server(("127.0.0.1", 0)) as silent, Cluster(installs["stock"]) as cluster:
        hosts = f"host=127.0.0.1,{cluster.folder} port={silent.getsockname()[1]},5432"
        (cli.folder / "s.sql").write_text("SELECT 1;\n")
        dsn = f"{hosts} user=postgres connect_timeout=2"
        baseline = [f"--baseline-dsn={cluster.dsn()}", "--disposable"]
        run = cli("replay", "s.sql", f"--dsn={dsn}", *baseline).run
    assert run["evidence"]["script"]["compared"] == 1


@pytest.mark.parametrize("megabytes", [1, 64])
def test_the_size_of_wal_segments_can_be_chosen(cli, megabytes):
    option = f"--initdb-arg=--wal-segsize={megabytes}"
    run = cli("verify", INSTALL, option, "--scenarios=1", "--jobs=1", expect=None).run
    assert run["stats"]["scenarios"] == "1", run["reason"]


@pytest.mark.nightly
def test_an_older_pgbench_measures_a_running_server(cli, installs, released):
    cli("info")
    program = BINARY
    if Path(program) == ROOT / "pgresidue":  # The launcher would bring the toolchain's pgbench.
        built = subprocess.check_output([ROOT / "bazel/run", "info", "bazel-bin"], text=True)
        program = Path(built.strip()) / "clients/cli/pgresidue"
    path = f"{released('15')}/bin:/usr/bin:/bin"
    with Cluster(installs["stock"]) as cluster:
        options = [f"--dsn={cluster.dsn()}", "--disposable", "--tables=1", "--rounds=1"]
        command = [program, *cli.command("bench", *options)[1:]]
        done = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "pgbench (PostgreSQL) 15" in done.stdout


@pytest.mark.nightly
def test_the_usual_libraries_can_be_built_in(cli):
    libraries = ["icu", "zlib", "lz4", "zstd", "ssl=openssl", "libxml"]
    options = [f"--configure-arg=--with-{name}" for name in [*libraries, "pam"]]
    assert "libpam0g-dev" in cli("verify", "--no-patch", *options, expect=2).output
    cli("verify", "--no-patch", *options[:-1], "--configure-arg=CFLAGS=-O0", "--duration=10s")
