"""Reads and checks the matrix, and the known-findings files that it names."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Options = Mapping[str, tuple[str, ...]]

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_TIME = 7 * 86400
_OURS = {"seed", "shard", "server", "state-dir", "tls-ca", "detach", "help", "print-request"}
_OURS |= {"json", "junit", "markdown", "html", "csv", "chart"}
_OF_A_SEARCH = {"duration", "scenarios", "jobs", "table-kinds", "fail-fast", "skip", "vary"}
_OF_A_SEARCH |= {"require-skips", "regress", "global-tables", "dialect"}
_OF_A_SEARCH |= {
    "only",
    "coverage",
    "require-coverage",
    "cover",
    "lcov",
    "sql",
    "corpus",
    "no-steering",
}
# Those whose findings are kept and replayed.
FINDING_COMMANDS = ("verify", "faults", "replay")


class BadInput(Exception):
    """The caller's mistake, in a message that names the cause."""


@dataclass(frozen=True)
class Entry:
    name: str
    command: str = "verify"  # Or "faults", "bench", "replay" or "program".
    options: Options = field(default_factory=dict)  # The command's flags.
    words: tuple[str, ...] = ()  # A program's command line, the faults to try, or the scripts.
    weight: float = 0  # Its share of the spare time; 0 if its size is fixed.
    takes: float = 0  # The seconds that an entry of a fixed size needs.
    optional: bool = False
    shards: int = 0
    may_miss: tuple[str, ...] = ()  # The faults whose miss does not fail the night.

    @property
    def replay_options(self) -> Options:
        """The flags with which `replay` gets the server on which this entry finds things."""
        if self.command == "faults":
            source = {key: value for key, value in self.options.items() if key == "postgres"}
            return {**source, "seeded-fault": ("none",), "strict": ("true",)}
        options = {key: value for key, value in self.options.items() if key not in _OF_A_SEARCH}
        # A replay has no default target, and a search does.
        if options.keys().isdisjoint({"postgres", "install", "dsn", "target"}):
            options["postgres"] = ("18",)
        return options


@dataclass(frozen=True)
class Config:
    folder: Path  # Paths are relative to it.
    budget: float
    known: Path
    keep_nights: int
    entries: tuple[Entry, ...]


def seconds(text: object) -> float:
    """Reads a time such as "90s" or "1h30m"."""
    part = r"(\d+(?:\.\d+)?)(ms|[smhd])"
    if not isinstance(text, str) or not re.fullmatch(f"(?:{part})+", text):
        raise BadInput(f'{text!r} is not a time such as "90s" or "1h30m"')
    total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    if not 0 < total <= _LONGEST_TIME:
        raise BadInput(f"{text} must be above zero and at most 7d")
    return total


def read_text(file: Path) -> str:
    content = file.read_bytes()
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def known_findings(file: Path) -> dict[str, str]:
    """The reasons by fingerprint, from a known-findings file or a run's JSON."""
    try:
        content = json.loads(read_text(file))
        if not {"formatVersion", "format_version", "findings", "verdict"} & content.keys():
            raise ValueError("it lists no findings")
        listed = (item.get("finding", item) for item in content.get("findings", []))
        return {item["fingerprint"].strip(): item.get("reason", "") for item in listed}
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise BadInput(f"{file} is not a known-findings file: {error}") from error


def _count(table: dict[str, Any], key: str, default: int, most: int) -> int:
    if key not in table:
        return default
    value = table.pop(key)
    if type(value) is not int or not 1 <= value <= most:
        raise BadInput(f"{key} must be a whole number from 1 to {most}")
    return value


def _words(key: str, value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) and "\0" not in str(item) for item in items):
        raise BadInput(f"{key} must be a text, a number, true, false or a list of those")
    return tuple(str(item).lower() if isinstance(item, bool) else str(item) for item in items)


def _entry(name: str, table: object) -> Entry:
    if not re.fullmatch(r"\w[\w.-]{0,62}", name, re.ASCII):
        raise BadInput("a name has 1 to 63 letters, digits and _.- and starts with neither . nor -")
    if not isinstance(table, dict):
        raise BadInput("it must be a table")
    optional = table.pop("optional", False)
    if not isinstance(optional, bool):
        raise BadInput("optional must be true or false")
    takes = seconds(table.pop("takes")) if "takes" in table else 0
    if "program" in table:
        program = _words("program", table.pop("program"))
        if table or not program:
            raise BadInput("program needs a list of words, and goes only with takes and optional")
        return Entry(name, "program", words=program, takes=takes, optional=optional)

    command = table.pop("command", "verify")
    if command not in ("verify", "faults", "bench", "replay"):
        raise BadInput("command must be verify, faults, bench or replay")
    is_elastic = command == "verify" and not table.keys() & {"duration", "scenarios"}
    if (is_elastic and takes) or (not is_elastic and "weight" in table):
        raise BadInput("a search with no duration or scenarios has a weight; all else has takes")
    if command != "verify" and "shards" in table:
        raise BadInput("only a search has shards")
    weight = _count(table, "weight", 1, 1000) if is_elastic else 0
    shards = _count(table, "shards", 0, 10_000)
    words = _words("only", table.pop("only", [])) if command == "faults" else ()
    may_miss = _words("may-miss", table.pop("may-miss", [])) if command == "faults" else ()
    if command == "replay":
        # With "./", no name is taken for a flag or a stored run.
        words = tuple(
            os.path.join(".", name) for name in _words("scripts", table.pop("scripts", []))
        )
        if not words:
            raise BadInput("replay needs scripts, a list of files")
    for key in table:
        if key in _OURS or not re.fullmatch(r"[a-z][a-z-]+", key):
            raise BadInput(f"{key} cannot be set in an entry")
    if command == "verify" and "duration" in table:
        takes = max(takes, seconds(table["duration"]))
    options = {key: _words(key, value) for key, value in table.items()}
    return Entry(name, command, options, words, weight, takes, optional, shards, may_miss)


def load(file: Path) -> Config:
    where = str(file)
    try:
        table = tomllib.loads(read_text(file))
        budget = seconds(table.pop("budget", "1h"))
        known = table.pop("known", "known.json")
        keep_nights = _count(table, "keep-nights", 90, 100_000)
        tables = table.pop("entries", None)
        if table:
            raise BadInput(f"there is no key {next(iter(table))}")
        if not isinstance(known, str) or not known:
            raise BadInput("known must be a file's name")
        if not isinstance(tables, dict) or not 1 <= len(tables) <= 500:
            raise BadInput("it needs from 1 to 500 tables [entries.NAME]")
        entries = []
        for name, entry in tables.items():
            where = f"{file}: entry {name}"
            entries.append(_entry(name, entry))
    except (OSError, ValueError, BadInput) as error:
        raise BadInput(f"{where}: {error}") from error
    folder = file.absolute().parent
    return Config(folder, budget, folder / known, keep_nights, tuple(entries))
