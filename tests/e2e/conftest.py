import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Cli, git


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture
def shared_folder():
    """A folder that servers, which may run as another user, can write to."""
    with tempfile.TemporaryDirectory(prefix="pgresidue-e2e-") as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture(scope="session")
def installs(tmp_path_factory):
    """The prefixes of PostgreSQL 18 as it is, and with the gate and its seeded faults."""
    cli = Cli(tmp_path_factory.mktemp("installs"))
    run = cli("verify", "--seeded-fault=none", "--scenarios=1", expect=None).run
    return {"stock": run["baseline"]["install"], "faults": run["target"]["install"]}


@pytest.fixture(scope="session")
def released():
    """Gives the prefix of conda-forge's newest build of a PostgreSQL version."""

    def install(version):
        prefix = Path(os.environ["PGRESIDUE_CACHE_DIR"]) / "released" / version
        if not (prefix / "bin/postgres").exists():
            conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
            channel = ["--override-channels", "--channel=conda-forge"]
            create = [conda, "create", "--yes", "--quiet", f"--prefix={prefix}", *channel]
            subprocess.run([*create, f"postgresql={version}"], check=True)
        return prefix

    return install


@pytest.fixture
def checkout(cli, tmp_path, installs):
    """A git repository whose master has the source of PostgreSQL 18."""
    cached = cli("cache", "list").run["builds"]
    source = next(each for each in cached if each["title"] == "the source of PostgreSQL 18")
    checkout = tmp_path / "my pg"
    shutil.copytree(next(Path(source["path"]).rglob("configure.ac")).parent, checkout)
    git(checkout, "init", "--quiet", "--initial-branch=master")
    git(checkout, "add", "--all")
    git(checkout, "commit", "--quiet", "--message=18")
    return checkout
