"""Reports that leave the machine: they fit a mail, name no local path, and can be run."""

import json
import shlex
import subprocess

import pytest
from harness import BINARY, ROOT, Cluster


def section(report, caption):
    return report.split(f"{caption}:\n\n")[1].split("\n\n")[0] + "\n"


def test_a_mailed_repro_and_command_still_work(cli, installs):
    awkward = "--session-sql=SET application_name = 'it''s " + "very " * 20 + "long'"
    options = ["--seeded-fault=copy_not_recorded", "--seed=1", "--fail-fast", awkward]
    cli("verify", *options, "--text=mail.txt", expect=1)
    mail = (cli.folder / "mail.txt").read_text()
    assert max(map(len, mail.splitlines())) <= 72
    assert "src/backend/commands/oncommitfilter.c " in section(mail, "What the patches change")

    repro = section(mail, "Repro, for psql -X -v ON_ERROR_STOP=1 -f")
    with Cluster(installs["faults"]) as server:
        assert server.psql(repro).returncode == 0
        assert server.psql(repro, options="-c seeded_fault=copy_not_recorded").returncode == 3

    command = section(mail, "To run it again").replace("pgresidue", shlex.quote(BINARY), 1)
    request = subprocess.check_output(command.strip() + " --print-request", shell=True)
    assert json.loads(request)["spec"]["subject"]["sessionSql"] == [awkward.split("=", 1)[1]]


@pytest.mark.nightly
def test_no_report_for_others_has_a_local_path(cli, installs):
    series = cli.folder / "my series"
    series.mkdir()
    (series / "1.patch").write_bytes((ROOT / "tests/e2e/small.patch").read_bytes())
    (series / "notes.txt").write_text("Hello\n")
    (cli.folder / "known.json").write_text('{"formatVersion": 1, "findings": []}')
    options = ["--patch", series, "--known=known.json", "--baseline-install", installs["stock"]]
    result = cli("verify", *options, "--scenarios=1", "--text=a", "--markdown=b", expect=None)
    assert "not applied: notes.txt (it holds no unified or context diff)" in result.output
    for name in "ab":
        report = (cli.folder / name).read_text()
        assert "1 file changed" in report
        assert "--patch './my series'" in report
        assert str(cli.folder) not in report
        assert installs["stock"] not in report


def test_a_benchmarks_report_has_its_limit_its_sql_and_its_command(cli, installs):
    options = [f"--install={installs['stock']}", "--tables=1", "--indexes", "--limit", "--rounds=1"]
    run = cli("bench", *options, "--set-both=temp_buffers=512MB", "--text=mail.txt").run
    cell = run["benchmark"]["cells"][0]
    assert cell["limitTps"] > 0
    assert abs(cell["shareOfLimit"] - cell["targetTps"] / cell["limitTps"]) < 0.001
    mail = (cli.folder / "mail.txt").read_text()
    assert max(map(len, mail.splitlines())) <= 72
    assert "INSERT INTO bench_1 VALUES" in section(mail, "What was timed")
    assert "--limit" in section(mail, "To run it again")
    assert "share of the limit" in mail
