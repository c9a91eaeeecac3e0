"""A `pgresidue serve` with a cache of its own, and source trees that build in no time."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from harness import BINARY, TOOLCHAIN, Cli

# Each makes a real kernel treat the service as an ordinary user's.
AS_USER = [TOOLCHAIN / "bin/bwrap", "--unshare-user", "--uid", "1000", "--dev-bind", "/", "/"]
WITHOUT_NAMESPACES = [*AS_USER, "--disable-userns"]


class Service:
    def __init__(self, folder):
        self.cli = Cli(folder)
        self.state = folder / "state"
        self.cache = folder / "cache"
        self.cache.mkdir()
        (self.cache / "toolchain").symlink_to(Path(os.environ["PGRESIDUE_CACHE_DIR"]) / "toolchain")
        self.socket = f"unix:{self.state}/socket"
        self.log = folder / "serve.log"

    def events(self):
        lines = self.log.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    @contextlib.contextmanager
    def running(self, *options, wrapper=(), env=None):
        listen = ["--listen=127.0.0.1:0", f"--listen={self.socket}", "--drain=0"]
        command = [*wrapper, BINARY, "serve", f"--state-dir={self.state}", *listen, *options]
        env = {**os.environ, "PGRESIDUE_CACHE_DIR": self.cache, **(env or {})}
        with self.log.open("w") as log:
            process = subprocess.Popen(command, env=env, stderr=log, start_new_session=True)
        try:
            while not any(event["event"] == "started" for event in self.events()):
                assert process.poll() is None, self.log.read_text()
                time.sleep(0.02)
            self.address = next(event["address"] for event in self.events() if "address" in event)
            self.process = process
            yield self
        finally:
            os.killpg(process.pid, 15)
            process.wait(timeout=20)

    def token(self, name, role="runner"):
        return self.cli("tokens", "create", name, f"--role={role}").run["secret"]

    def __call__(self, *arguments, token=None, expect=0):
        """Calls by TCP with a token, and otherwise as the owner."""
        self.cli.report.unlink(missing_ok=True)
        server = f"--server={self.address if token else self.socket}"
        done = subprocess.run(
            [BINARY, *map(str, arguments), server, f"--json={self.cli.report}"],
            env={**os.environ, "PGRESIDUE_TOKEN": token or ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert expect is None or done.returncode == expect, done.stdout
        report = self.cli.report.read_text() if self.cli.report.exists() else ""
        return done.stdout, json.loads(report or "{}")

    def artifact(self, run, name):
        command = [BINARY, "runs", "show", run["name"], f"--artifact={name}"]
        return subprocess.check_output([*command, f"--server={self.socket}"], text=True)


def write_source(folder, script):
    """A source tree whose build runs the script, and installs the toolchain's server."""
    (folder / "src").mkdir(parents=True, exist_ok=True)
    (folder / "src/build.sh").write_text(script + "\n")
    (folder / "configure").write_text("echo configured >configured\n")
    (folder / "GNUmakefile").write_text(
        "install:\n"
        "\t@sh src/build.sh\n"
        "\t@mkdir -p $(DESTDIR)/install\n"
        f"\t@ln -s {TOOLCHAIN}/bin $(DESTDIR)/install/bin\n"
    )
