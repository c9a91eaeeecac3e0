"""Sets a night beside the one before, and gives its verdict."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from enum import StrEnum

from nightly.history import History, Record, Slower
from nightly.outcome import Outcome, Verdict


class Change(StrEnum):
    NEW = "new"
    STILL_THERE = "still there"
    FIXED = "fixed"
    NOT_REPLAYED = "not replayed"


@dataclass
class FindingChange:
    entry: str
    fingerprint: str
    change: Change
    verdict: Verdict
    remark: str
    first_night: str
    property: str
    summary: str
    repro: str


@dataclass
class Summary:
    night: str
    verdict: Verdict
    seed: str
    budget_seconds: float
    previous_night: str
    previous_verdicts: dict[str, str]
    entries: list[Outcome]
    findings: list[FindingChange]
    slower: list[Slower]
    accept_command: str


def _judge(
    record: Record, was_there: bool, problem: str, known: Mapping[str, str]
) -> tuple[Change, Verdict, str]:
    if problem:
        change = Change.NOT_REPLAYED
    elif record.fixed:
        return Change.FIXED, Verdict.PASS, "its replay passes"
    else:
        # A bug that pgresidue itself knows of, such as one of pgtt's, is no news on a first night.
        is_shipped = record.finding.get("known") and not record.is_accepted(known)
        change = Change.STILL_THERE if was_there or is_shipped else Change.NEW
    if record.is_accepted(known):
        reason = next(filter(None, map(known.get, record.names)), "")
        return change, Verdict.PASS, f"accepted: {reason}" if reason else "accepted"
    if not record.blamed:
        return change, Verdict.PASS, "a note" if record.finding.get("note") else "not the target's"
    return (
        change,
        Verdict.INCONCLUSIVE if record.fixed else Verdict.FAIL,
        problem or record.bisection,
    )


def compare(
    before: History,
    after: History,
    checked: Mapping[tuple[str, str], str],
    configured: Container[str],
    known: Mapping[str, Mapping[str, str]],
) -> list[FindingChange]:
    """The findings worth a line, failing ones first. `known` has every record's entry."""
    present = {(record.entry, record.fingerprint) for record in before.records if not record.fixed}
    changes = []
    for record in after.records:
        key = record.entry, record.fingerprint
        why = "was left out" if record.entry in configured else "is no longer a configured search"
        problem = checked.get(key, f"its entry {why}")
        change, verdict, remark = _judge(record, key in present, problem, known[record.entry])
        is_old_news = change == Change.FIXED and key not in present
        if is_old_news or (key not in checked and verdict != Verdict.FAIL):
            continue
        finding = record.finding
        text = [finding.get(name, "") for name in ("property", "summary")]
        repro = finding.get("reproSql") or finding.get("isolationSpec", "")
        repro = repro or finding.get("pgbenchScript", "")
        changes.append(
            FindingChange(
                *key, change, verdict, remark, record.first_night, text[0], text[1], repro
            )
        )
    return sorted(changes, key=lambda change: list(Verdict).index(change.verdict))
