"""A hacker with a branch, the owner of a fork or an extension, and someone with a workload."""

import subprocess

import pytest
from harness import BINARY, ROOT, TOOLCHAIN, git


def timestamps(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.nightly
def test_a_branch_with_uncommitted_edits_is_tested_against_its_base(cli, checkout):
    git(checkout, "switch", "--quiet", "--create", "gate")
    git(checkout, "am", "--quiet", *sorted((ROOT / "patches/18").glob("*.patch")))
    git(checkout, "apply", ROOT / "tests/e2e/ignore-foreign-keys.patch")
    before = timestamps(checkout)

    result = cli("verify", "--postgres", checkout, "--base=master", "--fail-fast", expect=1)
    assert result.failing[0]["origin"] == "ORIGIN_PATCH"
    assert timestamps(checkout) == before
    assert result.run["target"]["commit"] == git(checkout, "rev-parse", "gate")
    assert result.run["target"]["uncommittedChanges"]
    assert result.run["baseline"]["commit"] == git(checkout, "rev-parse", "master")

    committed = [f"--postgres={checkout.as_uri()}#gate", "--base=master", "--regress"]
    run = cli("verify", *committed, "--vary=work_mem=64kB,1MB", "--scenarios=28").run
    assert run["regress"]["tests"] > 200
    assert int(run["stats"]["stepsByKind"]["setting"]) > 0


def test_a_fork_keeps_its_extension_and_access_method_in_a_configuration_file(cli, tmp_path):
    repository = tmp_path / "fork"
    extension = repository / "heap2"
    extension.mkdir(parents=True)
    (extension / "Makefile").write_text(
        "EXTENSION = heap2\nDATA = heap2--1.sql\n"
        "PGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n"
    )
    (extension / "heap2.control").write_text("default_version = '1'\n")
    # An access method that cannot have BRIN indexes.
    (extension / "heap2--1.sql").write_text("""
        CREATE ACCESS METHOD heap2 TYPE TABLE HANDLER heap_tableam_handler;
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN
          IF current_query() ~ 'USING brin'
            AND current_setting('default_table_access_method') = 'heap2'
          THEN RAISE feature_not_supported USING MESSAGE = 'heap2 has no BRIN'; END IF; END$$;
        CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse();
    """)
    (repository / "setup.sql").write_text("CREATE EXTENSION heap2;\n")
    configuration = repository / "pgresidue.toml"
    configuration.write_text(f"""install = "{TOOLCHAIN}"
        extension = "heap2"
        setup-sql = "setup.sql"
        table-am = "heap2"
        initdb-arg = "--no-data-checksums"
        set-both = "temp_buffers=1MB"
        skip = ["vacuum", "space-reclaimed"]
        scenarios = 28
        seed = 1
    """)
    result = cli("verify", "--config", configuration)
    assert result.run["evidence"]["ruledOut"] == dict.fromkeys(
        ["brin-index", "index-upkeep", "index-values"], "heap2 has no BRIN"
    )
    assert "vacuum, space-reclaimed" in result.output.splitlines()[-1]
    assert "space-reclaimed" not in result.run["stats"]["checksByProperty"]

    configuration.write_text("seed = 1\n\nscenarois = 5\n")
    assert "pgresidue.toml:3" in cli("verify", "--config", configuration, expect=2).output


def test_a_workload_shows_the_first_result_that_differs(cli, tmp_path):
    script = tmp_path / "my workload.sql"
    lines = [
        "CREATE TEMP TABLE spare (id int) ON COMMIT DELETE ROWS;",
        "CREATE TEMP TABLE staged (id int) ON COMMIT DELETE ROWS;",
        "SELECT $q$not; the end$q$, now();",
        "COPY staged FROM STDIN;",
        "42",
        "\\.",
        "SELECT count(*) FROM staged;",
    ]
    script.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert cli("replay", script).run["findings"] == []
    finding = cli("replay", script, "--seeded-fault=copy_not_recorded", expect=1).failing[0]
    assert "SELECT count(*) FROM staged" in finding["summary"]
    assert "0" in finding["expected"]
    assert "1" in finding["seen"]


def test_a_clusters_segment_is_marked_to_go_with_its_last_process(cli):
    script = """SELECT lpad(perms, 4, '0') LIKE '1%' AS is_marked
        FROM regexp_split_to_table(pg_read_file('/proc/sysvipc/shm'), '\\n') line,
          regexp_split_to_array(trim(line), ' +') field, LATERAL (SELECT field[3]) p (perms)
        WHERE field[5] = split_part(pg_read_file('postmaster.pid'), E'\\n', 1) \\gset
        \\echo marked=:is_marked
    """
    shell = [BINARY, "shell", f"--install={TOOLCHAIN}", f"--state-dir={cli.folder}/state"]
    assert "marked=t" in subprocess.check_output(shell, input=script, text=True)
