"""Shorthands for the commonest request, and for judging its result in a test."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pgresidue import v1
from pgresidue._endpoint import StrPath


def verification(
    *,
    postgres: str | None = None,
    install: StrPath | None = None,
    named_target: str = "",
    patches: Iterable[StrPath] = (),
    known: Iterable[StrPath] = (),
    settings: Mapping[str, str] | None = None,
    scenarios: int | None = None,
    duration: float | None = None,
    seed: int | None = None,
    jobs: int = 0,
    labels: Mapping[str, str] | None = None,
) -> v1.Run:
    """Returns a request like `pgresidue verify`'s. Set any other field on the result.

    `postgres` and `install` are on the service's host. `patches` and `known` are files here, and
    are sent with the request. `duration` is in seconds.
    """
    if sum((postgres is not None, install is not None, bool(named_target))) > 1:
        raise ValueError("give only one of postgres, install and named_target")
    if scenarios is not None and duration is not None:
        raise ValueError("give only one of scenarios and duration")
    if "" in (postgres, install):
        raise ValueError("the target is an empty string")
    if isinstance(patches, str) or isinstance(known, str):
        raise TypeError("patches and known must be lists of files")

    search = v1.Verification(seed=seed, jobs=jobs)
    if scenarios is not None:
        search.scenarios = scenarios
    if duration is not None:
        search.duration_seconds = duration
    run = v1.Run(spec=v1.RunSpec(verification=search), named_target=named_target, labels=labels)
    subject = run.spec.subject
    if postgres is not None:
        is_path = not postgres.isdigit() and os.path.exists(postgres)
        subject.target.source = os.path.abspath(postgres) if is_path else postgres
    if install is not None:
        subject.target.install = os.path.abspath(install)
    for patch in map(Path, patches):
        subject.patches.add(file=v1.File(name=patch.name, content=patch.read_bytes()))
    for file in map(Path, known):
        run.spec.known_files.add(name=file.name, content=file.read_bytes())
    for name, value in (settings or {}).items():
        subject.target_settings.add(name=name, value=value)
    return run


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
