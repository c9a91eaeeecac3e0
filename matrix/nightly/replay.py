"""Learns what has become of each saved finding, in as few runs as that takes."""

from collections.abc import Callable, Container, Iterator, Sequence

from nightly.history import Record, is_blamed
from nightly.outcome import Verdict
from nightly.programs import Answer, Json

# Keeps a request well under the service's limit.
_MOST_AT_ONCE = 50


def replay(
    records: Sequence[Record], run: Callable[[list[Json]], Answer], known: Container[str]
) -> Iterator[tuple[Record, str]]:
    """Updates the records, and yields each with why it could not be replayed, if it could not.

    A run does not say which saved finding led to which of its own, and a fingerprint can change.
    So a finding is fixed only by a run that passes with nothing found at all.
    """
    batches = [records[at : at + _MOST_AT_ONCE] for at in range(0, len(records), _MOST_AT_ONCE)]
    while batches:
        batch = batches.pop()
        answer = run([record.finding for record in batch])
        found = sorted(answer.result.get("findings", []), key=lambda one: is_blamed(one, known))
        by_fingerprint = {finding["fingerprint"]: finding for finding in found}
        if len(batch) == 1 and found:
            by_fingerprint = {batch[0].fingerprint: found[-1]}

        rest = []
        for record in batch:
            if finding := by_fingerprint.get(record.fingerprint):
                record.fixed, record.alias = False, finding["fingerprint"]
                is_conclusive = answer.verdict in (Verdict.PASS, Verdict.FAIL)
                record.blamed = is_blamed(finding, known) or (record.blamed and not is_conclusive)
                yield record, ""
            elif answer.verdict == Verdict.PASS and not found:
                record.fixed = True
                yield record, ""
            elif len(batch) == 1 or not answer.result or answer.result.get("cancelled"):
                yield record, answer.reason or "the replay gave no verdict"
            else:
                rest.append(record)
        if len(rest) == len(batch):
            batches += [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
        elif rest:
            batches.append(rest)
