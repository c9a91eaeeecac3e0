"""Each shorthand gives a request that the service takes."""

from pathlib import Path

import pytest
from conftest import INSTALL

import pgresidue
from pgresidue import Client, Error, assert_pass, v1


def test_scripts_are_sent_with_their_files(client: Client, tmp_path: Path) -> None:
    (tmp_path / "load.sql").write_text("\\ir table.sql\nINSERT INTO t VALUES (1);\n")
    (tmp_path / "table.sql").write_text("CREATE TEMP TABLE t (id int) ON COMMIT DELETE ROWS;\n")
    run = client.run(
        pgresidue.script_replay(
            [tmp_path / "load.sql"], included=[tmp_path / "table.sql"], install=INSTALL
        )
    )
    assert_pass(run)
    assert run.evidence.script.commits_checked == 2


def test_a_shell_serves_until_it_is_cancelled(client: Client) -> None:
    name = client.submit(pgresidue.shell(install=INSTALL)).name
    folders = (event.progress.socket_folder for event in client.events(name, timeout=120))
    folder = Path(next(filter(None, folders)))
    client.cancel(name)
    assert_pass(client.wait(name))
    assert folder.is_absolute()
    assert not folder.exists()


def test_questions_about_a_patch_need_its_source(client: Client) -> None:
    for request in (
        pgresidue.mutation(install=INSTALL),
        pgresidue.verification(install=INSTALL, coverage=True),
    ):
        assert "two sources differ" in client.run(request).reason
    with pytest.raises(Error, match="built from source"):
        client.submit(pgresidue.bisection(v1.Finding(), install=INSTALL))
