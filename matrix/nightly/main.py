"""Runs a matrix of pgresidue's checks within a time budget, and compares it with earlier nights."""

import argparse
import copy
import fcntl
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import time
import traceback
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nightly import reports
from nightly.budget import Budget
from nightly.config import (
    FINDING_COMMANDS,
    BadInput,
    Config,
    Entry,
    Options,
    known_findings,
    load,
    seconds,
)
from nightly.history import History
from nightly.night import Night, say
from nightly.outcome import EXIT_CODES, Verdict, worst
from nightly.plan import plan_entry
from nightly.programs import Cli, Clock
from nightly.summary import Summary, compare

# In the archive, the default matrix lies beside this folder.
_HERE = Path(__file__).resolve().parents[1]
_CI = _HERE if (_HERE / "nightly.toml").exists() else _HERE.parent / "ci"
_NIGHT = re.compile(r"\d{4}-\d\d-\d\dT\d{6}Z")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ci/nightly",
        description=__doc__,
        epilog="Exit codes: 0 pass, 1 fail, 2 wrong call or bad input, 3 inconclusive.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--config", type=Path, default=_CI / "nightly.toml", metavar="FILE", help="the matrix")
    add("--budget", metavar="TIME", help="the whole night's time, such as 45m, builds included")
    add("--seed", type=int, metavar="N", help="default: a fresh one")
    add("--only", action="append", default=[], metavar="ENTRY", help="run just these")
    add("--skip", action="append", default=[], metavar="ENTRY", help="leave these out")
    add("--history", type=Path, metavar="DIR", help="where findings and reports are kept")
    add("--server", metavar="ADDRESS", help="a service, in place of a private one")
    add("--tls-ca", metavar="FILE", help="the service's certificate")
    add("--state-dir", metavar="DIR", help="the private service's store")
    add("--temporal", metavar="ADDRESS", help="run a campaign, with --server as its store")
    add("--queue", default="pgresidue", metavar="NAME", help="the campaign's pool of machines")
    add("--shards", type=int, default=1, metavar="N", help="how many machines the pool has")
    arguments = parser.parse_args()
    if arguments.seed is not None and not 0 <= arguments.seed < 2**63:
        parser.error("--seed must be from 0 to 2^63 - 1")
    if not 1 <= arguments.shards <= 10_000 or (arguments.shards > 1 and not arguments.temporal):
        parser.error("--shards must be from 1 to 10000, and needs --temporal")
    if "" in (arguments.server, arguments.temporal, arguments.state_dir, arguments.budget):
        parser.error("a flag's value is empty")
    if arguments.server and arguments.state_dir:
        parser.error("give only one of --server and --state-dir")
    if not arguments.server and not arguments.state_dir:
        arguments.server = os.environ.get("PGRESIDUE_SERVER")
    if arguments.temporal and not arguments.server:
        parser.error("--temporal needs --server, the service that stores the results")
    return arguments


def _service(arguments: argparse.Namespace) -> Options:
    """Programs run in the configuration's folder, so the caller's paths are made absolute."""
    if authority := arguments.tls_ca or os.environ.get("PGRESIDUE_TLS_CA"):
        os.environ["PGRESIDUE_TLS_CA"] = os.path.abspath(authority)
    for name in ("PGRESIDUE_STATE_DIR", "PGRESIDUE_CACHE_DIR"):
        if os.environ.get(name):
            os.environ[name] = os.path.abspath(os.environ[name])
    if arguments.state_dir:
        return {"state-dir": (os.path.abspath(arguments.state_dir),)}
    if (server := arguments.server) and server.startswith("unix:"):
        server = "unix:" + os.path.abspath(server.removeprefix("unix:").removeprefix("//"))
    return {"server": (server,)} if server else {}


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise BadInput(f"there is no program {name}")
    return os.path.abspath(path)


def _chosen(config: Config, arguments: argparse.Namespace) -> list[Entry]:
    names = [entry.name for entry in config.entries]
    for name in arguments.only + arguments.skip:
        if name not in names:
            raise BadInput(f"there is no entry {name}; there are {', '.join(names)}")
    wanted = set(arguments.only or names) - set(arguments.skip)
    if not wanted:
        raise BadInput("every entry is left out")
    return [entry for entry in config.entries if entry.name in wanted]


def _check_flags(binary: str, entries: Sequence[Entry]) -> None:
    """Refuses a misspelt key now, and not hours later. A checkout's launcher builds here too."""
    for command in {entry.command for entry in entries if entry.options}:
        usage = subprocess.check_output([binary, command, "--help"], text=True)
        flags = set(re.findall(r"^\s+--([a-z-]+)", usage, re.MULTILINE))
        for entry in entries:
            if entry.command == command and (unknown := entry.options.keys() - flags):
                raise BadInput(f"entry {entry.name}: {command} has no flag --{min(unknown)}")


