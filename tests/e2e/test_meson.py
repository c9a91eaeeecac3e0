"""A fork that has dropped configure and its makefiles."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT


@pytest.fixture
def with_meson():
    """An environment with conda-forge's meson and ninja last on its PATH."""
    prefix = Path(os.environ["PGRESIDUE_CACHE_DIR"]) / "tools/meson"
    if not (prefix / "bin/meson").exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
        options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
        subprocess.run([conda, "create", f"--prefix={prefix}", *options, "meson"], check=True)
    return {"PATH": f"{os.environ['PATH']}:{prefix}/bin"}


@pytest.mark.nightly
def test_a_source_with_only_mesons_files_is_built_patched_and_searched(cli, checkout, with_meson):
    for pattern in "configure*", "*Makefile*", "GNUmakefile*":
        for file in checkout.rglob(pattern):
            # Meson installs these for extensions.
            if file.parent != checkout / "src" and file.parent.name != "makefiles":
                file.unlink()
    options = ["--postgres", checkout, "--patch", ROOT / "tests/e2e/small.patch", "--seed=1"]
    run = cli("verify", *options, "--scenarios=28", "--regress", env=with_meson).run
    assert run["target"]["title"].startswith("PostgreSQL 18.")
    assert run["regress"]["tests"] > 200
    assert not run["regress"].get("targetFailures")
