"""ci/nightly over a week's input: real servers, a planted fault, a private and a shared service."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from xml.etree import ElementTree

import pytest
from harness import BINARY, ROOT, TOOLCHAIN, git

FAULT = "foreign_keys_ignored"
FOREIGN_KEY_STEPS = [
    "foreign-key",
    "foreign-key-chain",
    "add-foreign-key",
    "deferred-foreign-key",
    "partitioned-foreign-key",
    "refused-foreign-key",
    "reference-values",
    "foreign-access",
]


class Nights:
    def __init__(self, folder, service):
        self.config = folder / "nightly.toml"
        self.history = folder / "history"
        self.latest = self.history / "latest"
        self.service = service

    def command(self, config, *flags):
        self.config.write_text(config)
        own = [f"--config={self.config}", f"--history={self.history}", self.service]
        return [ROOT / "ci/nightly", *own, *flags]

    def __call__(self, config, *flags, expect):
        done = subprocess.run(self.command(config, *flags), capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        suite = ElementTree.parse(self.latest / "summary.xml").getroot()
        assert (suite.get("failures") != "0") == (expect == 1)
        assert (suite.get("failures") == suite.get("errors") == "0") == (expect == 0)
        return self.summary()

    def summary(self):
        return json.loads((self.latest / "summary.json").read_text())


@pytest.fixture
def private(tmp_path):
    return Nights(tmp_path, f"--state-dir={tmp_path}/state")


@pytest.fixture
def start():
    """Starts programs that end with the test, and waits for their `ready` command to succeed."""
    with contextlib.ExitStack() as stack:

        def start(command, ready=("true",), env=None):
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | (env or {})))
            stack.callback(process.terminate)
            deadline = time.monotonic() + 120
            while subprocess.run(ready, capture_output=True).returncode:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)

        yield start


@pytest.fixture
def serve(tmp_path_factory, start):
    def serve():
        folder = tmp_path_factory.mktemp("service")
        address = f"unix:{folder}/socket"
        start([BINARY, "serve", f"--state-dir={folder}"], [BINARY, "info", f"--server={address}"])
        return address

    return serve


@pytest.fixture
def shared(tmp_path, serve):
    return Nights(tmp_path, f"--server={serve()}")


@pytest.fixture
def temporal(start):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    quiet = ["--log-level=error", "--dynamic-config-value=frontend.enableServerVersionCheck=false"]
    start(
        [
            "temporal",
            "server",
            "start-dev",
            "--headless",
            "--ip=127.0.0.1",
            f"--port={port}",
            *quiet,
        ],
        ["temporal", "workflow", "count", f"--address={address}"],
        {"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
    )
    return address


def matrix(fault, *lines):
    search = ['table-kinds = "local"', "jobs = 1", "fail-fast = true", *lines]
    return "\n".join(["[entries.gate]", f'seeded-fault = "{fault}"', *search])


def changes(summary, fingerprint):
    found = summary["findings"]
    return [(f["change"], f["verdict"]) for f in found if f["fingerprint"] == fingerprint]


def verdicts(summary):
    return {entry["entry"]: entry["verdict"] for entry in summary["entries"]}


@pytest.mark.nightly
@pytest.mark.parametrize("service", ["private", "shared"])
def test_a_finding_fails_every_night_until_it_is_accepted_or_fixed(request, service, tmp_path):
    night = request.getfixturevalue(service)
    healthy = matrix("none", "scenarios = 30")
    first = night(healthy, "--seed=1", expect=0)
    assert "PASS" in (night.latest / "entries/gate/report.md").read_text()

    second = night(matrix(FAULT, 'duration = "5m"'), expect=1)
    assert second["seed"] != first["seed"]
    assert second["previous_night"] == first["night"]
    finding = second["findings"][0]
    fingerprint = finding["fingerprint"]
    assert changes(second, fingerprint) == [("new", "fail")]
    assert finding["repro"].strip() in (night.latest / "summary.md").read_text()
    assert fingerprint in (night.latest / "entries/gate/report.html").read_text()

    # From here on the search cannot meet the fault, so only the replay tells that it is there.
    blind = matrix(FAULT, "scenarios = 30", f"skip = {FOREIGN_KEY_STEPS}")
    third = night(blind, "--seed=1", expect=1)
    assert verdicts(third) == {"gate": "pass"}
    assert changes(third, fingerprint) == [("still there", "fail")]

    broken = matrix("none", "scenarios = 30", 'set = "no_such_setting=1"')
    assert changes(night(broken, expect=1), fingerprint) == [("not replayed", "fail")]

    known = tmp_path / "known.json"
    failing = [f["fingerprint"] for f in third["findings"] if f["verdict"] == "fail"]
    accept = [BINARY, "findings", "accept", *failing, f"--known={known}", night.service]
    subprocess.run([*accept, "--reason=reported"], check=True)
    assert changes(night(blind, "--seed=1", expect=0), fingerprint) == [("still there", "pass")]

    known.unlink()
    assert changes(night(healthy, "--seed=1", expect=0), fingerprint) == [("fixed", "pass")]


@pytest.mark.nightly
def test_faults_and_a_benchmark_that_has_become_slower(private):
    bench = """[entries.bench]
        command = "bench"
        tables = 100
        rounds = 4
        round-time = "0.2s"
        """
    faults = f"""[entries.faults]
        command = "faults"
        only = ["{FAULT}"]
        duration = "20s"
        regress = "none"
        jobs = 1
        """
    first = private(bench + faults, expect=0)
    assert first["entries"][1]["reason"] == "caught 1 of 1 faults"
    assert first["findings"] == first["slower"] == []
    assert (private.latest / "entries/bench/report.svg").read_text().count("<svg") == 1
    (slower,) = private(bench + 'set = "on_commit_filter=off"', expect=0)["slower"]
    assert slower["before"] > 2 * slower["after"]


@pytest.mark.nightly
def test_only_a_miss_that_is_not_listed_fails_the_night(private):
    fault = "btree_reset_skips_owner_switch"
    faults = f"""[entries.faults]
        command = "faults"
        only = ["{fault}"]
        duration = "10s"
        regress = "none"
        """
    private(faults + f'may-miss = ["{FAULT}"]', expect=1)
    (entry,) = private(faults + f'may-miss = ["{fault}"]', expect=0)["entries"]
    assert f"not caught: {fault}" in entry["reason"]


@pytest.mark.nightly
def test_a_campaign_gives_the_night_of_one_machine(shared, private, serve, temporal, start):
    healthy = matrix("none", "scenarios = 30", "shards = 3")
    campaign = [f"--temporal={temporal}", "--shards=2"]
    # With no worker yet, nothing runs. This night also builds the program that workers need.
    assert verdicts(shared(healthy, *campaign, "--budget=8s", expect=3)) == {"gate": "inconclusive"}
    program = os.environ.get("PGRESIDUE_CAMPAIGN_BINARY", shared.history / "pgresidue-campaign")
    store = shared.service.replace("--server", "--store")
    for machine in (serve(), serve()):
        start([program, "worker", f"--temporal={temporal}", store, f"--server={machine}"])

    def counts(night, *flags):
        night(healthy, "--seed=1", *flags, expect=0)
        stats = json.loads((night.latest / "entries/gate/result.json").read_text())["stats"]
        return stats["scenarios"], stats["commitsChecked"]

    assert counts(shared, *campaign) == counts(private)
    fingerprint = shared(matrix(FAULT), *campaign, expect=1)["findings"][0]["fingerprint"]
    assert changes(shared(healthy, "--seed=1", *campaign, expect=0), fingerprint) == [
        ("fixed", "pass")
    ]


def test_a_misspelt_key_is_refused_before_anything_runs(private):
    command = private.command('[entries.a]\nprogram = ["true"]\n[entries.b]\npostgress = "18"')
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "nightly: entry b: verify has no flag --postgress\n"


def test_a_tiny_budget_says_what_did_not_fit(private):
    summary = private((ROOT / "ci/nightly.toml").read_text(), "--budget=2s", expect=3)
    assert {entry["reason"].split(":")[0] for entry in summary["entries"]} == {"did not fit"}
    assert verdicts(summary).pop("self-test") == "left out"


def test_programs_decide_too_and_an_optional_one_need_not_fit(private):
    config = """[entries.long]
        program = ["false"]
        takes = "10m"
        optional = true
        [entries.short]
        program = ["true"]
        """
    summary = private(config, "--budget=1m", expect=0)
    assert verdicts(summary) == {"long": "left out", "short": "pass"}
    assert verdicts(private(config, expect=1)) == {"long": "fail", "short": "pass"}


def test_an_interrupted_night_is_inconclusive_and_a_second_one_is_kept_out(private):
    config = f'[entries.a]\ninstall = "{TOOLCHAIN}"\njobs = 1\n[entries.b]\nprogram = ["true"]'
    with subprocess.Popen(private.command(config)) as night:
        try:
            while not any("searching" in f.read_text() for f in private.history.rglob("*.log")):
                assert night.poll() is None
                time.sleep(0.05)
            second = subprocess.run(private.command(config), capture_output=True, text=True)
        finally:
            night.send_signal(signal.SIGTERM)
    assert (second.returncode, "another night" in second.stderr) == (3, True)
    assert night.returncode == 3
    assert verdicts(private.summary()) == {"a": "inconclusive", "b": "inconclusive"}


@pytest.mark.nightly
def test_a_night_names_the_commit_that_brought_a_finding(private, checkout):
    def commit(subject, line):
        heap = checkout / "src/backend/catalog/heap.c"
        anchor = "\t/* Truncate the underlying relation */\n"
        heap.write_text(heap.read_text().replace("typo;", "").replace(anchor, line + anchor))
        git(checkout, "commit", "--quiet", "--all", f"--message={subject}")
        return git(checkout, "rev-parse", "HEAD")

    config = f'[entries.main]\npostgres = "{checkout}"\nscenarios = 28\nfail-fast = true\n'
    first = private(config, expect=0)["entries"][0]
    assert first["commit"] == git(checkout, "rev-parse", "HEAD")
    commit("Break the build", "typo;\n")
    commit("Mend it", "\n")
    bad = commit("Spare indexed tables", "if (rel->rd_rel->relhasindex) return;\n")
    commit("Tidy", "\n")
    finding = private(config, expect=1)["findings"][0]
    assert finding["remark"] == f"the first bad commit is {bad} (Spare indexed tables)"


def test_a_night_checks_a_workload_and_replays_its_finding(private, installs, tmp_path):
    table = "CREATE TEMP TABLE {} (id int) ON COMMIT DELETE ROWS;\n"
    (tmp_path / "load.sql").write_text(
        table.format("a") + table.format("b") + "COPY b FROM STDIN;\n1\n\\.\n"
    )
    config = '[entries.app]\ncommand = "replay"\nscripts = ["load.sql"]\n'
    config += f'install = "{installs["faults"]}"\n'
    faulty = config + 'set = "seeded_fault=copy_not_recorded"\n'
    assert private(faulty, expect=1)["findings"][0]["property"] == "empty-after-commit"
    assert private(config, expect=0)["findings"][0]["change"] == "fixed"
