import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import INSTALL, endless

from pgresidue import Client, Error


def is_serving(address: str) -> bool:
    with Client(address) as client:
        try:
            return bool(client.info().version)
        except Error:
            return False


def test_closing_stops_the_service_and_removes_its_folder() -> None:
    with Client.local() as client:
        next(client.events(client.submit(endless()).name))
        assert is_serving(client.address)
    assert not is_serving(client.address)
    assert not Path(client.address.removeprefix("unix:")).parent.exists()


def test_a_state_folder_keeps_runs_and_serves_one_at_a_time(tmp_path: Path) -> None:
    with Client.local(state_dir=tmp_path) as client:
        name = client.cancel(client.submit(endless()).name).name
        with pytest.raises(Error, match="is using"):
            Client.local(state_dir=tmp_path)
    with Client.local(state_dir=tmp_path) as client:
        assert client.get(name).cancelled


def test_the_service_does_not_outlive_a_killed_interpreter() -> None:
    program = "import pgresidue; c = pgresidue.Client.local(); print(c.address); input()"
    with subprocess.Popen(
        [sys.executable, "-uc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout
        address = child.stdout.readline().strip()
        assert is_serving(address)
        child.kill()
    give_up = time.monotonic() + 30
    while is_serving(address):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    shutil.rmtree(Path(address.removeprefix("unix:")).parent, ignore_errors=True)


def test_a_missing_program_is_named() -> None:
    with pytest.raises(FileNotFoundError, match=r"no-such-program.*PGRESIDUE_BINARY"):
        Client.local("no-such-program")


def test_the_readmes_three_lines_pass_and_can_fail(tmp_path: Path) -> None:
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    example = readme.split("```python")[1].split("```")[0]
    for name, install in (("right", INSTALL), ("missing", tmp_path)):
        code = example.replace('"/opt/my-fork"', f'"{install}", scenarios=30, seed=1, jobs=1')
        (tmp_path / f"test_{name}.py").write_text(code)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-rA"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "PASSED test_right.py" in result.stdout
    assert "FAILED test_missing.py" in result.stdout
    assert "bin/postgres" in result.stdout
