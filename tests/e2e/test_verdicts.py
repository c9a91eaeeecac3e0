"""Neither verdict misleads on servers that are wrong in ways that the gate never is."""

import json
import re

import pytest
from harness import ROOT, Cluster

MISTAKES = ["--patch", ROOT / "tests/e2e/mistakes.patch"]
SHORT = ["--seed=1", "--scenarios=28"]
LOCAL = [*SHORT, "--table-kinds=local"]


def making(mistake):
    return [*MISTAKES, f"--set=test.mistake={mistake}"]


@pytest.fixture
def mistaken(cli):
    """The prefix of PostgreSQL 18 with the mistakes, for runs without a baseline."""
    return cli("verify", *MISTAKES, "--scenarios=1", expect=None).run["target"]["install"]


def test_the_mistakes_are_harmless_until_one_is_selected(cli):
    run = cli("verify", *MISTAKES, *SHORT).run
    assert {finding["known"] for finding in run["findings"]} == {True}
    assert run["evidence"]["ruledOut"] == {}


@pytest.mark.parametrize(
    ("mistake", "sqlstate", "words"),
    [
        ("merge_fails", "XX000", "MERGE"),
        ("merge_refused", "0A000", "MERGE"),
        ("partitioning_refused", "0A000", "PARTITION BY"),
        ("global_tables_refused", "0A000", "GLOBAL"),
    ],
)
def test_an_ability_that_only_the_target_lacks_is_a_finding(cli, mistake, sqlstate, words):
    result = cli("verify", *making(mistake), *SHORT, "--fail-fast", expect=1)
    finding = result.failing[0]
    assert (finding["origin"], finding["sqlstate"]) == ("ORIGIN_PATCH", sqlstate)
    assert words in finding["reproSql"]
    assert finding["reproduced"] == finding["attempts"] > 0
    assert result.run["evidence"]["ruledOut"] == {}


def test_without_a_baseline_only_a_refusal_rules_a_kind_out(cli, mistaken):
    options = ["verify", "--install", mistaken, *LOCAL]
    refused = cli(*options, "--set=test.mistake=merge_refused").run
    assert sorted(refused["evidence"]["ruledOut"]) == ["merge", "merge-values"]
    broken = cli(*options, "--set=test.mistake=merge_fails", "--fail-fast", expect=1)
    assert broken.failing[0]["sqlstate"] == "XX000"


def test_a_patch_that_fixes_the_baseline_is_not_blamed_for_the_difference(cli, installs, mistaken):
    sides = ["--install", installs["stock"], "--baseline-install", mistaken]
    options = ["--set-both=test.mistake=never_truncates", "--session-sql=SHOW test.mistake"]
    run = cli(
        "verify", *sides, *options, "--seed=1", "--table-kinds=local", "--scenarios=8", expect=None
    ).run
    assert not [finding for finding in run["findings"] if finding["failsRun"]]
    assert any("may fix it" in notice and "kept rows" in notice for notice in run["notices"])


@pytest.mark.nightly
def test_a_bug_that_both_sides_have_everywhere_is_inconclusive(cli, mistaken):
    sides = ["--install", mistaken, "--baseline-install", mistaken]
    run = cli("verify", *sides, "--set-both=test.mistake=never_truncates", *LOCAL, expect=3).run
    assert "commits were checked" in run["reason"]
    assert {finding["origin"] for finding in run["findings"]} == {"ORIGIN_BASELINE"}
    assert int(run["stats"]["deletionsObserved"].get("local", 0)) == 0


def test_a_crash_in_our_own_tidying_is_a_finding(cli):
    options = [*making("tidying_crashes"), *LOCAL, "--fail-fast"]
    finding = cli("verify", *options, expect=1).failing[0]
    assert (finding["property"], finding["origin"]) == ("no-crash", "ORIGIN_PATCH")
    assert "signal 11" in finding["serverLog"]
    assert finding["reproduced"] == finding["attempts"] > 0


def test_a_short_search_runs_every_kind_and_a_shorter_one_says_what_it_missed(cli, installs):
    options = ["verify", "--install", installs["stock"], "--seed=5", "--table-kinds=local"]
    assert cli(*options, "--scenarios=44").run["evidence"]["stepKindsNotRun"] == []
    skipped = cli(*options, "--scenarios=1", expect=None)
    assert len(skipped.run["evidence"]["stepKindsNotRun"]) > 5
    assert "never ran: " + skipped.run["evidence"]["stepKindsNotRun"][0] in skipped.output


def test_replay_asks_for_the_server_of_the_finding(cli, mistaken, tmp_path):
    target = ["--install", mistaken, "--set=test.mistake=merge_fails"]
    saved = tmp_path / "found.json"
    saved.write_text(json.dumps(cli("verify", *target, *LOCAL, "--fail-fast", expect=1).run))
    notice = cli("replay", saved, expect=2).output
    assert f"--install {mistaken} --set test.mistake=merge_fails" in " ".join(notice.split())
    assert "name the target" not in cli("replay", saved, *target, expect=1).output


