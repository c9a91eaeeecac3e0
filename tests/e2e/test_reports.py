"""`--junit`, `--markdown` and `--html`, read back with parsers."""

import json
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from harness import BINARY, ROOT, TOOLCHAIN

FILES = {"junit": "r.xml", "markdown": "r.md", "html": "r.html"}
REPORTS = [f"--{option}={file}" for option, file in FILES.items()]
EXAMPLES = ROOT / "report/documents/testdata"


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed((folder / "r.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def junit(folder):
    """The results of the test cases by name, once the suite's totals are seen to agree."""
    suite = ElementTree.parse(folder / "r.xml").getroot()[0]
    results = {case.get("name"): case[0] for case in suite.iter("testcase")}
    tags = [result.tag for result in results.values()]
    assert int(suite.get("tests")) == len(tags)
    for total, tag in (
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        assert int(suite.get(total)) == tags.count(tag)
    return results


def take(folder):
    reports = [(folder / file).read_text() for file in FILES.values()]
    for file in FILES.values():
        (folder / file).unlink()
    return reports


def test_a_failing_run_is_reported_alike_live_and_stored_and_its_replay_too(cli):
    fault = "--seeded-fault=foreign_keys_ignored"
    result = cli("verify", fault, "--seed=1", "--fail-fast", *REPORTS, expect=1)
    finding = result.failing[0]
    repro = finding["reproSql"]
    assert repro in junit(cli.folder)[finding["property"]].text
    assert f"```sql\n{repro}```" in (cli.folder / "r.md").read_text()
    assert all(finding[part] in Page(cli.folder).text for part in ("reproSql", "expected", "seen"))
    live = take(cli.folder)
    for command, code in ("show", 0), ("watch", 1):
        cli("runs", command, result.run["name"], *REPORTS, expect=code)
        assert take(cli.folder) == live
    (cli.folder / "saved.json").write_text(json.dumps(finding))
    cli("replay", "saved.json", fault, *REPORTS, expect=1)
    assert junit(cli.folder)[finding["property"]].tag == "failure"


def test_too_little_or_a_refusal_is_an_error_and_replaces_an_earlier_report(cli):
    cli(
        "verify",
        f"--install={TOOLCHAIN}",
        "--seed=1",
        "--scenarios=1",
        *REPORTS,
        expect=3,
    )
    assert {result.tag for result in junit(cli.folder).values()} == {"error", "skipped"}
    cli("verify", "--patch=absent.patch", *REPORTS, expect=2)
    assert "absent.patch" in junit(cli.folder)["verdict"].get("message")
    assert junit(cli.folder)["verdict"].tag == "error"
    assert all("REFUSED" in report for report in take(cli.folder))


def test_users_text_stays_text(cli):
    run = cli("runs", "merge", EXAMPLES / "fail.json", *REPORTS, expect=1).run
    repro = run["findings"][0]["reproSql"]
    assert "<script>" in repro
    assert repro in junit(cli.folder)["empty-after-commit"].text
    assert f"`````sql\n{repro}`````\n" in (cli.folder / "r.md").read_text()
    page = Page(cli.folder)
    assert repro in page.text
    assert run["labels"]["branch"] in page.text
    assert not page.tags & {"script", "b", "link", "img"}
    assert not page.attributes & {"src", "href"}


def test_a_benchmark_has_a_chart_and_a_case_for_each_cell(cli):
    cli("runs", "merge", EXAMPLES / "benchmark.json", *REPORTS, expect=1)
    tags = [result.tag for result in junit(cli.folder).values()]
    assert tags == ["failure", "failure", "error", "system-out"]
    assert "svg" in Page(cli.folder).tags
    assert "| baseline tps |" in (cli.folder / "r.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--html=absent/r.html"], "cannot write"),
        (["--junit=."], "cannot write"),
        (["--junit=-", "--markdown=-"], "--junit already takes standard output"),
        (["--junit=r", "--html=./r"], "--junit already takes"),
        (["--markdown=report.json"], "--json already takes"),
        (["--junit=r", "--detach"], "--detach"),
    ],
)
def test_a_report_that_cannot_be_written_is_refused_before_the_run(cli, options, cause):
    assert cause in cli("verify", *options, expect=2).output
    assert list(cli.folder.iterdir()) == []


def test_a_report_has_standard_output_to_itself(tmp_path):
    command = [
        BINARY,
        "runs",
        "merge",
        EXAMPLES / "fail.json",
        f"--state-dir={tmp_path}",
    ]
    done = subprocess.run([*command, "--junit=-"], capture_output=True, check=False)
    assert ElementTree.fromstring(done.stdout).tag == "testsuites"
    assert b"FAIL: " in done.stderr
