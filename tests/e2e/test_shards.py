"""`verify --shard` and `runs merge`, on one real search and on altered copies of its shards."""

import copy
import json
import re
import subprocess

import pytest
from harness import BINARY, TOOLCHAIN, Cli

SEARCH = ["verify", f"--install={TOOLCHAIN}", "--seed=5", "--scenarios=27", "--jobs=1"]
MEASURED = {"searchSeconds", "triageSeconds", "peakMemoryBytes"}
FINDING = {
    "property": "no-crash",
    "fingerprint": "f1",
    "failsRun": True,
    "occurrences": "1",
}


def counts(run):
    return {name: value for name, value in run["stats"].items() if name not in MEASURED}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="module")
def searched(machine):
    return [machine(*SEARCH, f"--shard={n}/3", "--label=a=b", expect=None).run for n in (1, 2, 3)]


@pytest.fixture
def shards(searched):
    return copy.deepcopy(searched)


@pytest.fixture
def merge(cli):
    """Merges runs through files, in a store that has not seen them."""

    def call(*runs, expect=0):
        for number, run in enumerate(runs):
            (cli.folder / f"{number}.json").write_text(json.dumps(run))
        return cli("runs", "merge", *(f"{n}.json" for n in range(len(runs))), expect=expect)

    return call


def altered(run, path, value):
    run = place = copy.deepcopy(run)
    *parents, last = path.split(".")
    for name in parents:
        place = place.setdefault(name, {})
    place[last] = value
    return run


def cut_short(shard):
    shard = altered(shard, "evidence.shortfall", "the disk is full")
    return {**altered(shard, "stats.scenarios", "1"), "verdict": "VERDICT_INCONCLUSIVE"}


def test_merged_shards_give_the_unsplit_run(machine, shards, merge):
    whole = machine(*SEARCH).run
    stored = machine("runs", "merge", *(shard["name"] for shard in shards)).run
    for merged in stored, merge(*shards).run:
        assert counts(merged) == counts(whole)
        assert merged["stats"]["scenarios"] == "27"
        assert (merged["reason"], merged["spec"]) == (whole["reason"], whole["spec"])
        assert merged["labels"] == {"a": "b"}
    assert machine("runs", "watch", stored["name"]).run == stored
    assert "--seed 5" in machine("runs", "show", stored["name"]).output
    assert "--shard 2/3" in machine("runs", "show", shards[1]["name"]).output
    assert "is not a shard" in merge(whole, shards[0], expect=2).output
    copied = merge(whole).run
    assert all(copied[field] == whole[field] for field in ("stats", "evidence", "spec", "target"))


def test_merging_again_changes_nothing(shards, merge):
    merged = merge(*shards).run
    for again in shards[::-1], shards + shards, [merged], [shards[1], merged, merged]:
        assert merge(*again).run == merged
    partial = merge(shards[0], cut_short(shards[1]), expect=3).run
    assert merge(cut_short(shards[1]), shards[0], partial, expect=3).run == partial


def test_partial_merges_are_inconclusive_and_form_a_tree(shards, merge):
    left, right = merge(*shards[:2], expect=3).run, merge(*shards[1:], expect=3).run
    assert "no result: 3" in left["reason"]
    assert left["merged"]["completed"] == [1, 2]
    assert "overlaps" in merge(left, right, expect=2).output
    for tree in [left, shards[2]], [left, right, shards[2]]:
        assert counts(merge(*tree).run) == counts(merge(*shards).run)


def test_a_completed_attempt_replaces_one_that_fell_short(shards, merge):
    short = cut_short(shards[2])
    partial = merge(*shards[:2], short, expect=3).run
    assert "shard 3 fell short: the disk is full" in partial["reason"]
    for attempts in [partial, shards[2]], [short, *shards]:
        assert counts(merge(*attempts).run) == counts(merge(*shards).run)
    refused = {
        "state": "STATE_REFUSED",
        "reason": "no compiler",
        "spec": shards[2]["spec"],
    }
    assert "no compiler" in merge(*shards[:2], refused, expect=3).run["reason"]
    merge(*shards[:2], {**shards[2], "cancelled": True}, expect=3)


