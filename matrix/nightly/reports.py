"""Writes a night's summary as text, Markdown, JUnit XML and JSON."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from nightly.outcome import Verdict
from nightly.summary import Change, FindingChange, Summary

# GitHub drops a job summary of over 1 MB. The JSON has everything.
_MOST_ROWS = 200
_MOST_REPROS = 10
_LONGEST_REPRO = 20_000
_LONGEST_CELL = 1000
_JUNIT_TAGS = {
    Verdict.FAIL: "failure",
    Verdict.REFUSED: "error",
    Verdict.INCONCLUSIVE: "error",
    Verdict.LEFT_OUT: "skipped",
}


def _printable(text: str) -> str:
    return re.sub("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def headline(summary: Summary) -> str:
    counts = Counter(finding.change for finding in summary.findings)
    parts = [f"{counts[kind]} {kind}" for kind in Change if counts[kind]] or ["no findings"]
    if summary.slower:
        parts.append(f"{len(summary.slower)} slower")
    return f"{summary.verdict.upper()}: night {summary.night}, seed {summary.seed}: " + ", ".join(
        parts
    )


def _standing(finding: FindingChange) -> str:
    fails = "fails the night" if finding.verdict == Verdict.FAIL else ""
    return "; ".join(filter(None, [fails, finding.remark]))


def _failing(summary: Summary) -> list[FindingChange]:
    return [finding for finding in summary.findings if finding.verdict == Verdict.FAIL]


def text(summary: Summary) -> str:
    lines = [f"{each.verdict:<13}{each.tested}: {each.reason}" for each in summary.entries]
    lines += (
        f"{each.change:<13}{each.entry}: {each.fingerprint} ({_standing(each)}): {each.summary}"
        for each in summary.findings
    )
    lines += (
        f"{'slower':<13}{each.entry}: {each.cell}: {each.before:.2f} to {each.after:.2f} "
        "times the baseline"
        for each in summary.slower
    )
    if _failing(summary):
        lines.append(f"To accept a finding: {summary.accept_command}")
    return _printable("\n".join([*lines, headline(summary)]))


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        plain = (" ".join(cell[:_LONGEST_CELL].split()) for cell in cells)
        escaped = (re.sub(r"[\\`*_\[\]<>|&~$@#]", r"\\\g<0>", cell) for cell in plain)
        return f"| {' | '.join(escaped)} |"

    body = [line(row) for row in rows]
    if len(body) > _MOST_ROWS:
        body[_MOST_ROWS:] = [f"\n{len(body) - _MOST_ROWS} more are in summary.json."]
    return [f"## {title}\n", line(header), line(["---"] * len(header)), *body, ""] if body else []


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}\n"


def markdown(summary: Summary) -> str:
    previous = summary.previous_night
    lines = [f"# {headline(summary)}\n"]
    lines.append(f"Compared with {previous}.\n" if previous else "This is the first night.\n")
    lines += _table(
        "Entries",
        ["entry", "verdict", "before", "run", "reason"],
        (
            [e.tested, e.verdict, summary.previous_verdicts.get(e.entry, ""), e.run, e.reason]
            for e in summary.entries
        ),
    )
    lines += _table(
        "Findings",
        ["change", "entry", "fingerprint", "since", "standing", "what"],
        (
            [f.change, f.entry, f.fingerprint, f.first_night, _standing(f), f.summary]
            for f in summary.findings
        ),
    )
    lines += _table(
        "Slower",
        ["entry", "cell", "last measured", "times the baseline then", "now"],
        ([s.entry, s.cell, s.night, f"{s.before:.2f}", f"{s.after:.2f}"] for s in summary.slower),
    )
    for finding in _failing(summary)[:_MOST_REPROS]:
        if len(finding.repro) <= _LONGEST_REPRO:
            lines += [f"## Repro of {finding.fingerprint}\n", _fenced(finding.repro, "sql")]
    if _failing(summary):
        lines += ["To accept a finding:\n", _fenced(summary.accept_command, "sh")]
    return _printable("\n".join(lines))


def junit(summary: Summary) -> bytes:
    suite = ElementTree.Element("testsuite", name="nightly")
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="seed", value=summary.seed)
    cases = [("entries", e.entry, e.seconds, e.verdict, e.reason, "") for e in summary.entries]
    cases += (
        (f"findings.{f.entry}", f.fingerprint, 0, f.verdict, f"{f.change}: {f.summary}", f.repro)
        for f in summary.findings
    )
    for group, name, seconds, verdict, message, detail in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"nightly.{group}", name=name, time=str(seconds)
        )
        if tag := _JUNIT_TAGS.get(verdict):
            problem = ElementTree.SubElement(case, tag, message=_printable(message))
            # Several viewers show the text alone.
            problem.text = _printable(f"{message}\n\n{detail}".strip())
            if tag != "skipped":
                problem.set("type", verdict)
    suite.set("tests", str(len(cases)))
    suite.set("time", f"{sum(entry.seconds for entry in summary.entries):.1f}")
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    return bytes(ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True))


def write(summary: Summary, folder: Path) -> None:
    (folder / "summary.json").write_text(json.dumps(dataclasses.asdict(summary), indent=2))
    (folder / "summary.md").write_text(markdown(summary), encoding="utf-8")
    (folder / "summary.xml").write_bytes(junit(summary))
