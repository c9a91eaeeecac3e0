"""Runs pgresidue and other programs, one at a time, within the night's deadline."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from nightly.config import Options
from nightly.outcome import EXIT_CODES, Verdict

Json = dict[str, Any]

# From SIGTERM, at which a run reports what it has found, to SIGKILL.
_GRACE_SECONDS = 60
# For reading results, which goes on after the deadline.
_LOOKUP_SECONDS = 60


class Clock:
    def __init__(self, budget: float) -> None:
        self._deadline = time.monotonic() + budget
        self.interrupted = False

    def interrupt(self, *_: object) -> None:
        self.interrupted = True

    def left(self) -> float:
        return 0 if self.interrupted else max(self._deadline - time.monotonic(), 0)

    def why_stopped(self) -> str:
        return "the night was interrupted" if self.interrupted else "the budget ran out"


@dataclass
class Ended:
    code: int
    stopped: str  # Why we stopped it, if we did.
    last_line: str


def execute(
    words: Sequence[str],
    folder: Path,
    log: Path,
    clock: Clock,
    *,
    output: IO[bytes] | None = None,
    environment: Mapping[str, str] | None = None,
    stop_group: bool = False,
) -> Ended:
    """Appends what the program prints to `log`. One that cannot start has the exit code 3."""
    with log.open("ab") as sink:
        start = sink.tell()
        try:
            # In a session of its own, it gets Ctrl-C from us alone; a second one loses its results.
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output or sink,
                stderr=sink,
                start_new_session=True,
            )
        except OSError as error:
            return Ended(3, "", f"cannot run {words[0]}: {error.strerror}")
    while clock.left() and process.poll() is None:
        time.sleep(0.02)
    stopped = clock.why_stopped() if process.poll() is None else ""
    if stopped:
        (os.killpg if stop_group else os.kill)(process.pid, signal.SIGTERM)
        try:
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    code = process.wait()
    with log.open("rb") as source:
        source.seek(max(start, log.stat().st_size - 1000))
        lines = source.read().decode(errors="replace").strip().splitlines()
    return Ended(code, stopped, lines[-1] if lines else f"it exited with {code}")


@dataclass
class Answer:
    verdict: Verdict
    reason: str
    result: Json


def verdict_of(run: Json) -> Verdict:
    if run.get("state") == "STATE_REFUSED":
        return Verdict.REFUSED
    named = {"VERDICT_PASS": Verdict.PASS, "VERDICT_FAIL": Verdict.FAIL}
    return named.get(run.get("verdict", ""), Verdict.INCONCLUSIVE)


def commit_of(run: Json) -> str:
    """The commit that a run tested, if its target is one."""
    target = run.get("target", {})
    return "" if target.get("uncommittedChanges") else str(target.get("commit", ""))


def flags(options: Options) -> list[str]:
    return [f"--{key}={value}" for key, values in options.items() for value in values]


@dataclass
class Cli:
    binary: str
    service: Options  # The flags that every command gets.
    folder: Path
    clock: Clock

    def _execute(self, words: Sequence[str], options: Options, log: Path, clock: Clock) -> Ended:
        command = [self.binary, *words, *flags({**options, **self.service})]
        return execute(command, self.folder, log, clock)

    def job(self, words: Sequence[str], options: Options, stem: Path) -> Answer:
        """Runs a command that gives a verdict, into `stem`.json and `stem`.log."""
        file = Path(f"{stem}.json")
        ended = self._execute([*words, f"--json={file}"], options, Path(f"{stem}.log"), self.clock)
        result = read_json(file)
        verdict = {code: verdict for verdict, code in EXIT_CODES.items()}.get(ended.code)
        # A crash may exit with anything, so a pass or a failure counts only with its result.
        if verdict is None or (not result and verdict != Verdict.REFUSED):
            verdict = Verdict.INCONCLUSIVE
        reason = result.get("reason") or ended.last_line
        return Answer(verdict, f"{ended.stopped}: {reason}" if ended.stopped else reason, result)

    def look_up(self, words: Sequence[str], options: Options, log: Path) -> str:
        """Runs a command on stored runs, and returns what went wrong, if anything."""
        ended = self._execute(words, options, log, Clock(_LOOKUP_SECONDS))
        return ended.last_line if ended.code else ""


def read_json(file: Path) -> Json:
    """Empty unless the file holds an object."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(content := json.loads(file.read_bytes()), dict):
            return content
    return {}
