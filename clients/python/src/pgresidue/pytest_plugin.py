"""The `pgresidue_client` fixture. pytest loads this module when the package is installed."""

import os
from collections.abc import Iterator

import pytest

from pgresidue import Client


@pytest.fixture(scope="session")
def pgresidue_client() -> Iterator[Client]:
    """A client of the service at PGRESIDUE_SERVER, or else of a private one."""
    with Client() if os.environ.get("PGRESIDUE_SERVER") else Client.local() as client:
        yield client
