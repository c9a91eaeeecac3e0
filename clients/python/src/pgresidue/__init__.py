"""A client for pgresidue. The messages are in `pgresidue.v1`, and asyncio in `pgresidue.aio`."""

from pgresidue._client import Client
from pgresidue._errors import Error
from pgresidue._runs import (
    assert_pass,
    benchmark,
    bisection,
    cleanup,
    fault_trials,
    finding_replay,
    mutation,
    regression,
    script_replay,
    shell,
    verification,
)

__all__ = [
    "Client",
    "Error",
    "assert_pass",
    "benchmark",
    "bisection",
    "cleanup",
    "fault_trials",
    "finding_replay",
    "mutation",
    "regression",
    "script_replay",
    "shell",
    "verification",
]
