"""What is decided before any connection is made."""

from pathlib import Path

import pytest

from pgresidue import Client, assert_pass, v1, verification
from pgresidue._endpoint import Endpoint


@pytest.mark.parametrize(
    ("address", "uses_tls"),
    [
        ("unix:/run/socket", False),
        ("127.0.0.1:1", False),
        ("localhost:1", False),
        ("[::1]:1", False),
        ("tls://localhost:1", True),
        ("192.0.2.1:1", True),
        ("127.0.0.1.invalid:1", True),
    ],
)
def test_a_token_leaves_the_machine_only_under_tls(address: str, uses_tls: bool) -> None:
    assert (Endpoint(address, "token", None).credentials is not None) == uses_tls


@pytest.mark.parametrize("address", ["", "unix:", "host", "h:99999", "http://h:1", "::1:1", ":1"])
def test_a_wrong_address(address: str) -> None:
    with pytest.raises(ValueError, match="address"):
        Endpoint(address, None, None)


def test_wrong_credentials_are_named_and_not_shown() -> None:
    with pytest.raises(ValueError, match="line end") as caught:
        Client("localhost:1", token="hush\n")
    assert "hush" not in str(caught.value)
    with pytest.raises(ValueError, match="no PEM certificate"):
        Client("localhost:1", tls_ca=__file__)


def test_a_verification_carries_its_patches_and_a_seed_of_zero(tmp_path: Path) -> None:
    patch = tmp_path / "latin-1.patch"
    patch.write_bytes(b"\xe9\r\n")
    spec = verification(postgres="15", patches=[patch], seed=0, duration=2).spec
    assert spec.subject.target.source == "15"
    assert spec.subject.patches[0].file == v1.File(name="latin-1.patch", content=b"\xe9\r\n")
    assert spec.verification == v1.Verification(seed=0, duration_seconds=2)
    assert not verification(named_target="fork").spec.HasField("subject")


def test_a_verification_refuses_what_would_test_something_else() -> None:
    with pytest.raises(ValueError, match="only one"):
        verification(postgres="18", install="/usr")
    with pytest.raises(ValueError, match="only one"):
        verification(scenarios=1, duration=1)
    with pytest.raises(ValueError, match="empty"):
        verification(postgres="")


def test_a_run_without_a_verdict_did_not_pass() -> None:
    with pytest.raises(AssertionError, match="STATE_REFUSED: no such patch"):
        assert_pass(v1.Run(state=v1.Run.STATE_REFUSED, reason="no such patch"))


def test_a_search_sends_the_scripts_of_a_folder_in_order(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match=r"holds no \.sql file"):
        verification(sql=[tmp_path])
    for name in ("b.sql", "a.sql", "notes.txt"):
        (tmp_path / name).write_text(name)
    scripts = verification(sql=[tmp_path]).spec.verification.sql
    assert [script.content for script in scripts] == [b"a.sql", b"b.sql"]
