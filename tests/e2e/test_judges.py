"""The baseline and the twin judge results that no template works out, and only results."""

import pytest
from harness import ROOT, Cluster

LOCAL = ["--seed=1", "--table-kinds=local"]
UNTIL_FOUND = [*LOCAL, "--fail-fast", "--scenarios=1500"]
WRONG_VALUE = "truncation_restarts_identity"
ITS_KINDS = "--only=identity-column,serial-column,read-back,update-value"


def test_a_wrong_value_is_shown_beside_the_baselines_with_a_repro(cli, installs):
    result = cli("verify", f"--seeded-fault={WRONG_VALUE}", ITS_KINDS, *UNTIL_FOUND, expect=1)
    finding = result.failing[0]
    assert (finding["property"], finding["origin"]) == ("same-as-baseline", "ORIGIN_PATCH")
    assert finding["difference"]
    with Cluster(installs["faults"], f"seeded_fault={WRONG_VALUE}") as faulty:
        assert faulty.psql(finding["reproSql"]).returncode != 0
    with Cluster(installs["stock"]) as right:
        assert right.psql(finding["reproSql"]).returncode == 0


def test_without_a_baseline_the_twin_finds_it(cli, installs):
    target = ["--install", installs["faults"], f"--set=seeded_fault={WRONG_VALUE}"]
    finding = cli("verify", *target, ITS_KINDS, *UNTIL_FOUND, expect=1).failing[0]
    assert finding["property"] == "same-as-twin"


@pytest.mark.nightly
def test_a_second_run_takes_the_baselines_answers_from_the_cache(cli):
    options = ["verify", "--seed=77", "--table-kinds=local", "--scenarios=10"]
    cli(*options, expect=None)
    stats = cli(*options, expect=None).run["stats"]
    assert int(stats["baselineAnswersCached"]) > 3
    assert int(stats["statementsCompared"]) > 100


def test_the_tests_of_the_source_tree_run_on_temporary_tables(cli):
    run = cli("verify", *LOCAL, "--only=source-tests", "--scenarios=24").run
    assert int(run["stats"]["stepsByKind"]["source-tests"]) > 50


def test_a_users_statements_join_the_search(cli):
    (cli.folder / "mine.sql").write_text(
        "CREATE TABLE IF NOT EXISTS basket (item text);\r\nINSERT INTO basket VALUES ('pear');\r\n"
        "ALTER TABLE basket ADD price int DEFAULT 3;\r\nSELECT * FROM basket;\r\n"
    )
    options = ["--seeded-fault=added_column_assumes_no_rows", "--sql=mine.sql", "--only=user-sql"]
    finding = cli("verify", *options, *UNTIL_FOUND, expect=1).failing[0]
    assert "user-sql" in finding["features"]
    assert "basket" in finding["reproSql"]


def test_the_replicas_are_asked_and_agree(cli):
    run = cli(
        "verify",
        *LOCAL,
        "--only=standby-read,subscriber-read",
        "--scenarios=14",
        "--jobs=1",
        expect=None,
    ).run
    assert run["findings"] == []
    assert int(run["stats"]["checksByProperty"]["replicas-agree"]) > 0


@pytest.mark.nightly
def test_a_failure_and_later_work_on_the_same_tables_find_a_stale_buffer(cli):
    fault = "--seeded-fault=lookup_stops_at_file_size"
    options = ["--only=interrupted-truncation,index-scan,evicted-buffers,primary-key", *UNTIL_FOUND]
    result = cli("verify", fault, *options, expect=1)
    assert result.failing[0]["origin"] == "ORIGIN_PATCH"
    assert result.run["stats"]["disturbancesLanded"]


@pytest.mark.parametrize("design", ["keeps_first_page", "takes_new_files", "truncates_at_next_use"])
@pytest.mark.parametrize("scenarios", [28, pytest.param(1500, marks=pytest.mark.nightly)])
def test_another_correct_design_passes(cli, design, scenarios):
    target = ["--patch", ROOT / "tests/controls/designs.patch", f"--set=test.design={design}"]
    assert cli("verify", *target, *LOCAL, f"--scenarios={scenarios}").failing == []
