"""The clients' one exception, and when they try a call again."""

import time

import grpc

RETRY_PAUSE = 0.2
CALL_TIMEOUT = 60.0


class Error(Exception):
    """A call failed. A failed verification is not an error, but a run with VERDICT_FAIL."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def translate(error: grpc.RpcError) -> Error:
    return Error(error.code(), error.details() or "")


def is_dropped(error: Error) -> bool:
    """Whether the connection failed, rather than the service refusing."""
    if error.code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return True
    # What gRPC reports when a peer or a proxy resets a stream.
    return error.code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN) and any(
        sign in error.message for sign in ("RST_STREAM", "Stream removed")
    )


class Deadline:
    """A moment some seconds from now; None is never."""

    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    def left(self) -> float | None:
        return None if self._end is None else max(0.0, self._end - time.monotonic())

    def at_most(self, seconds: float) -> float:
        left = self.left()
        return seconds if left is None else min(left, seconds)


class Patience:
    """Waits out an outage only of a service that has answered, so a wrong address fails at once."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.has_answered = False

    def allows_retry(self, error: Error, since: float) -> bool:
        return self.has_answered and is_dropped(error) and time.monotonic() - since < self.seconds
