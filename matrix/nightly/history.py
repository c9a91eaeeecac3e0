"""What one night hands to the next: every finding so far, and the latest verdicts and speeds.

It holds whole findings, so it outlives the store's retention, and a change of service.
"""

import dataclasses
import json
import os
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from nightly.config import BadInput
from nightly.programs import Json

_FORMAT = 1
# Each night's interval has 95% confidence, and a matrix has many cells.
_SLOWER_BELOW = 0.95


def names_of(finding: Json) -> list[str]:
    """Its fingerprint, and what earlier releases call it."""
    return [finding["fingerprint"], *finding.get("formerFingerprints", [])]


@dataclass
class Record:
    """A finding of one entry. Only a replay can mark it as fixed, or lift its blame."""

    entry: str
    finding: Json
    first_night: str
    blamed: bool  # It fails the night, unless it is fixed or accepted.
    fixed: bool = False
    alias: str = ""  # The fingerprint under which its latest replay showed it.
    # Of a git source: the commit that first showed it, and the one tested before that.
    commit: str = ""
    good_commit: str = ""
    bisection: str = ""  # What came of bisecting between the two.

    @property
    def fingerprint(self) -> str:
        return str(self.finding["fingerprint"])

    def is_accepted(self, known: Container[str]) -> bool:
        return any(name in known for name in self.names)

    @property
    def names(self) -> list[str]:
        return [*names_of(self.finding), self.alias]


@dataclass
class Slower:
    entry: str
    cell: str
    night: str
    before: float
    after: float


def is_blamed(finding: Json, known: Container[str]) -> bool:
    """Whether it would fail a run without our known files, from which it may be taken again."""
    if finding.get("note") or finding.get("origin") == "ORIGIN_BASELINE":
        return False
    return bool(finding.get("failsRun")) or any(name in known for name in names_of(finding))


@dataclass
class History:
    records: list[Record] = field(default_factory=list)
    verdicts: dict[str, str] = field(default_factory=dict)  # By entry.
    speeds: dict[str, dict[str, Json]] = field(default_factory=dict)  # By entry and cell.
    last_night: str = ""
    commits: dict[str, str] = field(default_factory=dict)  # By entry: the last that was tested.

    @classmethod
    def load(cls, file: Path) -> "History":
        if not file.exists():
            return cls()
        try:
            content = json.loads(file.read_bytes())
            if content.pop("format") != _FORMAT:
                raise ValueError("another release of pgresidue wrote it")
            records = [Record(**record) for record in content.pop("records")]
            if not all(record.fingerprint for record in records):
                raise ValueError("a finding has no fingerprint")
            return cls(records, **content)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            # To start afresh would forget the open findings, and turn the night green.
            raise BadInput(f"cannot read {file}, and left it as it is: {error}") from error

    def save(self, file: Path) -> None:
        temporary = file.with_suffix(".new")
        with temporary.open("w") as output:
            json.dump({"format": _FORMAT, **dataclasses.asdict(self)}, output)
            output.flush()
            os.fsync(output.fileno())
        temporary.replace(file)

    def add(
        self, entry: str, finding: Json, night: str, known: Container[str], commit: str = ""
    ) -> Record:
        """Notes what a search of that commit has found."""
        good_commit = self.commits.get(entry, "")
        blamed = is_blamed(finding, known)
        for record in self.records:
            if record.entry == entry and record.fingerprint in names_of(finding):
                if record.fixed or (blamed and not record.blamed):
                    record.finding = {**finding, "fingerprint": record.fingerprint}
                    record.blamed = blamed
                    record.fixed, record.alias = False, ""
                    record.commit, record.good_commit, record.bisection = commit, good_commit, ""
                return record
        self.records.append(
            Record(entry, finding, night, blamed, commit=commit, good_commit=good_commit)
        )
        return self.records[-1]

    def add_speeds(self, entry: str, benchmark: Json, night: str) -> list[Slower]:
        """Compares ratios to the baseline, not rates, which depend on the machine and its load."""
        latest = self.speeds.setdefault(entry, {})
        slower = []
        for cell in benchmark.get("cells", []):
            name, interval = cell["name"], cell.get("ratioInterval", {})
            if "low" not in interval or "high" not in interval:
                continue
            before = latest.get(name)
            if before and interval["high"] < before["low"] * _SLOWER_BELOW:
                slower.append(Slower(entry, name, before["night"], before["ratio"], cell["ratio"]))
            latest[name] = {"night": night, "ratio": cell["ratio"], "low": interval["low"]}
        return slower
