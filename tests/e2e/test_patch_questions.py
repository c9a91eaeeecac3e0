"""A patch's author asks what ran, what would be noticed, what broke it, and about a workload."""

import gzip
import json
import subprocess

import pytest
from harness import BINARY, ROOT, Cluster

MISTAKES = ["--patch", ROOT / "tests/e2e/mistakes.patch"]
LOCAL = ["--seed=1", "--table-kinds=local"]
SMALL_PATCH = ROOT / "tests/e2e/small.patch"
SMALL = ["--patch", SMALL_PATCH, *LOCAL]


def test_coverage_shows_the_changed_line_that_never_ran(cli, tmp_path):
    reports = ["--lcov=my.info", "--html=my.html", "--require-coverage=90"]
    result = cli("verify", *SMALL, "--scenarios=20", *reports, expect=3)
    coverage = result.run["coverage"]
    assert (coverage["changedLines"], coverage["executedLines"]) == (3, 2)
    assert [line["text"].strip() for line in coverage["missed"]] == ["pg_usleep(1);"]
    assert "pg_usleep(1);" in result.output
    assert "pg_usleep(1);" in (tmp_path / "my.html").read_text()
    assert f"DA:{coverage['missed'][0]['line']},0\n" in (tmp_path / "my.info").read_text()
    assert "--patch" in cli("verify", "--no-patch", "--coverage", expect=2).output


@pytest.mark.nightly
def test_mutants_are_killed_survive_or_are_never_run(cli):
    result = cli("mutate", *SMALL, "--duration=3s", "--fail-below=0.9", expect=1)
    mutants = result.run["mutation"]["mutants"]

    def outcome(words):
        return next(each["outcome"] for each in mutants if words in each["diff"])

    assert outcome("+\tif (!(RelationGetNumberOfBlocks") == "OUTCOME_KILLED"
    assert outcome("relnatts + 1 > 2000") == "OUTCOME_SURVIVED"
    assert outcome("-\t\tpg_usleep(1);") == "OUTCOME_NOT_EXECUTED"
    assert "relnatts + 1 > 2000" in result.output


@pytest.mark.nightly
def test_a_stored_crash_has_a_backtrace_and_can_be_replayed_and_looked_into(cli):
    options = [*MISTAKES, "--set=test.mistake=tidying_crashes", *LOCAL, "--fail-fast"]
    found = cli("verify", *options, expect=1)
    finding = found.failing[0]
    calls = "\n".join(finding["backtrace"])
    assert "RemoveRelations at src/backend/commands/tablecmds.c:" in calls
    for operand in found.run["name"], finding["fingerprint"][:8]:
        assert cli("replay", operand, expect=1).failing[0]["property"] == "no-crash"
    shell = [BINARY, "shell", found.run["name"], f"--state-dir={cli.folder}/state"]
    script = "SHOW test.mistake;\nSELECT 'pid ' || pg_backend_pid();\n"
    output = subprocess.check_output(shell, input=script, text=True)
    assert "tidying_crashes" in output
    assert f"pid {output.split('The backend is process ')[1].split()[0]}" in output


@pytest.mark.nightly
def test_bisection_names_the_patch_and_skips_one_that_does_not_build(cli, tmp_path):
    bad = ROOT / "tests/e2e/ignore-foreign-keys.patch"
    (tmp_path / "typo.patch").write_text(SMALL_PATCH.read_text().replace("pg_usleep(1)", "typo"))
    (tmp_path / "mend.patch").write_text(
        "--- a/src/backend/catalog/heap.c\n+++ b/src/backend/catalog/heap.c\n"
        "@@ -3680,2 +3680,2 @@\n-\t\ttypo;\n+\t\tpg_usleep(1);\n \n"
    )
    files = [ROOT / "patches/18", "typo.patch", "mend.patch", bad]
    series = [f"--patch={each}" for each in files]
    found = cli("verify", *series, *LOCAL, "--fail-fast", expect=1).run["name"]
    bisection = cli("bisect", found).run["bisection"]
    assert bisection["firstBadPatch"] == bad.name
    assert "OUTCOME_SKIPPED" in [step["outcome"] for step in bisection["steps"]]


@pytest.mark.parametrize("name", ["staged", "stag' || 'ed"])
def test_a_script_that_never_reads_its_table_fails_without_a_baseline(cli, installs, name):
    script = cli.folder / "load.sql"
    script.write_text(
        "CREATE TEMP TABLE spare (id int) ON COMMIT DELETE ROWS;\n"
        f"DO $$BEGIN EXECUTE 'CREATE TEMP TABLE {name} (id int) ON COMMIT DELETE ROWS'; END$$;\n"
        "\\ir parts/copy.sql\n"
    )
    (cli.folder / "parts").mkdir()
    (cli.folder / "parts/copy.sql").write_text("SELECT 1;\nCOPY staged FROM STDIN;\n42\n\\.\n")
    fork = ["--install", installs["faults"]]
    assert cli("replay", script, *fork).run["evidence"]["script"]["commitsChecked"] == 4
    faulty = [*fork, "--set=seeded_fault=copy_not_recorded"]
    finding = cli("replay", script, *faulty, expect=1).failing[0]
    assert finding["property"] == "empty-after-commit"
    assert "copy.sql line 2" in finding["summary"]

    saved = cli.folder / "finding.json"
    saved.write_text(json.dumps(finding))
    assert cli("replay", script, *faulty, "--known", saved).run["findings"][0]["known"]
    script.unlink()
    assert cli("replay", saved, *faulty, expect=1).failing[0]["summary"] == finding["summary"]
    assert cli("replay", saved, *fork).run["findings"] == []


def test_a_dump_whose_owners_do_not_exist_is_loaded_first(cli, installs):
    with Cluster(installs["stock"]) as theirs:
        theirs.query("""CREATE ROLE "App Owner"; CREATE ROLE reader;
            CREATE TABLE orders (id int); ALTER TABLE orders OWNER TO "App Owner";
            GRANT SELECT ON orders TO reader;""")
        dump = [theirs.bin / "pg_dump", theirs.dsn()]
        plain = subprocess.check_output(dump)
        custom = subprocess.check_output([*dump, "--format=custom"])
    script = cli.folder / "load.sql"
    script.write_text("CREATE TEMP TABLE t ON COMMIT DELETE ROWS AS TABLE orders;")
    for content in plain, gzip.compress(plain), custom:
        (cli.folder / "schema").write_bytes(content)
        run = cli("replay", "schema", script, "--install", installs["stock"]).run
        assert run["evidence"]["script"]["sharedErrors"] == 0


def test_a_pgbench_script_is_timed_as_it_is(cli, installs):
    script = cli.folder / "mine.pgbench"
    script.write_bytes(b"\\set order random(1, 9)\r\nINSERT INTO t VALUES (:order); -- Done.")
    table = "--session-sql=CREATE TEMP TABLE t (id int CHECK (id < 10)) ON COMMIT DELETE ROWS"
    options = ["bench", "--install", installs["stock"], "--script", script, table, "--rounds=1"]
    cells = cli(*options, "--round-time=0.1s").run["benchmark"]["cells"]
    assert [cell["workload"] for cell in cells] == ["script"]
    script.write_text("INSERT INTO t VALUES (10);")
    assert "violates check constraint" in cli(*options, expect=3).run["reason"]
