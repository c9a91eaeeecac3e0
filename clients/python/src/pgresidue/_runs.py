"""Shorthands for the commonest requests, and for judging a result in a test.

Each returns a request like that of the command of its name. Set any other field on the result.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from typing_extensions import Unpack

from pgresidue import v1
from pgresidue._endpoint import StrPath


class Servers(TypedDict, total=False):
    """What every request takes, beside its own arguments."""

    # A version, a folder or GIT_URL#REF; or a prefix. Both are on the service's host.
    postgres: str | None
    install: StrPath | None
    named_target: str
    # The baseline: a commit of the git source, or a prefix.
    base: str
    baseline_install: StrPath | None
    # Files here, which are sent with the request. `setup_sql` takes dumps too.
    patches: Iterable[StrPath]
    setup_sql: Iterable[StrPath]
    known: Iterable[StrPath]
    settings: Mapping[str, str] | None
    labels: Mapping[str, str] | None


def _files(paths: Iterable[StrPath], absolute: bool = False) -> list[v1.File]:
    if isinstance(paths, str):
        raise TypeError("patches, known and the like must be lists of files")
    return [
        v1.File(name=os.path.abspath(path) if absolute else path.name, content=path.read_bytes())
        for path in map(Path, paths)
    ]


def _request(spec: v1.RunSpec, servers: Servers) -> v1.Run:
    if unknown := servers.keys() - Servers.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    postgres, install = servers.get("postgres"), servers.get("install")
    named_target = servers.get("named_target", "")
    if sum((postgres is not None, install is not None, bool(named_target))) > 1:
        raise ValueError("give only one of postgres, install and named_target")
    if "" in (postgres, install):
        raise ValueError("the target is an empty string")

    run = v1.Run(spec=spec, named_target=named_target, labels=servers.get("labels"))
    subject = run.spec.subject
    if postgres is not None:
        is_path = not postgres.isdigit() and os.path.exists(postgres)
        subject.target.source = os.path.abspath(postgres) if is_path else postgres
    if install is not None:
        subject.target.install = os.path.abspath(install)
    if base := servers.get("base"):
        subject.base_ref = base
    if baseline := servers.get("baseline_install"):
        subject.baseline.install = os.path.abspath(baseline)
    for patch in _files(servers.get("patches", ())):
        subject.patches.add(file=patch)
    for script in _files(servers.get("setup_sql", ())):
        subject.setup_sql.append(script)
    run.spec.known_files.extend(_files(servers.get("known", ())))
    for name, value in (servers.get("settings") or {}).items():
        subject.target_settings.add(name=name, value=value)
    return run


def verification(
    *,
    scenarios: int | None = None,
    duration: float | None = None,
    seed: int | None = None,
    jobs: int = 0,
    only: Iterable[str] = (),
    coverage: bool = False,
    require_coverage: float = 0,
    **servers: Unpack[Servers],
) -> v1.Run:
    """A search. `duration` is in seconds, and `require_coverage` a percentage."""
    if scenarios is not None and duration is not None:
        raise ValueError("give only one of scenarios and duration")
    search = v1.Verification(
        seed=seed, jobs=jobs, only=only, coverage=coverage, require_coverage=require_coverage
    )
    if scenarios is not None:
        search.scenarios = scenarios
    if duration is not None:
        search.duration_seconds = duration
    return _request(v1.RunSpec(verification=search), servers)


def mutation(
    *,
    budget: float = 0,
    duration: float | None = None,
    seed: int | None = None,
    fail_below: float = 0,
    **servers: Unpack[Servers],
) -> v1.Run:
    """Mutants of the patch: `duration` seconds for each, and `budget` for all."""
    search = v1.Verification(seed=seed, duration_seconds=duration)
    job = v1.Mutation(search=search, budget_seconds=budget, fail_below=fail_below)
    return _request(v1.RunSpec(mutation=job), servers)


def bisection(
    finding: v1.Finding, *, good: str = "", bad: str = "", **servers: Unpack[Servers]
) -> v1.Run:
    """Where a finding first shows: between two commits or, without them, among the patches."""
    job = v1.Bisection(finding=finding, good=good, bad=bad)
    return _request(v1.RunSpec(bisection=job), servers)


def finding_replay(findings: Iterable[v1.Finding], **servers: Unpack[Servers]) -> v1.Run:
    """The findings of an earlier run, again."""
    return _request(v1.RunSpec(finding_replay=v1.FindingReplay(findings=findings)), servers)


def script_replay(
    scripts: Iterable[StrPath], *, included: Iterable[StrPath] = (), **servers: Unpack[Servers]
) -> v1.Run:
    """psql scripts, with the files that they include."""
    workload = v1.Workload(
        scripts=_files(scripts, absolute=True),
        included=_files(included, absolute=True),
        folder=os.getcwd(),
    )
    return _request(v1.RunSpec(script_replay=v1.ScriptReplay(workload=workload)), servers)


def benchmark(
    *,
    script: StrPath | None = None,
    tables: Iterable[int] = (),
    rounds: int | None = None,
    **servers: Unpack[Servers],
) -> v1.Run:
    """The target's rate against the baseline's, for a pgbench script or a one-row commit."""
    job = v1.Benchmark(tables=tables, rounds=rounds, script=_files([script])[0] if script else None)
    return _request(v1.RunSpec(benchmark=job), servers)


def shell(*, baseline: bool = False, **servers: Unpack[Servers]) -> v1.Run:
    """A server that runs until the run is cancelled. `progress.socket_folder` says where."""
    return _request(v1.RunSpec(shell=v1.Shell(baseline=baseline)), servers)


def assert_pass(run: v1.Run) -> None:
    """Raises AssertionError, with the reason and the repros, unless the run passed.

    A run that is inconclusive, refused or unfinished did not pass.
    """
    __tracebackhide__ = True
    if run.verdict == v1.VERDICT_PASS:
        return
    outcome = v1.Verdict.Name(run.verdict) if run.verdict else v1.Run.State.Name(run.state)
    parts = [f"{run.name}, seed {run.seed}: {outcome}: {run.reason}"]
    parts += (
        f"{finding.property} [{finding.fingerprint}]: {finding.summary}\n"
        f"{finding.repro_sql or finding.isolation_spec or finding.pgbench_script}"
        for finding in run.findings
        if finding.fails_run
    )
    raise AssertionError("\n\n".join(parts))
