"""Divides what is left of the night between the entries that are still to run."""

from collections.abc import Sequence

from nightly.config import Entry

# A run also starts servers, shrinks what it finds and reports, none of which is search time.
_OVERHEAD_SECONDS = 5
_SEARCHED_SHARE = 0.9
_SHORTEST_SEARCH = 1
# However long the fixed entries are, the searches keep a third of the night.
_MOST_RESERVED = 2 / 3


def needs(entry: Entry) -> float:
    """The least time with which it is worth starting."""
    return entry.takes or _OVERHEAD_SECONDS + _SHORTEST_SEARCH


class Budget:
    """Decides once which fixed entries fit, so that no search eats what an earlier one spared."""

    def __init__(self, total: float, entries: Sequence[Entry]) -> None:
        self._kept: dict[str, float] = {}
        for entry in sorted(entries, key=lambda entry: entry.optional):
            fits = sum(self._kept.values()) + needs(entry) <= total * _MOST_RESERVED
            if fits and not entry.weight:
                self._kept[entry.name] = needs(entry)

    def reserved(self, entries: Sequence[Entry]) -> float:
        return sum(self._kept.get(entry.name, 0) for entry in entries)

    def spare(self, others: Sequence[Entry], left: float) -> float:
        """What the fixed ones of `others` leave; if builds have eaten that, some must give way."""
        spare = left - self.reserved(others)
        return spare if spare > _OVERHEAD_SECONDS else left * (1 - _MOST_RESERVED)

    def search_seconds(self, entry: Entry, others: Sequence[Entry], left: float) -> float:
        """How long `entry` may search, with `others` still to run in the time that is left."""
        spare = self.spare(others, left)
        share = spare * entry.weight / (entry.weight + sum(other.weight for other in others))
        return round(max(share * _SEARCHED_SHARE - _OVERHEAD_SECONDS, _SHORTEST_SEARCH), 1)
