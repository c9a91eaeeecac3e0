"""Makes an entry of a campaign's plan. pgresidue reads the flags, as it does on one machine."""

import json
import subprocess
from collections.abc import Mapping

from nightly.config import BadInput, Entry
from nightly.programs import Cli, Json, flags

# They send a file or a secret, and a plan holds neither.
_PRIVATE = {"dsn", "baseline-dsn", "setup-sql", "script", "config"}


def plan_entry(
    entry: Entry, cli: Cli, seed: int, known: Mapping[str, str], labels: Mapping[str, str]
) -> Json:
    if private := entry.options.keys() & _PRIVATE:
        problem = f"a campaign cannot take {min(private)}; use a named target"
        raise BadInput(f"entry {entry.name}: {problem}")
    words = [cli.binary, entry.command, "--print-request", *flags({**entry.options, "known": ()})]
    done = subprocess.run(words, cwd=cli.folder, capture_output=True, text=True)
    if done.returncode:
        raise BadInput(f"entry {entry.name}: {done.stderr.strip()}")
    run = json.loads(done.stdout)
    if entry.command == "verify":
        fingerprints = [{"fingerprint": each} for each in known]
        run["spec"]["verification"] |= {"seed": str(seed), "known": fingerprints}
    planned = {"name": entry.name, "spec": run["spec"], "namedTarget": run["namedTarget"]}
    return planned | {"labels": {**labels, **run["labels"]}}
