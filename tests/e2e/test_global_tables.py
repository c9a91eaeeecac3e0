"""The dialect of global tables, and the routes by which pgtt comes."""

import functools
import http.server
import os
import subprocess
import threading
from pathlib import Path

SHORT = ["verify", "--no-patch", "--seed=1", "--scenarios=28"]


def test_the_dialect_is_learnt_and_a_pin_holds_the_server_to_it(cli):
    evidence = cli(*SHORT, "--dialect=foreign-keys=refused").run["evidence"]
    answers = {choice["name"]: choice["value"] for choice in evidence["globalDialect"]}
    assert (answers["foreign-keys"], answers["truncate"]) == ("refused", "allowed")
    changed = cli(*SHORT, "--dialect=foreign-keys=allowed", expect=1)
    assert "foreign-keys" in changed.run["reason"]
    assert "foreign-keys" in cli(*SHORT, "--dialect=foreign-key=allowed", expect=2).output


def test_native_tables_that_are_asked_for_and_absent_are_no_pass(cli):
    run = cli(*SHORT, "--global-tables=native", expect=3).run
    assert "GLOBAL makes a local table" in run["reason"]


def test_a_pgtt_with_other_files_is_fetched_and_never_built(cli, installs):
    work, served = cli.folder / "work", cli.folder / "served"
    work.mkdir()
    (work / "Makefile").write_text(f"all:\n\ttouch {cli.folder}/built\n")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-C", work]
    for step in [
        "init -q",
        "add .",
        "commit -qm x",
        "tag v4.6",
        f"clone -q --bare . {served}/pgtt",
    ]:
        subprocess.run([*git, *step.split()], check=True)
    subprocess.run(["git", "-C", served / "pgtt", "update-server-info"], check=True)
    # A cache that has our builds, but no copy of pgtt that an earlier run may have fetched.
    cache, shared = cli.folder / "cache", Path(os.environ["PGRESIDUE_CACHE_DIR"])
    for kind in ["sources", "builds"]:
        (cache / kind).mkdir(parents=True)
        for title in (shared / kind).glob("*/title"):
            if "pgtt" not in title.read_text():
                (cache / kind / title.parent.name).symlink_to(title.parent)
    (cache / "toolchain").symlink_to(shared / "toolchain")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f"http://127.0.0.1:{server.server_port}/pgtt#v4.6"
        result = cli(*SHORT, env={"PGRESIDUE_PGTT_SOURCE": source, "PGRESIDUE_CACHE_DIR": cache})
        server.shutdown()
    assert f"{source} is not pgtt 4.6" in result.output
    assert "global" in result.run["evidence"]["untestedTableKinds"]
    assert not (cli.folder / "built").exists()