@pytest.mark.nightly
def test_a_known_entry_hides_its_own_bug_and_no_other(cli, tmp_path):
    def search(fault, *more, expect):
        options = [f"--seeded-fault={fault}", "--seed=1", "--table-kinds=local", "--jobs=1"]
        return cli("verify", *options, "--fail-fast", "--scenarios=200", *more, expect=expect)

    first = search("last_table_cache_stale", expect=1).failing[0]
    other = search("new_table_not_indexed", expect=1).failing[0]
    assert first["fingerprint"] != other["fingerprint"]
    saved = tmp_path / "finding.json"
    saved.write_text(json.dumps(first))
    known = tmp_path / "known.json"
    for fingerprint in first["fingerprint"], first["formerFingerprints"][0]:
        entry = {"fingerprint": fingerprint}
        known.write_text(json.dumps({"formatVersion": 1, "findings": [entry]}))
        replay = ["replay", saved, "--seeded-fault=last_table_cache_stale", "--known", known]
        assert cli(*replay).run["findings"][0]["known"]
    assert fingerprint.startswith("v1-")


@pytest.mark.parametrize("mistake", ["postmaster_killed_once", "stalls_once"])
@pytest.mark.nightly
def test_trouble_that_does_not_recur_is_listed_with_the_pass(cli, shared_folder, mistake):
    marker = f"--set=test.marker={shared_folder}/happened"
    result = cli("verify", *making(mistake), marker, *LOCAL)
    assert len(result.run["evidence"]["letGo"]) == 1
    assert "1 incident was let go" in result.output.splitlines()[-1]


def test_a_deadlock_that_the_baseline_lacks_is_a_finding(cli):
    options = [*making("upgrades_a_lock"), "--seed=1", "--table-kinds=local", "--fail-fast"]
    finding = cli("verify", *options, "--only=second-connection,insert,begin", expect=1).failing[0]
    assert (finding["origin"], finding["sqlstate"]) == ("ORIGIN_PATCH", "40P01")


def test_an_entry_for_the_bug_of_another_does_not_cover_the_same_bug_of_the_patch(cli, tmp_path):
    fault = "--seeded-fault=foreign_keys_ignored"
    options = ["--seed=1", "--table-kinds=local", "--only=foreign-key", "--fail-fast"]
    finding = cli("verify", fault, *options, expect=1).failing[0]
    (tmp_path / "finding.json").write_text(json.dumps(finding))
    for origin, code in ("ORIGIN_PATCH", 0), ("ORIGIN_BASELINE", 1):
        entry = {"fingerprint": finding["fingerprint"], "origin": origin}
        (tmp_path / "known.json").write_text(json.dumps({"formatVersion": 1, "findings": [entry]}))
        cli("replay", "finding.json", fault, "--known=known.json", expect=code)


def test_a_misspelt_setting_cannot_be_varied(cli, installs):
    options = ["--install", installs["stock"], "--vary=pgt.enabled=on,off"]
    assert "pgt.enabled" in cli("verify", *options, *SHORT, expect=2).output


def test_a_full_disk_is_not_blamed_on_the_patch(cli):
    run = cli("verify", *making("disk_full"), *LOCAL, expect=3).run
    assert "the disk is full" in run["reason"]
    assert run["findings"] == []


def test_a_baseline_that_cannot_run_the_scenario_leaves_the_origin_unknown(cli, mistaken):
    sides = ["--install", mistaken, "--baseline-install", mistaken]
    mistakes = ["--set-both=test.mistake=merge_refused", "--set=test.mistake=merge_fails"]
    finding = cli("verify", *sides, *mistakes, *LOCAL, "--fail-fast", expect=1).failing[0]
    assert finding["origin"] == "ORIGIN_UNKNOWN"
    assert "the baseline cannot run it" in finding["originReason"]


@pytest.mark.nightly
def test_the_repro_of_a_rare_bug_repeats_until_it_shows(cli, installs):
    options = [*making("forgets_one_in_300"), "--seed=1", "--table-kinds=local", "--jobs=1"]
    # The rate is then that of one commit, not of a loop of them.
    options += ["--only=insert,empty-after-commit"]
    result = cli("verify", *options, "--scenarios=2000", "--fail-fast", expect=1)
    finding = result.failing[0]
    assert finding["origin"] == "ORIGIN_PATCH"
    assert 1 / 3000 < finding["rate"] < 1 / 20
    assert finding["reproduced"] >= finding["attempts"] - 1 > 0
    assert re.search(r"about 1 round in \d", result.output)
    with Cluster(installs["stock"]) as right:
        assert right.psql(finding["reproSql"]).returncode == 0


def test_a_prepare_that_succeeds_is_a_wrong_outcome_and_no_hang(cli):
    result = cli("verify", *making("prepare_succeeds"), *LOCAL, expect=1)
    assert {(each["property"], each["sqlstate"]) for each in result.failing} == {
        ("same-outcome", "0A000")
    }
    assert result.run["evidence"]["letGo"] == []


def test_skipping_only_bare_empty_tables_counts_as_skipping(cli):
    run = cli("verify", *making("skips_bare_tables"), *LOCAL, "--require-skips").run
    assert re.search(
        r"skipped unused tables: \d+ of \d+ with neither$", run["evidence"]["skipsMethod"]
    )


@pytest.mark.nightly
def test_a_search_keeps_its_duration_when_the_server_hangs(cli):
    """The margin is a deadline, not a speed: without it the shrinker alone would take 30 s."""
    run = cli("verify", *making("merge_hangs"), "--seed=1", "--duration=2s", expect=None).run
    assert run["verdict"] != "VERDICT_PASS"
    assert run["stats"]["searchSeconds"] <= 2 + 20
