"""What became of an entry, and of the night."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    FAIL = "fail"
    REFUSED = "refused"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"
    LEFT_OUT = "left out"


EXIT_CODES = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.REFUSED: 2, Verdict.INCONCLUSIVE: 3}


@dataclass
class Outcome:
    entry: str
    verdict: Verdict
    reason: str
    run: str = ""
    seconds: float = 0
    files: list[str] = field(default_factory=list)  # Relative to the night's folder.
    commit: str = ""  # Of a git source.

    @property
    def tested(self) -> str:
        return f"{self.entry} at {self.commit[:10]}" if self.commit else self.entry


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A night in which nothing ran has not passed."""
    present = set(verdicts) - {Verdict.LEFT_OUT}
    return next((verdict for verdict in Verdict if verdict in present), Verdict.INCONCLUSIVE)
