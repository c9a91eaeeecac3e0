"""`verify`, `replay` and `faults` on the gate, on stock, and on faulty gates."""

import json
import re
import signal
import subprocess

import pytest
from harness import ROOT, TOOLCHAIN, Cluster

FOREIGN_KEYS_IGNORED = "--seeded-fault=foreign_keys_ignored"
# With one job, which finding comes first does not depend on timing.
FIRST_FINDING = ["--fail-fast", "--jobs=1"]


@pytest.mark.parametrize(
    ("scenarios", "tables"), [(45, 12), pytest.param(240, 500, marks=pytest.mark.nightly)]
)
def test_the_gate_passes_strictly_and_is_seen_to_skip(cli, scenarios, tables):
    run = cli("verify", "--strict", "--require-skips", "--seed=1", f"--scenarios={scenarios}").run
    assert run["evidence"]["tableKinds"] == ["local", "global"]
    assert run["evidence"]["skips"] == "SKIPS_SEEN"
    assert int(run["stats"]["mostTablesListed"]) > tables
    assert int(run["stats"]["gateTrace"]["skipped"]) > 0
    assert {finding["known"] for finding in run["findings"]} == {True}


def test_the_servers_own_counts_show_that_the_gate_skips(cli):
    """They show a truncation by its index build, which patch 7 leaves out for a B-tree."""
    options = ["--set=on_commit_reset_btree=off", "--scenarios=1", "--table-kinds=local"]
    run = cli("verify", *options, expect=None).run
    assert "a commit skipped unused tables" in run["evidence"]["skipsMethod"]


def test_stock_passes_and_is_not_seen_to_skip(cli):
    options = ["verify", "--no-patch", "--seed=2", "--scenarios=28"]
    assert cli(*options).run["evidence"]["skips"] == "SKIPS_NOT_SEEN"
    assert "--require-skips" in cli(*options, "--require-skips", expect=3).run["reason"]


@pytest.mark.nightly
def test_a_patch_that_ignores_foreign_keys_fails_with_a_repro_that_psql_confirms(cli):
    patches = [
        "--patch",
        ROOT / "patches/18",
        "--patch",
        ROOT / "tests/e2e/ignore-foreign-keys.patch",
    ]
    result = cli("verify", *patches, "--seed=1", *FIRST_FINDING, expect=1)
    finding = result.failing[0]
    assert (finding["origin"], finding["sqlstate"]) == ("ORIGIN_PATCH", "0A000")
    assert finding["reproStatements"] <= 8
    for side, fails in ("target", True), ("baseline", False):
        with Cluster(result.run[side]["install"]) as server:
            assert (server.psql(finding["reproSql"]).returncode != 0) == fails


@pytest.mark.parametrize(
    ("fault", "violated"),
    [
        ("copy_not_recorded", "empty-after-commit"),
        ("preserve_rows_truncated", "no-lost-rows"),
        ("toast_not_reset", "storage-reset"),
        ("dropped_table_fails_assertion", "no-crash"),
        ("hook_table_first_use_missed", "empty-after-commit"),
    ],
)
def test_each_kind_of_finding_has_a_repro_that_tells_the_servers_apart(
    cli, installs, fault, violated
):
    # The probes of a dialect would find the last, with two sessions and so without a psql script.
    options = ["--seed=1", "--skip=global-choice,same-as-baseline,same-as-twin", *FIRST_FINDING]
    result = cli("verify", f"--seeded-fault={fault}", *options, expect=1)
    finding = result.failing[0]
    assert (finding["property"], finding["origin"]) == (violated, "ORIGIN_PATCH")
    assert finding["reproduced"] == finding["attempts"] > 0
    assert ("TRAP" in finding.get("serverLog", "")) == (violated == "no-crash")
    with Cluster(installs["faults"], f"seeded_fault={fault}") as faulty:
        assert faulty.psql(finding["reproSql"]).returncode != 0
    with Cluster(installs["stock"]) as right:
        assert right.psql(finding["reproSql"]).returncode == 0
        assert right.query("SELECT count(*) FROM pg_tables WHERE tablename ~ '^pgr_'") == "0"


