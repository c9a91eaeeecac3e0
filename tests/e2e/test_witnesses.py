"""Each seeded fault changes behaviour, as its witness shows, and the search catches it."""

import random
import subprocess
import time

import pytest
from harness import ROOT, Cluster

FOLDER = ROOT / "patches/faults"
FAULTS = [line.split("\t")[0] for line in (FOLDER / "faults.tsv").read_text().splitlines()[1:]]


@pytest.fixture(scope="module")
def server(installs):
    with Cluster(installs["faults"]) as cluster:
        yield cluster


@pytest.mark.parametrize("fault", FAULTS)
def test_a_witness_fails_with_its_fault_alone(server, fault):
    # The previous witness may have crashed the server.
    deadline = time.monotonic() + 60
    while server.psql("SELECT").returncode != 0:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    witness = (FOLDER / "witness" / f"{fault}.sql").read_text()
    healthy = server.psql(witness)
    assert healthy.returncode == 0, healthy.stderr
    faulty = server.psql(witness, options=f"-c seeded_fault={fault}")
    assert faulty.returncode != 0
    assert "psql:<stdin>" in faulty.stderr, "it must fail in the script, not in connecting"


def test_the_search_catches_some_faults_that_the_commit_chooses(cli):
    commit = subprocess.run(["git", "-C", ROOT, "rev-parse", "HEAD"], capture_output=True).stdout
    chosen = random.Random(commit).sample(FAULTS, 4)
    report = cli("faults", *chosen, "--seed=1", "--regress=none", "--duration=15s", expect=None).run
    # A slow machine may need longer for the rarest.
    missed = [each["fault"]["name"] for each in report["faults"] if not each["trials"][0]["caught"]]
    if missed:
        cli("faults", *missed, "--seed=1", "--regress=none", "--duration=2m", expect=0)
    assert [each["fault"]["name"] for each in report["faults"]] == chosen
    assert report["control"]["verdict"] == "VERDICT_PASS"
    stored = cli("runs", "show", report["faults"][0]["trials"][0]["run"]).run
    assert stored["labels"] == {"fault": chosen[0]}