def _known(config: Config) -> dict[str, dict[str, str]]:
    shared = known_findings(config.known) if config.known.exists() else {}
    known: dict[str, dict[str, str]] = defaultdict(shared.copy)
    for entry in config.entries:
        for file in entry.options.get("known", ()):
            known[entry.name] |= known_findings(config.folder / file)
    return known


def _campaign_program(home: Path) -> str:
    name = os.environ.get("PGRESIDUE_CAMPAIGN_BINARY")
    if name or shutil.which("pgresidue-campaign"):
        return _program(name or "pgresidue-campaign")
    if not (_CI / "tools.sh").exists():
        raise BadInput("--temporal needs pgresidue-campaign on PATH")
    say("building pgresidue-campaign")
    built = str(home / "pgresidue-campaign")
    script = 'source "$1/tools.sh" && go -C "$root/matrix/campaign" build -o "$2" .'
    subprocess.run(["bash", "-c", script, "bash", _CI, built], check=True)
    return built


def _new_folder(home: Path) -> Path:
    while (folder := home / time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())).exists():
        time.sleep(0.1)
    return folder


def _publish(folder: Path, keep: int) -> None:
    (folder.parent / "latest").symlink_to(folder.name)
    others = (path for path in folder.parent.iterdir() if _NIGHT.fullmatch(path.name))
    for old in sorted(set(others) - {folder}, reverse=True)[keep - 1 :]:
        shutil.rmtree(old)


def _run(arguments: argparse.Namespace, config: Config, home: Path) -> Verdict:
    entries: Sequence[Entry] = _chosen(config, arguments)
    budget = seconds(arguments.budget) if arguments.budget else config.budget
    seed = secrets.randbits(31) if arguments.seed is None else arguments.seed
    known, history = _known(config), History.load(home / "history.json")
    before = copy.deepcopy(history)
    service, binary = _service(arguments), _program(os.environ["PGRESIDUE_BINARY"])
    _check_flags(binary, entries)
    starter = _campaign_program(home) if arguments.temporal else ""
    folder, clock = _new_folder(home), Clock(budget)
    night = Night(
        folder.name,
        seed,
        folder,
        Cli(binary, service, config.folder, clock),
        Budget(budget, entries),
        history,
        home / "history.json",
        config.known if config.known.exists() else None,
        known,
    )
    plan, campaign = {}, []
    if arguments.temporal:
        for entry in entries:
            if entry.command in ("verify", "bench"):
                shards = entry.shards or (arguments.shards if entry.weight else 1)
                plan[entry.name] = {"shards": shards} | plan_entry(
                    entry, night.cli, seed, known[entry.name], night.labels(entry)
                )
        campaign = [starter, "start", f"--temporal={arguments.temporal}"]
        campaign += [f"--store={service['server'][0]}", f"--queue={arguments.queue}"]

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, clock.interrupt)
    folder.mkdir()
    (folder / "seed").write_text(f"{seed}\n")
    say(f"night {night.name}, seed {seed}, budget {budget:.0f}s; logs and reports in {folder}")
    for entry in entries:
        night.replay(entry)
    night.run_campaign(campaign, plan, entries)
    night.run([entry for entry in entries if entry.name not in plan])

    searches = {entry.name for entry in config.entries if entry.command in FINDING_COMMANDS}
    findings = compare(before, history, night.checked, searches, known)
    of_entries = worst(outcome.verdict for outcome in night.outcomes)
    accept = ["pgresidue", "findings", "accept", "FINGERPRINT", f"--known={config.known}"]
    accept += [f"--{key}={values[0]}" for key, values in service.items()]
    summary = Summary(
        night.name,
        worst([of_entries, *(finding.verdict for finding in findings)]),
        str(seed),
        budget,
        before.last_night,
        before.verdicts,
        night.outcomes,
        findings,
        night.slower,
        shlex.join([*accept, "--reason=WHY"]),
    )
    history.last_night = night.name
    history.verdicts |= {outcome.entry: outcome.verdict for outcome in night.outcomes}
    history.save(night.history_file)
    reports.write(summary, folder)
    _publish(folder, config.keep_nights)
    print(reports.text(summary))
    return summary.verdict


def main() -> int:
    arguments = _arguments()
    try:
        config = load(arguments.config)
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        home = (arguments.history or state / "pgresidue/nightly" / arguments.config.stem).absolute()
        home.mkdir(parents=True, exist_ok=True)
        with (home / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"another night is at work in {home}")
                return 3
            # If this night dies, the last one's reports must not be taken for its own.
            (home / "latest").unlink(missing_ok=True)
            return EXIT_CODES[_run(arguments, config, home)]
    except BadInput as error:
        say(str(error))
        return 2
    except (OSError, subprocess.CalledProcessError, KeyboardInterrupt) as error:
        say(str(error) or "interrupted")
    except Exception:
        traceback.print_exc()  # Python's own exit code, 1, would read as a finding.
    return 3
