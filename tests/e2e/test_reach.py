"""The search reaches mistakes and real bugs that no step kind was written for."""

import pytest
from harness import ROOT

MISTAKES = ["--patch", ROOT / "tests/e2e/mistakes.patch"]
UNTIL_FOUND = ["--seed=1", "--table-kinds=local", "--fail-fast"]
CASES = [
    ("toast_only_by_insert", "toast-update", "storage-reset"),
    ("forgets_at_overflow", "invalidation-overflow", "empty-after-commit"),
    ("skips_reloptions", "fillfactor", "empty-after-commit"),
    ("skips_tablespaces", "tablespace", "empty-after-commit"),
    ("skips_many_pages", "many-pages", "empty-after-commit"),
    ("forgets_table_close", "foreign-key", "no-warning"),
    ("keeps_visibility_map", "copy-freeze,other-forks", "storage-reset"),
]


@pytest.mark.parametrize(("mistake", "kinds", "violated"), CASES)
def test_a_search_narrowed_to_its_kinds_finds_a_mistake(cli, mistake, kinds, violated):
    options = [*MISTAKES, f"--set=test.mistake={mistake}", f"--only={kinds}", *UNTIL_FOUND]
    result = cli("verify", *options, "--scenarios=300", "--jobs=1", expect=1)
    finding = result.failing[0]
    assert (finding["property"], finding["origin"]) == (violated, "ORIGIN_PATCH")
    assert finding["reproduced"] == finding["attempts"] > 0
    assert "merge" not in result.run["stats"]["stepsByKind"]
    assert f"Only: {kinds.replace(',', ', ')}." in result.output


def test_a_table_that_does_not_hold_its_database_back_is_a_finding(cli, installs, tmp_path):
    (tmp_path / "forget.sql").write_text("""
        CREATE FUNCTION forget() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
          UPDATE pg_class SET relfrozenxid = '0' WHERE relpersistence = 't'
            AND oid IN (SELECT objid FROM pg_event_trigger_ddl_commands());
        END $$;
        CREATE EVENT TRIGGER forget ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
          EXECUTE FUNCTION forget();""")
    options = ["--install", installs["stock"], "--setup-sql=forget.sql", "--only=freeze-database"]
    finding = cli("verify", *options, *UNTIL_FOUND, "--jobs=1", expect=1).failing[0]
    assert finding["property"] == "no-wraparound"


@pytest.mark.parametrize(
    ("setting", "runs"),
    [("default_transaction_isolation=repeatable read", True), ("allow_alter_system=off", False)],
)
def test_waiting_for_cleanup_raises_no_false_alarm_under_a_setting(cli, installs, setting, runs):
    options = ["--install", installs["stock"], f"--set={setting}", "--only=autovacuum,termination"]
    result = cli("verify", *options, *UNTIL_FOUND, "--scenarios=3", expect=None)
    assert result.failing == []
    assert ("autovacuum" in result.run["stats"]["stepsByKind"]) == runs


@pytest.mark.nightly
@pytest.mark.parametrize("mistake", [case[0] for case in CASES])
def test_a_whole_search_finds_it_unaided(cli, mistake):
    options = [*MISTAKES, f"--set=test.mistake={mistake}", *UNTIL_FOUND]
    assert cli("verify", *options, "--scenarios=2000", expect=1).failing


@pytest.mark.nightly
def test_a_truncation_that_never_reaches_the_file_is_found(cli):
    # The metapage is rewritten in its buffer, which is not marked dirty.
    source = "src/backend/commands/oncommittruncate.c"
    (cli.folder / "clean.patch").write_text(
        f"--- a/{source}\n+++ b/{source}\n@@ -175,3 +175,11 @@\n"
        " \t/* As a build does, leave the page in the file, and none in a buffer */\n"
        "+\tif (RelationGetNumberOfBlocks(index) > 0)\n"
        "+\t{\n"
        "+\t\tBuffer buffer = ReadBuffer(index, BTREE_METAPAGE);\n"
        "+\t\t_bt_initmetapage(BufferGetPage(buffer), P_NONE, 0, false);\n"
        "+\t\tReleaseBuffer(buffer);\n"
        "+\t\tRelationTruncate(index, 1);\n"
        "+\t\tgoto emptied;\n"
        "+\t}\n"
        " \tRelationTruncate(index, 0);\n"
        " \t_bt_initmetapage(metapage.data, P_NONE, 0, _bt_allequalimage(index, true));\n"
        "@@ -181,2 +189,3 @@\n"
        " \n"
        "+emptied:\n"
        " \tCallRelcacheCallbacks(RelationGetRelid(heap));\n"
    )
    patches = ["--patch", ROOT / "patches/18", "--patch=clean.patch"]
    result = cli("verify", *patches, *UNTIL_FOUND, "--scenarios=100", expect=1)
    assert "evicted-buffers" in result.failing[0]["features"]


def test_a_kind_that_was_asked_for_and_cannot_run_is_no_pass(cli):
    run = cli("verify", "--no-patch", "--only=injected-error", "--scenarios=30", expect=3).run
    assert "injected-error was asked for" in run["reason"]


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("version", "feature"),
    [("10.6", "identity-column"), ("17.4", "maintain-many"), ("18.0", "foreign-access")],
)
def test_a_bug_that_postgresql_has_since_fixed_is_found(cli, released, version, feature):
    options = ["--install", released(version), "--seed=1", "--scenarios=2000"]
    findings = cli("verify", *options, expect=1).failing
    assert any(feature in finding["features"] for finding in findings)


@pytest.mark.nightly
def test_a_sanitizers_report_is_a_finding(cli):
    options = [*MISTAKES, "--set=test.mistake=reads_past_the_end", "--sanitize", *UNTIL_FOUND]
    finding = cli("verify", *options, expect=1).failing[0]
    assert "heap-buffer-overflow in heap_truncate_one_rel" in finding["summary"]


@pytest.mark.nightly
def test_a_sanitized_build_s_own_psql_and_pg_dump_can_be_used(cli):
    (cli.folder / "setup.sql").write_text("CREATE TABLE mine (id int);")
    options = [*MISTAKES, "--sanitize", "--setup-sql=setup.sql", "--only=pg-dump", "--seed=1"]
    run = cli("verify", *options, "--table-kinds=local", "--scenarios=2", expect=None).run
    assert int(run["stats"]["stepsByKind"]["pg-dump"]) > 0
    assert run["findings"] == run["evidence"]["letGo"] == []
