"""Runs the command line as a user does, and starts servers that pgresidue knows nothing about."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PGRESIDUE_BINARY", str(ROOT / "pgresidue"))
TOOLCHAIN = Path(os.environ["PGRESIDUE_TOOLCHAIN"])
UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@dataclass
class Result:
    code: int
    output: str
    run: dict

    @property
    def failing(self):
        return [finding for finding in self.run["findings"] if finding.get("failsRun")]


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.report = folder / "report.json"

    def command(self, *arguments):
        state = self.folder / "state"
        return [BINARY, *map(str, arguments), f"--state-dir={state}", f"--json={self.report}"]

    def __call__(self, *arguments, expect=0, env=None):
        self.report.unlink(missing_ok=True)
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert expect is None or done.returncode == expect, done.stdout
        report = self.report.read_text() if self.report.exists() else ""
        return Result(done.returncode, done.stdout, json.loads(report or "{}"))


class Cluster:
    """A server with default settings on a Unix socket, from a copy of one of our builds."""

    def __init__(self, install, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="pgresidue-e2e-"))
        self.data = self.folder / "data"
        self.bin = self.folder / "install/bin"
        shutil.copytree(install, self.folder / "install", symlinks=True)
        if UNPRIVILEGED:
            os.chown(self.folder, UNPRIVILEGED["user"], UNPRIVILEGED["group"])
        self.run("initdb", "--no-sync", "--no-locale", "-U", "postgres", "-A", "trust", self.data)
        lines = ["listen_addresses=''", f"unix_socket_directories='{self.folder}'", "fsync=off"]
        with (self.data / "postgresql.conf").open("a") as conf:
            conf.write("\n".join([*lines, *settings, ""]))

    def __enter__(self):
        self.run("pg_ctl", "start", "-w", "-D", self.data, "-l", self.folder / "log")
        return self

    def __exit__(self, *_):
        self.run("pg_ctl", "stop", "-m", "immediate", "-D", self.data)
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        subprocess.run(
            [self.bin / program, *arguments],
            cwd=self.folder,
            env={},
            stdout=subprocess.DEVNULL,
            check=True,
            **UNPRIVILEGED,
        )

    def dsn(self, user="postgres"):
        return f"host={self.folder} user={user} dbname=postgres"

    def psql(self, script, user="postgres", options=""):
        return subprocess.run(
            [TOOLCHAIN / "bin/psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-f", "-", self.dsn(user)],
            env={**os.environ, "PGOPTIONS": options},
            input=script,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    def query(self, sql):
        done = self.psql(sql)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
