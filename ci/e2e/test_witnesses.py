"""Each seeded fault changes behaviour, as its witness shows without the verifier."""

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
