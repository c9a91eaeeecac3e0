"""Turns an entry's flags into an entry of a campaign's plan, as docs/campaigns.md describes it."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from nightly_job.config import BadInput, Entry, seconds
from nightly_job.programs import Json

_SWITCHES = {"no-patch", "fail-fast", "strict", "require-skips", "regress", "indexes", "no-pin"}
_LISTS = {"table-kinds", "skip", "workload", "tables"}
_SUBJECT = {
    "no-patch": "noPatch",
    "base": "baseRef",
    "table-am": "tableAm",
    "configure-arg": "configureArgs",
    "initdb-arg": "initdbArgs",
    "session-sql": "sessionSql",
}
_JOBS = {
    "verify": {
        "scenarios": "scenarios",
        "jobs": "jobs",
        "table-kinds": "tableKinds",
        "skip": "skip",
        "fail-fast": "failFast",
        "strict": "strict",
        "require-skips": "requireSkips",
        "regress": "regress",
    },
    "bench": {
        "workload": "workloads",
        "tables": "tables",
        "table-kinds": "tableKinds",
        "indexes": "indexes",
        "touched": "touched",
        "preset": "preset",
        "rounds": "rounds",
        "fail-below": "failBelow",
        "no-pin": "noPin",
    },
}
_SERVERS = {
    "postgres": ("target", "source"),
    "install": ("target", "install"),
    "baseline-postgres": ("baseline", "source"),
    "baseline-install": ("baseline", "install"),
}
_TIMES = {("verify", "duration"): "durationSeconds", ("bench", "round-time"): "roundSeconds"}


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _value(key: str, values: tuple[str, ...]) -> object:
    """Protobuf's JSON takes numbers as strings, so they stay as they were written."""
    if key in _SWITCHES:
        if values[-1] not in ("true", "false"):
            raise BadInput(f"{key} must be true or false")
        return values[-1] == "true"
    if key in _LISTS:
        return _items(",".join(values))
    return list(values) if key in ("configure-arg", "initdb-arg", "session-sql") else values[-1]


def _pairs(values: tuple[str, ...]) -> list[tuple[str, str]]:
    if not all("=" in value for value in values):
        raise BadInput("a setting or label must be NAME=VALUE")
    return [(name, value) for name, _, value in (text.partition("=") for text in values)]


def _location(text: str, folder: Path) -> str:
    is_version_or_url = re.match(r"\d+$|[^/]*:", text)
    return text if is_version_or_url else str(folder / text)


def plan_entry(
    entry: Entry, folder: Path, seed: int, known: Mapping[str, str], labels: Mapping[str, str]
) -> Json:
    """Raises BadInput for a flag that sends a file or a secret, since a plan holds neither."""
    subject: Json = {}
    job: Json = {}
    planned: Json = {"name": entry.name, "labels": dict(labels)}
    for key, values in entry.options.items():
        if not values or key in ("known", "verbose"):
            continue
        if key in _SUBJECT:
            subject[_SUBJECT[key]] = _value(key, values)
        elif key in _JOBS[entry.command]:
            job[_JOBS[entry.command][key]] = _value(key, values)
        elif (entry.command, key) in _TIMES:
            job[_TIMES[entry.command, key]] = seconds(values[-1])
        elif key in _SERVERS:
            side, kind = _SERVERS[key]
            if side in subject:
                raise BadInput(f"entry {entry.name} has more than one {side}")
            subject[side] = {kind: _location(values[-1], folder)}
        elif key == "patch":
            subject["patches"] = [{"path": str(folder / value)} for value in values]
        elif key == "extension":
            subject["extensions"] = [_location(value, folder) for value in values]
        elif key in ("set", "set-both", "seeded-fault"):
            pairs = [("seeded_fault", values[-1])] if key == "seeded-fault" else _pairs(values)
            field = "sharedSettings" if key == "set-both" else "targetSettings"
            subject.setdefault(field, []).extend({"name": n, "value": v} for n, v in pairs)
        elif key == "vary" and entry.command == "verify":
            job["vary"] = [{"name": n, "values": _items(v)} for n, v in _pairs(values)]
        elif key == "vary":
            axes = [[{"name": n, "value": one} for one in _items(v)] for n, v in _pairs(values)]
            job["variants"] = [{"settings": list(each)} for each in itertools.product(*axes)]
        elif key == "label":
            planned["labels"].update(_pairs(values))
        elif key == "target":
            planned["namedTarget"] = values[-1]
        else:
            raise BadInput(f"entry {entry.name}: a campaign cannot take {key}; use a named target")
    if "seeded-fault" in entry.options:
        subject["seededFaults"] = True
    if entry.command == "verify":
        job |= {"seed": str(seed), "known": [{"fingerprint": each} for each in known]}
    planned["spec"] = {"verification" if entry.command == "verify" else "benchmark": job}
    if subject:
        planned["spec"]["subject"] = subject
    return planned
