"""Prints how many of selection.py's lines a search executes, and PostgreSQL's suites."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from selection import select

Place = tuple[str, int]


@dataclass
class Counts:
    lines: dict[Place, int] = field(default_factory=dict)
    branches: dict[Place, list[int]] = field(default_factory=lambda: defaultdict(list))


def pgresidue(work: Path, *words: str) -> Any:
    report = work / "report.json"
    command = [os.environ["PGRESIDUE_BINARY"], *words, f"--state-dir={work}", f"--json={report}"]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 2:
        sys.exit(2)
    return json.loads(report.read_text())


def read_lcov(file: Path) -> Counts:
    counts, name = Counts(), ""
    for line in file.read_text().splitlines():
        key, _, value = line.partition(":")
        numbers = value.replace("-", "0").split(",")
        if key == "SF":
            name = value
        elif key == "DA":
            counts.lines[name, int(numbers[0])] = int(numbers[1])
        elif key == "BRDA":
            counts.branches[name, int(numbers[0])].append(int(numbers[3]))
    return counts


def run_suites(source: Path, install: Path, suite: Path, work: Path) -> Counts:
    """On the same build, from copies that the user nobody can run."""
    shutil.copytree(install, work / "install", symlinks=True)
    shutil.copytree(source / "src/test/isolation", work / "isolation")
    shutil.copytree(suite, work / "regress")
    user = 65534 if os.geteuid() == 0 else None
    if user:
        subprocess.run(["chown", "-R", str(user), work], check=True)
    drivers = work / "install/lib/postgresql/pgxs/src/test"
    environment = {
        "PATH": "/usr/bin:/bin",
        "GCOV_PREFIX": str(work / "counts"),
        "LD_LIBRARY_PATH": str(work / "install/lib"),
    }
    for folder, driver, schedule in (
        ("regress", "pg_regress", "parallel_schedule"),
        ("isolation", "pg_isolation_regress", "isolation_schedule"),
    ):
        print(f"running the {folder} suite", file=sys.stderr)
        words = [
            f"--bindir={work}/install/bin",
            "--dlpath=.",
            "--temp-instance=instance",
            "--no-locale",
            f"--schedule={schedule}",
        ]
        done = subprocess.run(
            [drivers / folder / driver, *words],
            cwd=work / folder,
            env=environment,
            user=user,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"the {folder} suite failed:\n{done.stdout[-1500:]}{done.stderr}")

    counts, notes = Counts(), work / "install/share/postgresql/gcov-notes"
    gcov = Path(os.environ["PGRESIDUE_TOOLCHAIN"]) / "bin/x86_64-conda-linux-gnu-gcov"
    for data in (work / "counts").rglob("*.gcda"):
        unit = Path(str(data).rsplit("/tree/", 1)[1])
        shutil.copy(notes / unit.with_suffix(".gcno"), data.parent)
        report = json.loads(subprocess.check_output([gcov, "-jtb", data]))
        for file in report["files"]:
            for line in file["lines"] if file["file"] == unit.with_suffix(".c").name else []:
                place = str(unit.with_suffix(".c")), line["line_number"]
                counts.lines[place] = counts.lines.get(place, 0) + line["count"]
                counts.branches[place] += [branch["count"] for branch in line["branches"]]
    return counts


def share(hits: list[int], total: int) -> str:
    taken = sum(map(bool, hits))
    return f"{taken} of {total} ({100 * taken / total:.1f}%)"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        stock = pgresidue(work, "verify", "--no-patch", "--scenarios=1")
        cached = pgresidue(work, "cache", "list")["builds"]
        entry = next(each for each in cached if each["title"] == "the source of PostgreSQL 18")
        source = Path(entry["path"]) / "tree"
        title = f"PostgreSQL {stock['target']['version']} (assertions)"
        suite = Path(next(each for each in cached if each["title"] == title)["path"]) / "regress"
        chosen = select(source)
        covered = [f"--cover={name}" for name in chosen]
        run = pgresidue(
            work, "verify", "--no-patch", *covered, f"--lcov={work}/search.info", *sys.argv[1:]
        )
        search = read_lcov(work / "search.info")
        suites = run_suites(source, Path(run["target"]["install"]), suite, work)

    places = [place for place in search.lines if place[1] in chosen[place[0]]]
    print("Lines that the search missed; + marks those that the suites execute:")
    for name, line in places:
        if not search.lines[name, line]:
            text = (source / name).read_text(errors="replace").split("\n")[line - 1].strip()
            print("+" if suites.lines.get((name, line)) else " ", f"{name}:{line}: {text}")
    branches = sum(len(search.branches[place]) for place in places)
    print(f"\n{run['stats']['scenarios']} scenarios with seed {run['seed']}: {run['reason']}")
    for title, counts in ("the search", search), ("the suites", suites):
        lines = share([counts.lines.get(place, 0) for place in places], len(places))
        ways = share([way for place in places for way in counts.branches[place]], branches)
        print(f"{title}: lines {lines}, branches {ways}")


if __name__ == "__main__":
    main()
