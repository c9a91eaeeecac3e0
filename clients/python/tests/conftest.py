"""A real service behind TLS and tokens. ci/clients sets the two variables read here."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from pgresidue import Client, v1, verification

BINARY = os.environ["PGRESIDUE_BINARY"]
INSTALL = os.environ["PGRESIDUE_TOOLCHAIN"]


def passing(scenarios: int = 30) -> v1.Run:
    return verification(install=INSTALL, scenarios=scenarios, seed=1, jobs=1)


def endless() -> v1.Run:
    return verification(install=INSTALL, duration=3600, jobs=1)


def failing() -> v1.Run:
    """A script that tells the target from its baseline, which needs no build."""
    run = verification(install=INSTALL, settings={"work_mem": "77MB"})
    run.spec.subject.baseline.install = INSTALL
    script = v1.File(name="show.sql", content=b"SHOW work_mem;\n")
    run.spec.script_replay.workload.scripts.append(script)
    return run


def refused(folder: Path) -> v1.Run:
    """A patch that does not apply to a tiny source tree, and leaves the artifact patch.log."""
    (folder / "source/src").mkdir(parents=True)
    (folder / "source/configure").write_text("\n")
    patch = folder / "wrong.patch"
    patch.write_text("--- a/configure\n+++ b/configure\n@@ -1 +1 @@\n-absent\n+new\n")
    return verification(postgres=str(folder / "source"), patches=[patch])


def shard(index: int) -> v1.Run:
    run = passing()
    run.spec.verification.shard.CopyFrom(v1.Shard(index=index, count=2))
    return run


class Service:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificate = folder / "cert.pem"
        self.address = "127.0.0.1:0"
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
            " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
            shell=True,
            cwd=folder,
            check=True,
            capture_output=True,
        )
        self.token = self.create_token("admin")
        self.start()

    def create_token(self, role: str) -> str:
        command = [BINARY, "tokens", "create", role, f"--role={role}", "--state-dir=state"]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def start(self) -> None:
        log = self.folder / "log"
        options = ["--state-dir=state", "--tls-cert=cert.pem", "--tls-key=key.pem", "--drain=0"]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [BINARY, "serve", f"--listen={self.address}", *options],
                cwd=self.folder,
                stderr=output,
            )
        while '"started"' not in log.read_text():
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.02)
        line = next(line for line in log.read_text().splitlines() if '"listening"' in line)
        self.address = json.loads(line)["address"]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("PGRESIDUE_SERVER", "PGRESIDUE_TOKEN", "PGRESIDUE_TLS_CA"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def service(tmp_path: Path) -> Iterator[Service]:
    service = Service(tmp_path)
    yield service
    service.stop()


@pytest.fixture
def client(service: Service) -> Iterator[Client]:
    with Client(service.address, token=service.token, tls_ca=service.certificate) as client:
        yield client
