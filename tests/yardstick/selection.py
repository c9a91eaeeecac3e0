"""Chooses, from PostgreSQL's source alone, the lines that are there for temporary relations."""

import re
from pathlib import Path

_WHOLE_FILES = {"src/backend/storage/buffer/localbuf.c"}
# The commit-time truncation, and the temporary namespace.
_WHOLE_FUNCTIONS = re.compile(
    r"^(\w*on_commit_actions?|heap_truncate\w*|RelationTruncateIndexes"
    r"|\w*Temp(Toast|Table)?Namespace\w*|RemoveTempRelations\w*|AtEO\w*Xact_Namespace)\("
)
_ABOUT_TEMPORARY = (
    r"RELPERSISTENCE_TEMP|RELATION_IS_OTHER_TEMP|RELATION_IS_LOCAL\b|RelationUsesLocalBuffers"
    r"|rd_islocaltemp|BufferIsLocal|SmgrIsTemp|BackendIsTemp|ONCOMMIT_(?!NOOP;)|is\w*Temp\w*Namespace"
    r"|ACCESSEDTEMPNAMESPACE|myTemp\w*Namespace|isQueryUsingTempRelation"
)
_MENTION = re.compile(_ABOUT_TEMPORARY)
_NEGATED = re.compile(rf"!\(?\w*(?:{_ABOUT_TEMPORARY})|!= (?:RELPERSISTENCE_TEMP|myTemp)")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip("\t"))


def _body(lines: list[str], head: int) -> range:
    """What an if, else or case governs. pgindent makes that a matter of indentation."""
    end = head + 1
    while end < len(lines):
        text = lines[end].strip()
        if text and text[0] not in "{#" and _depth(lines[end]) <= _depth(lines[head]):
            return range(
                head + 1, end + (text == "}" and _depth(lines[end]) == _depth(lines[head]))
            )
        end += 1
    return range(head + 1, end)


def lines_in(text: str) -> set[int]:
    """Each line that mentions such a relation, and what runs only if it is one. From 1."""
    lines = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    chosen: set[int] = set()
    for at, line in enumerate(lines):
        if _WHOLE_FUNCTIONS.match(line):
            chosen.update(range(at, lines.index("}", at)))
        if not _MENTION.search(line):
            continue
        chosen.add(at)
        head = at
        while lines[head - 1].rstrip().endswith(("&&", "||")):
            head -= 1
        if not re.match(r"\s*(else if|if|case)\b", lines[head]):
            continue
        body = _body(lines, head)
        if not _NEGATED.search(line):
            chosen.update(body)
        elif lines[body.stop].strip() == "else":
            chosen.update(_body(lines, body.stop))
    return {at + 1 for at in chosen}


def select(source: Path) -> dict[str, set[int]]:
    """By file. It may hold lines without code; gcov tells those apart."""
    chosen = {}
    for file in sorted((source / "src/backend").rglob("*.c")):
        name, text = str(file.relative_to(source)), file.read_text(errors="replace")
        if lines := set(range(1, text.count("\n") + 1)) if name in _WHOLE_FILES else lines_in(text):
            chosen[name] = lines
    return chosen
