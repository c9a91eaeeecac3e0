"""The manual's commands give what it shows, its links lead somewhere, and its flags are current."""

import os
import re
import shlex
import subprocess

import pytest
from harness import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [pytest.param("README.md", marks=pytest.mark.nightly), "docs/walk.md"]
)
def test_the_commands_give_the_verdicts_shown(page, tmp_path):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) >= 2
    for command, shown in steps:
        done = subprocess.run(
            command.replace("./pgresidue", shlex.quote(BINARY)),
            shell=True,
            cwd=ROOT,
            env={**os.environ, "PGRESIDUE_STATE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == (1 if shown.startswith("FAIL") else 0), done.stdout + done.stderr
        # Counts and times vary, and so does the form in which a finding is first met.
        for word in re.findall(
            r"^(?:PASS|FAIL|pgresidue: \w+)|v3-\w+| fixed ", shown, re.MULTILINE
        ):
            assert word in done.stdout, command


def test_the_flags_page_is_the_programs():
    printed = subprocess.check_output([BINARY, "--reference"], text=True)
    assert (ROOT / "docs/flags.md").read_text() == printed, (
        "run ./pgresidue --reference >docs/flags.md"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
