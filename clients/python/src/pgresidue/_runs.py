"""A shorthand for each kind of request, and one for judging a result in a test.

Each returns a request like that of the command of its name, with that command's flags as its
arguments. Times are in seconds. Set any other field on the result.
"""

import itertools
import os
from collections.abc import Iterable, Mapping

from typing_extensions import Unpack

from pgresidue import v1
from pgresidue._endpoint import StrPath
from pgresidue._servers import Servers, files, request, settings, sql_files, words


def verification(
    *,
    scenarios: int | None = None,
    duration: float | None = None,
    seed: int | None = None,
    jobs: int = 0,
    shard: tuple[int, int] | None = None,
    table_kinds: Iterable[str] = (),
    global_tables: str = "",
    dialect: Mapping[str, str] | None = None,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    vary: Mapping[str, Iterable[str]] | None = None,
    sql: Iterable[StrPath] = (),
    strict: bool = False,
    fail_fast: bool = False,
    require_skips: bool = False,
    regress: bool = False,
    coverage: bool = False,
    require_coverage: float = 0,
    corpus: bytes | None = None,
    no_steering: bool = False,
    **servers: Unpack[Servers],
) -> v1.Run:
    """A search. `shard` is like (1, 3), and `require_coverage` is a percentage.

    `corpus` is the artifact "corpus" of an earlier run, or b"" to start afresh and get one.
    """
    if scenarios is not None and duration is not None:
        raise ValueError("give only one of scenarios and duration")
    search = v1.Verification(
        seed=seed,
        jobs=jobs,
        shard=v1.Shard(index=shard[0], count=shard[1]) if shard else None,
        table_kinds=words(table_kinds),
        global_tables=global_tables,
        dialect=settings(dialect),
        only=words(only),
        skip=words(skip),
        vary=[v1.VariedSetting(name=k, values=words(v)) for k, v in (vary or {}).items()],
        strict=strict,
        fail_fast=fail_fast,
        require_skips=require_skips,
        regress=regress,
        coverage=coverage,
        require_coverage=require_coverage,
        corpus=None if corpus is None else v1.File(name="corpus", content=corpus),
        no_steering=no_steering,
    )
    for script in sql_files(sql):
        search.sql.append(script)
    if scenarios is not None:
        search.scenarios = scenarios
    if duration is not None:
        search.duration_seconds = duration
    return request(v1.RunSpec(verification=search), servers)


def mutation(
    *,
    budget: float = 0,
    duration: float | None = None,
    seed: int | None = None,
    strict: bool = False,
    fail_below: float = 0,
    **servers: Unpack[Servers],
) -> v1.Run:
    """Mutants of the patch: `duration` for each, and `budget` for all."""
    search = v1.Verification(seed=seed, strict=strict)
    if duration is not None:
        search.duration_seconds = duration
    job = v1.Mutation(search=search, budget_seconds=budget, fail_below=fail_below)
    return request(v1.RunSpec(mutation=job), servers)


def _from_stored(name: str, run: v1.Run) -> v1.Run:
    run.earlier.add(name=name)
    return run


def bisection(
    finding: v1.Finding | str, *, good: str = "", bad: str = "", **servers: Unpack[Servers]
) -> v1.Run:
    """Where a finding first shows: between two commits or, without them, among the patches.

    A name, such as "runs/7", stands for that run's first finding, and by default its servers.
    """
    job = v1.Bisection(good=good, bad=bad)
    if isinstance(finding, str):
        return _from_stored(finding, request(v1.RunSpec(bisection=job), servers))
    job.finding.CopyFrom(finding)
    return request(v1.RunSpec(bisection=job), servers)


def finding_replay(
    findings: Iterable[v1.Finding] | str, *, strict: bool = False, **servers: Unpack[Servers]
) -> v1.Run:
    """The findings of an earlier run, again.

    A name, such as "runs/7", stands for that run's findings, and by default its servers.
    """
    job = v1.FindingReplay(strict=strict)
    if isinstance(findings, str):
        return _from_stored(findings, request(v1.RunSpec(finding_replay=job), servers))
    job.findings.extend(findings)
    return request(v1.RunSpec(finding_replay=job), servers)


def script_replay(
    scripts: Iterable[StrPath], *, included: Iterable[StrPath] = (), **servers: Unpack[Servers]
) -> v1.Run:
    """psql scripts, with the files that they include."""
    workload = v1.Workload(
        scripts=files(scripts, absolute=True),
        included=files(included, absolute=True),
        folder=os.getcwd(),
    )
    return request(v1.RunSpec(script_replay=v1.ScriptReplay(workload=workload)), servers)


def benchmark(
    *,
    script: StrPath | None = None,
    workloads: Iterable[str] = (),
    tables: Iterable[int] = (),
    table_kinds: Iterable[str] = (),
    indexes: bool = False,
    vary: Mapping[str, Iterable[str]] | None = None,
    preset: str = "",
    limit: bool = False,
    rounds: int | None = None,
    round_time: float | None = None,
    fail_below: float | None = None,
    **servers: Unpack[Servers],
) -> v1.Run:
    """The target's rate against the baseline's, for a pgbench script or our workloads."""
    varied = [[v1.Setting(name=k, value=x) for x in words(v)] for k, v in (vary or {}).items()]
    job = v1.Benchmark(
        script=files([script])[0] if script else None,
        workloads=words(workloads),
        tables=tables,
        table_kinds=words(table_kinds),
        indexes=indexes,
        variants=[
            v1.BenchmarkVariant(settings=each) for each in itertools.product(*varied) if each
        ],
        preset=preset,
        limit=limit,
        rounds=rounds,
        round_seconds=round_time,
        fail_below=fail_below,
    )
    return request(v1.RunSpec(benchmark=job), servers)


def fault_trials(
    faults: Iterable[str] = (),
    *,
    duration: float = 30,
    seed: int | None = None,
    seeds: int = 1,
    regress: str = "on-commit",
    **servers: Unpack[Servers],
) -> v1.Run:
    """The verifier against the seeded faults that are named, or all."""
    search = v1.Verification(duration_seconds=duration, seed=seed)
    job = v1.FaultTrials(search=search, faults=words(faults), seeds=seeds, regress=regress)
    return request(v1.RunSpec(fault_trials=job), servers)


def regression(tests: Iterable[str] = (), **servers: Unpack[Servers]) -> v1.Run:
    """The tests of PostgreSQL's regression suite that are named, or all."""
    return request(v1.RunSpec(regression=v1.Regression(tests=words(tests))), servers)


def cleanup(**servers: Unpack[Servers]) -> v1.Run:
    """A removal of what killed runs left on a running server."""
    return request(v1.RunSpec(cleanup=v1.Cleanup()), servers)


def shell(run: str = "", *, baseline: bool = False, **servers: Unpack[Servers]) -> v1.Run:
    """A server that runs until the run is cancelled. `progress.socket_folder` says where.

    With the name of a stored run, it is that run's very build.
    """
    wanted = request(v1.RunSpec(shell=v1.Shell(baseline=baseline)), servers)
    return _from_stored(run, wanted) if run else wanted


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
