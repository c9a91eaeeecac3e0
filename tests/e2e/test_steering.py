"""The search aims at the patch: its code, its settings, and the changes that it intends."""

import json

import pytest
from harness import ROOT

LOCAL = ["--seed=1", "--table-kinds=local"]
GUARDED = ["--patch", ROOT / "tests/e2e/guarded.patch", *LOCAL, "--fail-fast", "--corpus=new"]


def test_a_search_starts_from_the_last_ones_corpus_and_then_repeats(cli):
    options = ["verify", *LOCAL, "--only=savepoint", "--corpus=kept"]
    first = cli(*options, "--duration=3s", expect=None).run
    assert int(first["stats"]["scenariosSteered"]) > 0
    assert "on_commit_filter_size" in first["evidence"]["ownSettingsVaried"]
    files = first["coverage"]["files"]
    assert sum(file["executedLines"] for file in files) == first["coverage"]["executedLines"] > 0

    runs = [cli(*options, "--scenarios=16", f"--jobs={n}", expect=None).run for n in (1, 2)]
    assert runs[0]["evidence"]["startingCorpus"] > 0
    assert int(runs[0]["stats"]["scenariosSteered"]) > 0
    assert runs[0]["stats"]["scenarioDigest"] == runs[1]["stats"]["scenarioDigest"]
    assert first["findings"] == runs[0]["findings"] == []

    (cli.folder / "kept").write_text("SELECT 1;\n")
    assert "not a corpus" in cli(*options, "--scenarios=1", expect=2).output


def test_an_intended_change_is_allowed_and_no_other(cli):
    fault = "--seeded-fault=foreign_keys_ignored"
    found = cli(
        "verify",
        fault,
        *LOCAL,
        "--only=foreign-key",
        "--fail-fast",
        "--jobs=1",
        "--scenarios=9",
        expect=1,
    )
    finding = found.failing[0]
    assert finding["reproPassesOnBaseline"]
    cli("findings", "accept", finding["fingerprint"], "--expect=meant.json", "--reason=by design")
    allowed = cli("replay", found.run["name"], "--expect=meant.json").run["findings"][0]
    assert "by design" in allowed["knownReason"]

    file = cli.folder / "meant.json"
    meant = json.loads(file.read_text())
    assert "pgr_" not in file.read_text()
    for change in meant["changes"]:
        change["after"] = "error 42501 *"
    file.write_text(json.dumps(meant, indent=2).replace("\n", "\r\n"))
    cli("replay", found.run["name"], "--expect=meant.json", expect=1)
    unmet = cli("verify", *LOCAL, "--scenarios=1", "--expect=meant.json", expect=None)
    assert unmet.run["evidence"]["intendedChangesNotSeen"]
    assert "the intended change to" in unmet.output


@pytest.mark.nightly
def test_a_fault_behind_four_conditions_on_a_definition_is_caught(cli):
    result = cli("verify", *GUARDED, "--set=quick_truncation=off", "--duration=4m", expect=1)
    assert result.failing[0]["property"] == "empty-after-commit"


@pytest.mark.nightly
def test_a_patchs_own_setting_is_varied_unasked(cli):
    finding = cli("verify", *GUARDED, "--only=savepoint", expect=1).failing[0]
    assert "setting:quick_truncation" in finding["features"]
