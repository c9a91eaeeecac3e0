"""What users stored with release 6141ff6 still opens whole. That release wrote tests/released.

Its server was 18 with the seeded fault below, so never renew those files: add a folder for a later
format. Release cf7c7d3 wrote shared-store: a private command's run, a runner's, two of an admin's
of which the second has a finding, and one by the Unix socket. It also wrote saved-cf7c7d3, a
default run with pgtt's bugs, in which only the folder of the cache has been renamed.
"""

import json
import shutil
import subprocess
import time

import pytest
from harness import ROOT
from service_harness import Service

RELEASED = ROOT / "tests/released"
FINGERPRINT = "v1-7aef84c7da59"
FAULT = "seeded_fault=foreign_keys_ignored"


def saved(name):
    return json.loads((RELEASED / name).read_text())


def assert_holds(now, then, path=""):
    """Later releases may add fields, but must keep each old one with its value."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert now == then, path


@pytest.fixture
def server(installs):
    return ["--install", installs["faults"]]


def test_the_store_gives_back_its_run_and_finding_and_takes_more(cli, server):
    store = cli.folder / "state/store"
    store.mkdir(parents=True)
    shutil.copy(RELEASED / "pgresidue.db", store)
    assert_holds(cli("runs", "show", "1").run, saved("run.json"))
    assert_holds(cli("findings", "show", FINGERPRINT).run, saved("finding.json"))
    assert cli("replay", RELEASED / "run.json", *server).run["name"] == "runs/2"
    listed = cli("runs", "list", "--label=team=db").run["runs"]
    assert [run["name"] for run in listed] == ["runs/1"]


def test_retention_takes_from_an_old_store_only_what_tokens_put_there(tmp_path):
    service = Service(tmp_path)
    (service.state / "store").mkdir(parents=True)
    shutil.copy(RELEASED / "shared-store/pgresidue.db", service.state / "store")
    assert len(service.cli("runs", "list").run["runs"]) == 5
    with service.running("--keep-for=1s"):
        while not any(event["event"] == "runs_expired" for event in service.events()):
            time.sleep(0.02)
        kept = [run["name"] for run in service("runs", "list")[1]["runs"]]
    assert kept == ["runs/5", "runs/4", "runs/1"]
    then = saved("shared-store/run.json")
    replay = then["spec"]["scriptReplay"]
    replay["workload"] = {"scripts": [replay.pop("script")]}
    assert_holds(service.cli("runs", "show", "4").run, then)


@pytest.mark.parametrize("file", ["run.json", "finding.json"])
def test_a_saved_finding_replays_and_its_known_entry_holds(cli, server, file):
    replay = ["replay", RELEASED / file, *server]
    assert cli(*replay).run["findings"] == []
    assert cli(*replay, "--set", FAULT, expect=1).failing[0]["sqlstate"] == "0A000"
    known = cli(*replay, "--set", FAULT, "--known", RELEASED / "known.json").run["findings"]
    assert [finding["knownReason"] for finding in known] == ["reported upstream"]


def test_scenarios_from_before_templates_replay_under_their_names(cli, installs):
    run = cli(
        "replay", RELEASED / "saved-cf7c7d3/run.json", "--install", installs["stock"], expect=1
    ).run
    assert {finding["fingerprint"] for finding in run["findings"]} == {
        finding["fingerprint"] for finding in saved("saved-cf7c7d3/run.json")["findings"]
    }


def test_every_released_step_kind_can_still_be_skipped(cli, server):
    kinds = saved("saved-cf7c7d3/run.json")["evidence"]["stepKinds"]
    assert len(kinds) > 100
    skips = [f"--skip={kind}" for kind in kinds if kind != "create-table"]
    run = cli(
        "verify", *server, *skips, "--seed=961754097", "--scenarios=1", "--jobs=1", expect=3
    ).run
    assert run["stats"]["stepsByKind"].keys() & set(kinds) <= {"create-table", "first-use"}


def test_a_configuration_file_gives_its_options(cli, server):
    run = cli("verify", "--config", RELEASED / "pgresidue.toml", *server).run
    assert (run["seed"], run["stats"]["scenarios"]) == ("7", "28")
    assert run["labels"] == {"team": "db", "format": "1"}
    assert run["evidence"]["tableKinds"] == ["local"]
    assert "create-many" not in run["stats"]["stepsByKind"]


def test_the_nightly_history_still_follows_its_finding(tmp_path, installs):
    history = tmp_path / "history"
    history.mkdir()
    shutil.copy(RELEASED / "history.json", history)
    config = tmp_path / "nightly.toml"
    config.write_text(
        f'budget = "5m"\n[entries.fork]\ninstall = "{installs["faults"]}"\nscenarios = 28\n'
        'table-kinds = "local"\n'
    )
    flags = [f"--config={config}", f"--history={history}", f"--state-dir={tmp_path}/state"]
    subprocess.run([ROOT / "ci/nightly", *flags, "--seed=1"], check=True)
    findings = json.loads((history / "latest/summary.json").read_text())["findings"]
    old = next(finding for finding in findings if finding["fingerprint"] == FINGERPRINT)
    assert (old["change"], old["first_night"]) == ("fixed", saved("history.json")["last_night"])