def test_a_failure_survives_missing_shards_and_a_better_attempt(shards, merge):
    failed = {**cut_short(shards[0]), "verdict": "VERDICT_FAIL", "findings": [FINDING]}
    for attempts in [failed], [failed, *shards], [merge(*shards).run, failed]:
        assert [each["fingerprint"] for each in merge(*attempts, expect=1).failing] == ["f1"]


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("spec.verification.seed", "6", "seed: 5 -> 6"),
        ("spec.verification.scenarios", "28", "scenarios: 27 -> 28"),
        ("spec.verification.strict", True, "strict"),
        ("spec.verification.shard.count", 4, "count: 3 -> 4"),
        ("spec.subject.sessionSql", ["SET jit = off"], "session_sql"),
        ("setupSha256", "ab", "setup_sha256"),
        ("target.sourceSha256", "ab", "source_sha256"),
        ("target.patches", [{"sha256": "ab"}], "patches"),
        ("baseline.version", "15.1", "baseline"),
        ("evidence.tableKinds", ["global"], "table_kinds"),
        ("state", "STATE_RUNNING", "not a run that has ended"),
        ("verdict", "VERDICT_FAIL", "lacks the findings"),
        ("findings", [FINDING], "not that verdict"),
        ("stats.commitsChecked", "-1", "negative"),
        ("spec.verification.shard.index", 4, "from 1 to their count"),
        ("noSuchField", 1, "noSuchField"),
    ],
)
def test_a_shard_that_does_not_fit_is_refused_by_name(shards, merge, path, value, named):
    output = merge(shards[0], altered(shards[1], path, value), expect=2).output
    assert named in output
    assert "1.json" in output


def test_paths_and_jobs_may_differ_and_no_secret_is_kept(shards, merge):
    elsewhere = {"dsn": {"parameters": {"host": "db"}, "secrets": {"password": "hunter2"}}}
    shards[0] = altered(shards[0], "spec.subject.target", elsewhere)
    shards[1] = altered(altered(shards[1], "target.install", "/opt"), "spec.verification.jobs", 7)
    merged = merge(*shards).run
    assert merged["spec"]["subject"]["target"]["dsn"]["secrets"] == {}
    assert "only its version was compared" in merged["notices"][-1]


def test_more_files_than_one_request_holds_leave_one_run(cli, shards, merge):
    small = altered(altered(shards[0], "stats.stepsByKind", {}), "stats.failuresByKind", {})
    many = [
        altered(small, "spec.verification.shard", {"index": n + 1, "count": 1001})
        for n in range(1001)
    ]
    assert int(merge(*many).run["stats"]["scenarios"]) == 1001 * int(small["stats"]["scenarios"])
    assert len(cli("runs", "list").run["runs"]) == 1


def test_a_shard_needs_a_seed_and_a_place(cli):
    assert "needs --seed" in cli("verify", "--shard=1/3", expect=2).output
    for shard in "0/3", "4/3", "1", "1/2/3", "1/10001":
        assert "like 1/3" in cli("verify", "--seed=1", f"--shard={shard}", expect=2).output


def test_a_runner_merges_stored_runs_and_only_an_admin_brings_others(cli, shards, merge):
    stored = merge(*shards).run["name"]
    roles = {"reader": (2, 2), "runner": (0, 2), "admin": (0, 0)}
    tokens = {role: cli("tokens", "create", role, f"--role={role}").run["secret"] for role in roles}
    serve = [BINARY, "serve", "--listen=127.0.0.1:0", f"--state-dir={cli.folder}/state"]
    with subprocess.Popen(
        serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as service:
        try:
            found = (re.search(r"127\.0\.0\.1:[1-9]\d*", line) for line in service.stdout)
            server = f"--server={next(filter(None, found))[0]}"
            for role, codes in roles.items():
                for operands, code in zip([[stored], [stored, "0.json"]], codes, strict=True):
                    env = {"PGRESIDUE_TOKEN": tokens[role]}
                    result = cli("runs", "merge", *operands, server, expect=code, env=env)
                    assert ("needs the role" in result.output) == (code != 0)
        finally:
            service.terminate()
