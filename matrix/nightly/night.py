"""One night: the replays, then the entries. The history is saved after each step."""

import itertools
import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nightly.budget import Budget, needs
from nightly.config import FINDING_COMMANDS, Entry, Options
from nightly.history import History, Slower
from nightly.outcome import Outcome, Verdict
from nightly.programs import Answer, Cli, Json, commit_of, execute, read_json, verdict_of
from nightly.replay import replay

_REPORTS = {"junit": "xml", "markdown": "md", "html": "html"}
_BENCHMARK_REPORTS = {"csv": "csv", "chart": "svg"}


def say(text: str) -> None:
    print(f"nightly: {text}", file=sys.stderr, flush=True)


def _is_whole(report: Json) -> bool:
    """Whether the control passed, and every trial caught its fault or passed."""
    trials = [trial for fault in report["faults"] for trial in fault.get("trials", [])]
    return (
        not report.get("incomplete")
        and report.get("control", {}).get("verdict") == "VERDICT_PASS"
        and all(trial.get("caught") or trial.get("verdict") == "VERDICT_PASS" for trial in trials)
    )


@dataclass
class Night:
    name: str
    seed: int
    folder: Path
    cli: Cli
    budget: Budget
    history: History
    history_file: Path
    known_file: Path | None
    known: dict[str, dict[str, str]]  # By entry and fingerprint: why it is accepted.
    outcomes: list[Outcome] = field(default_factory=list)
    slower: list[Slower] = field(default_factory=list)
    # By entry and fingerprint: why a finding could not be replayed, or "" if it was seen or was.
    checked: dict[tuple[str, str], str] = field(default_factory=dict)

    def labels(self, entry: Entry) -> dict[str, str]:
        return {"night": self.name, "entry": entry.name}

    def replay(self, entry: Entry) -> None:
        records = [record for record in self.history.records if record.entry == entry.name]
        if not records or entry.command not in FINDING_COMMANDS:
            return
        say(f"{entry.name}: replaying {len(records)} earlier finding(s)")
        numbers = itertools.count(1)

        def run(findings: list[Json]) -> Answer:
            if not self.cli.clock.left():
                return Answer(Verdict.INCONCLUSIVE, self.cli.clock.why_stopped(), {})
            stem = self._stem(entry, f"replay-{next(numbers)}")
            saved = Path(f"{stem}-input.json")
            saved.write_text(json.dumps({"findings": findings}))
            options = self._options(entry, entry.replay_options, takes_known=True)
            return self.cli.job(["replay", str(saved)], options, stem)

        for record, problem in replay(records, run, self.known[entry.name]):
            self.checked[entry.name, record.fingerprint] = problem
        self.history.save(self.history_file)
        self._bisect(entry)

    def _bisect(self, entry: Entry) -> None:
        """Names the first bad commit of each new finding. What does not fit waits a night."""
        for record in self.history.records:
            is_open = (
                record.blamed
                and not record.fixed
                and not record.is_accepted(self.known[entry.name])
            )
            has_range = record.commit and record.good_commit not in ("", record.commit)
            if record.entry != entry.name or not is_open or not has_range or record.bisection:
                continue
            if not self.cli.clock.left():
                return
            say(f"{entry.name}: bisecting {record.fingerprint}")
            stem = self._stem(entry, f"bisect-{record.fingerprint}")
            saved = Path(f"{stem}-input.json")
            saved.write_text(json.dumps(record.finding))
            options = {
                key: value
                for key, value in entry.replay_options.items()
                if key not in ("known", "expect", "strict")
            }
            options |= {"good": (record.good_commit,), "bad": (record.commit,)}
            answer = self.cli.job(
                ["bisect", str(saved)], self._options(entry, options, takes_known=False), stem
            )
            if self.cli.clock.left() or answer.verdict == Verdict.PASS:
                record.bisection = answer.reason
                self.history.save(self.history_file)

    def run(self, entries: Sequence[Entry]) -> None:
        for at, entry in enumerate(entries):
            start = time.monotonic()
            outcome = self._unfit(entry) or self._run(entry, entries[at + 1 :])
            outcome.seconds = round(time.monotonic() - start, 1)
            self._bisect(entry)
            self._finish(entry, outcome)

    def run_campaign(
        self, command: Sequence[str], plan: dict[str, Json], entries: Sequence[Entry]
    ) -> None:
        """Runs those of the entries that are in the plan, and leaves time for the others."""
        clock = self.cli.clock
        others = [entry for entry in entries if entry.name not in plan]
        left = self.budget.spare(others, clock.left())
        spread = []
        for entry in entries:
            if entry.name in plan and (unfit := self._unfit(entry)):
                self._finish(entry, unfit)
            elif entry.name in plan:
                spread.append(entry)
        if not spread:
            return
        for entry in spread:
            if entry.weight:
                rest = [other for other in spread if other is not entry]
                # The machines' builds cannot be waited for beforehand, so they get a quarter.
                duration = self.budget.search_seconds(entry, rest, left * 0.75)
                plan[entry.name]["spec"]["verification"]["durationSeconds"] = duration
        file, log = self.folder / "plan.json", self.folder / "campaign.log"
        file.write_text(json.dumps({"entries": [plan[entry.name] for entry in spread]}, indent=2))
        say(f"running {len(spread)} entries as a campaign")
        with (self.folder / "campaign.json").open("wb") as output:
            words = [*command, f"--timeout={max(left, 1):.0f}s", str(file)]
            ended = execute(words, self.cli.folder, log, clock, output=output)
        runs = read_json(self.folder / "campaign.json")
        for entry in spread:
            if name := runs.get(entry.name):
                self._finish(entry, self._collect(entry, name))
            else:
                verdict = Verdict.REFUSED if ended.code == 2 else Verdict.INCONCLUSIVE
                reason = f"the campaign gave no run: {ended.stopped or ended.last_line}"
                self._finish(entry, Outcome(entry.name, verdict, reason))

    def _stem(self, entry: Entry, name: str) -> Path:
        folder = self.folder / "entries" / entry.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def _corpus(self, entry: Entry) -> Path:
        """Beside the history, so that each night starts where the last one ended."""
        folder = self.history_file.absolute().with_name("corpus")
        folder.mkdir(exist_ok=True)
        return folder / entry.name

    def _options(self, entry: Entry, options: Options, takes_known: bool) -> Options:
        labels = tuple(f"{key}={value}" for key, value in self.labels(entry).items())
        result = {**options, "label": options.get("label", ()) + labels}
        if takes_known and self.known_file:
            result["known"] = (*options.get("known", ()), str(self.known_file))
        return result

    def _unfit(self, entry: Entry) -> Outcome | None:
        clock = self.cli.clock
        if clock.interrupted:
            return Outcome(entry.name, Verdict.INCONCLUSIVE, f"not run: {clock.why_stopped()}")
        if clock.left() >= needs(entry):
            return None
        reason = f"did not fit: it needs {needs(entry):.0f}s, and {int(clock.left())}s were left"
        verdict = Verdict.LEFT_OUT if entry.optional else Verdict.INCONCLUSIVE
        return Outcome(entry.name, verdict, reason)

    def _run(self, entry: Entry, later: Sequence[Entry]) -> Outcome:
        if entry.command == "program":
            return self._run_program(entry)
        options = dict(self._options(entry, entry.options, entry.command in ("verify", "replay")))
        if entry.command in ("verify", "faults"):
            options["seed"] = (str(self.seed),)
        if entry.weight:
            if stopped := self._build(entry, options) or self._unfit(entry):
                return stopped
            duration = self.budget.search_seconds(entry, later, self.cli.clock.left())
            options["duration"] = (f"{duration}s",)
        if entry.command == "verify" and entry.weight and "target" not in options:
            options.setdefault("corpus", (str(self._corpus(entry)),))
        say(f"{entry.name}: running" + (f" for {options['duration'][0]}" if entry.weight else ""))
        answer = self.cli.job([entry.command, *entry.words], options, self._stem(entry, "result"))
        if entry.command == "faults":
            return self._judge_faults(entry, answer)
        return self._take(entry, answer)

    def _build(self, entry: Entry, options: Options) -> Outcome | None:
        """Has the servers built first, since a search's duration does not count that."""
        if options.keys() & {"install", "dsn"} and "extension" not in options:
            return None
        say(f"{entry.name}: building")
        stem = self._stem(entry, "build")
        brief = {**options, "scenarios": ("1",), "jobs": ("1",), "regress": ()}
        answer = self.cli.job(["verify"], brief, stem)
        if answer.verdict == Verdict.REFUSED or not self.cli.clock.left():
            if answer.verdict == Verdict.PASS:
                answer.verdict, answer.reason = Verdict.INCONCLUSIVE, self.cli.clock.why_stopped()
            return self._take(entry, answer)
        if answer.verdict == Verdict.FAIL:
            self._note(entry, answer.result)
        elif "name" in answer.result:
            self.cli.look_up(["runs", "delete", answer.result["name"]], {}, Path(f"{stem}.log"))
        return None

    def _run_program(self, entry: Entry) -> Outcome:
        say(f"{entry.name}: running")
        of_the_service = ("PGRESIDUE_SERVER", "PGRESIDUE_TOKEN", "PGRESIDUE_TLS_CA")
        ended = execute(
            entry.words,
            self.cli.folder,
            self._stem(entry, "result.log"),
            self.cli.clock,
            environment={k: v for k, v in os.environ.items() if k not in of_the_service},
            stop_group=True,
        )
        verdict = Verdict.FAIL if ended.code else Verdict.PASS
        if ended.stopped or ended.code == 3:
            verdict = Verdict.INCONCLUSIVE
        return self._store(entry, Outcome(entry.name, verdict, ended.stopped or ended.last_line))

    def _store(self, entry: Entry, outcome: Outcome) -> Outcome:
        """Keeps a program's outcome as a run, for the pages. That needs the role admin."""
        run = {
            "state": "STATE_FINISHED",
            "verdict": f"VERDICT_{outcome.verdict.name}",
            "reason": outcome.reason,
            "namedTarget": "program",
            "labels": self.labels(entry),
        }
        file = self._stem(entry, "result.json")
        file.write_text(json.dumps(run))
        words = ["runs", "merge", str(file), f"--json={file}"]
        self.cli.look_up(words, {}, self._stem(entry, "reports.log"))
        outcome.run = read_json(file).get("name", "")
        return outcome

    def _judge_faults(self, entry: Entry, answer: Answer) -> Outcome:
        report = answer.result
        if "faults" not in report:
            return Outcome(entry.name, answer.verdict, answer.reason)
        faults, control = report.get("faults", []), report.get("control", {})
        parts = [f"caught {report.get('caught', 0)} of {len(faults)} faults"]
        missed = [
            fault["fault"]["name"]
            for fault in faults
            if not all(trial.get("caught") for trial in fault.get("trials", []))
        ]
        if missed:
            parts.append("not caught: " + ", ".join(missed))
        if control and control.get("verdict") != "VERDICT_PASS":
            parts.append("with no fault: " + self._collect(entry, control["run"], "control").reason)
        if report.get("incomplete"):
            is_late = not self.cli.clock.left()
            parts.append(self.cli.clock.why_stopped() if is_late else report["incomplete"])
        verdict = answer.verdict
        if missed and set(missed) <= set(entry.may_miss) and _is_whole(report):
            verdict = Verdict.PASS
            parts.append("each of those is listed in may-miss")
        return Outcome(entry.name, verdict, "; ".join(parts))

    def _collect(self, entry: Entry, name: str, stem: str = "result") -> Outcome:
        file, log = self._stem(entry, f"{stem}.json"), self._stem(entry, "reports.log")
        problem = self.cli.look_up(["runs", "show", name, f"--json={file}"], {}, log)
        run = read_json(file)
        return self._take(entry, Answer(verdict_of(run), run.get("reason", problem), run))

    def _note(self, entry: Entry, run: Json) -> None:
        commit = commit_of(run)
        for finding in run.get("findings", []):
            record = self.history.add(
                entry.name, finding, self.name, self.known[entry.name], commit
            )
            self.checked[entry.name, record.fingerprint] = ""
        self.slower += self.history.add_speeds(entry.name, run.get("benchmark", {}), self.name)
        self.history.save(self.history_file)

    def _take(self, entry: Entry, answer: Answer) -> Outcome:
        """Notes what a run has found and measured, and writes its reports."""
        run = answer.result
        self._note(entry, run)
        outcome = Outcome(entry.name, answer.verdict, answer.reason, run.get("name", ""))
        outcome.commit = commit_of(run)
        if outcome.commit and answer.verdict in (Verdict.PASS, Verdict.FAIL):
            self.history.commits[entry.name] = outcome.commit
        if not outcome.run:
            return outcome
        formats = _REPORTS | (_BENCHMARK_REPORTS if run.get("benchmark", {}).get("cells") else {})
        files = {key: (str(self._stem(entry, f"report.{end}")),) for key, end in formats.items()}
        log = self._stem(entry, "reports.log")
        if problem := self.cli.look_up(["runs", "show", outcome.run], files, log):
            outcome.reason += f"; its reports are missing: {problem}"
            if outcome.verdict == Verdict.PASS:
                outcome.verdict = Verdict.INCONCLUSIVE
        # The store may be gone by the morning, as on a CI runner.
        for artifact in run.get("artifacts", []) if outcome.verdict != Verdict.PASS else []:
            copy = self._stem(entry, "artifact-" + artifact["name"].replace("/", "_"))
            self.cli.look_up(["runs", "show", outcome.run], {"artifact": (artifact["name"],)}, copy)
        return outcome

    def _finish(self, entry: Entry, outcome: Outcome) -> None:
        files = sorted(self.folder.glob(f"entries/{entry.name}/*"))
        outcome.files = [str(file.relative_to(self.folder)) for file in files]
        self.outcomes.append(outcome)
        say(f"{entry.name}: {outcome.verdict}: {outcome.reason}")
