"""A replay of scripts finds what real servers do wrong, and blames the side that does it."""

import pytest

TABLES = """CREATE TEMP TABLE spare (id int) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE t (id int, note text DEFAULT ';') ON COMMIT DELETE ROWS;
"""
COPY = "COPY t (id) FROM STDIN;\n42\n\\.\n"


def replay(cli, text, *options, expect=0):
    (cli.folder / "load.sql").write_text(text)
    return cli("replay", "load.sql", *options, expect=expect)


@pytest.mark.parametrize(
    ("fault", "script"),
    [
        (
            "procedure_not_recorded",
            "DO $$BEGIN COMMIT; INSERT INTO t VALUES (1); COMMIT; DELETE FROM t; END$$;",
        ),
        ("copy_not_recorded", f"BEGIN;\n{COPY}COMMIT AND CHAIN; DELETE FROM t; COMMIT;"),
        ("copy_not_recorded", f"CREATE ROLE r; BEGIN;\n{COPY}SET ROLE r; COMMIT;"),
    ],
    ids=["procedure", "chain", "role"],
)
def test_rows_are_seen_after_any_commit(cli, installs, fault, script):
    faulty = ["--install", installs["faults"], f"--set=seeded_fault={fault}"]
    finding = replay(cli, TABLES + script, *faulty, expect=1).failing[0]
    assert finding["property"] == "empty-after-commit"


@pytest.mark.parametrize(
    ("action", "broken"), [("DELETE", "empty-after-commit"), ("PRESERVE", "session-isolation")]
)
def test_rows_that_copy_leaks_into_pgtts_definition_are_seen(cli, installs, action, broken):
    table = f"CREATE /* GLOBAL */ TEMPORARY TABLE t (id int) ON COMMIT {action} ROWS;\n\\connect\n"
    stock = ["--install", installs["stock"]]
    assert replay(cli, table + COPY, *stock, expect=1).failing[0]["property"] == broken
    assert replay(cli, table + "INSERT INTO t VALUES (1);", *stock).run["findings"] == []


@pytest.mark.nightly
def test_a_target_that_fixes_the_baselines_bug_passes_and_hides_nothing(cli, installs):
    sides = ["--install", installs["faults"], "--baseline-install", installs["faults"]]
    sides += ["--set-both=seeded_fault=copy_not_recorded", "--set=seeded_fault=none"]
    script = TABLES + COPY + "SELECT count(*) FROM t;\n"
    reason = replay(cli, script, *sides).run["reason"]
    assert "the baseline breaks empty-after-commit at" in reason
    failing = replay(cli, script + "SHOW seeded_fault;", *sides, expect=1).failing
    assert "SHOW seeded_fault" in failing[0]["summary"]


@pytest.mark.nightly
def test_objects_that_outlive_their_session_are_seen(cli, released):
    script = """SELECT format('SELECT %L', string_agg(md5(g::text), '')) AS body
        FROM generate_series(1, 300) g \\gset
        CREATE FUNCTION pg_temp.wide() RETURNS text LANGUAGE sql AS :'body';
        CREATE TEMP TABLE t (v text) ON COMMIT DELETE ROWS;
        SELECT length(pg_temp.wide());
    """
    finding = replay(cli, script, "--install", released("13.2"), expect=1).failing[0]
    assert finding["property"] == "nothing-left-behind"