@pytest.mark.nightly
def test_a_fault_on_global_tables_alone_fails_beside_the_bugs_of_pgtt(cli, installs):
    options = ["verify", "--install", installs["faults"], "--seed=3", "--table-kinds=global"]
    options += ["--scenarios=30", "--known", ROOT / "profiles/pgtt/known.json"]
    assert any(finding["known"] for finding in cli(*options).run["findings"])
    result = cli(*options, "--set=seeded_fault=hook_table_first_use_missed", expect=1)
    assert all("global-table" in finding["features"] for finding in result.failing)
    assert any(finding["known"] for finding in result.run["findings"])


def test_a_finding_with_interleaved_sessions_has_a_spec_that_isolationtester_runs(cli, installs):
    options = ["verify", "--install", installs["stock"], "--seed=1", "--table-kinds=global"]
    options += ["--only=late-definition", "--skip=session-isolation", "--skip=global-choice"]
    finding = cli(*options, *FIRST_FINDING, expect=1).failing[0]
    assert "does not show this" not in finding["isolationSpec"]
    last_step = re.search(r"Step (s\d+) must give no rows", finding["isolationSpec"])[1]
    with Cluster(installs["stock"]) as server:
        output = subprocess.check_output(
            [TOOLCHAIN / "lib/pgxs/src/test/isolation/isolationtester", server.dsn()],
            input=finding["isolationSpec"],
            text=True,
        )
    assert re.search(r"\([1-9]\d* rows?\)", output.split(f"step {last_step}:")[1])


@pytest.mark.nightly
def test_dead_rows_are_a_note_unless_strict(cli):
    options = ["verify", "--seeded-fault=abort_clears_filter", "--seed=1", "--table-kinds=local"]
    options += ["--scenarios=30", "--only=rollback,measure,space-reclaimed"]
    assert [finding["property"] for finding in cli(*options).run["findings"] if finding["note"]]
    assert cli(*options, "--strict", expect=1).failing[0]["property"] == "space-reclaimed"


def test_a_finding_keeps_its_fingerprint_and_replays(cli, tmp_path):
    first, second = (
        cli("verify", FOREIGN_KEYS_IGNORED, f"--seed={seed}", *FIRST_FINDING, expect=1).failing[0]
        for seed in (1, 2)
    )
    assert first["fingerprint"] == second["fingerprint"]
    saved = tmp_path / "finding.json"
    saved.write_text(json.dumps(first))
    replayed = cli("replay", saved, FOREIGN_KEYS_IGNORED, expect=1)
    assert replayed.failing[0]["fingerprint"] == first["fingerprint"]
    assert cli("replay", saved, "--postgres=18").run["findings"] == []


def test_ctrl_c_reports_what_was_found_and_never_passes(cli):
    for fault, code in ("foreign_keys_ignored", 1), ("none", 3):
        command = cli.command("verify", f"--seeded-fault={fault}", "--duration=1h", "--seed=1")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wanted = "0A000" if code == 1 else "searching"
            assert any(re.search(wanted, line) for line in process.stderr)
            process.send_signal(signal.SIGINT)
            process.communicate()
        assert process.returncode == code
        assert json.loads(cli.report.read_text())["seed"] == "1"


@pytest.mark.nightly
@pytest.mark.parametrize("version", ["11.5", "13", "14", "16", "17"])
def test_released_servers(cli, released, version):
    options = ["verify", "--install", released(version), "--seed=1", "--strict"]
    if version != "11.5":
        # Releases before 2026 let another session use a temporary table.
        assert cli(*options, "--duration=20s", "--skip=foreign-access").run["findings"] == []
        return
    found = cli(*options, expect=1).failing
    assert any(f["property"] == "no-crash" and "function-index" in f["features"] for f in found)
