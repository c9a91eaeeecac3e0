"""The blocking client. `pgresidue.aio` has the same methods."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, TypeVar

import grpc

from pgresidue import v1
from pgresidue._endpoint import Endpoint, StrPath
from pgresidue._errors import CALL_TIMEOUT, RETRY_PAUSE, Deadline, Error, Patience, translate
from pgresidue._local import LocalService
from pgresidue.v1.service_pb2_grpc import VerifierServiceStub

_Response = TypeVar("_Response")


class Client:
    """A connection to a service. Thread-safe. Failed calls raise `pgresidue.Error`.

    `address`, `token` and `tls_ca` default to PGRESIDUE_SERVER, PGRESIDUE_TOKEN and
    PGRESIDUE_TLS_CA. Once the service has answered, calls and watches wait up to `patience`
    seconds for it to come back from each outage.

    For the other RPCs, use `client.stub.Method(request, metadata=client.metadata)`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        tls_ca: StrPath | None = None,
        patience: float = 60.0,
    ) -> None:
        endpoint = Endpoint(address, token, tls_ca)
        self._channel = (
            grpc.secure_channel(endpoint.target, endpoint.credentials, endpoint.options)
            if endpoint.credentials
            else grpc.insecure_channel(endpoint.target, endpoint.options)
        )
        self._patience = Patience(patience)
        self._service: LocalService | None = None
        self.address = endpoint.address
        self.stub = VerifierServiceStub(self._channel)
        self.metadata = endpoint.metadata

    @classmethod
    def local(cls, binary: StrPath | None = None, *, state_dir: StrPath | None = None) -> Client:
        """Starts a private service, which ends with the client. Its runs end too, without
        `state_dir`. `binary` defaults to PGRESIDUE_BINARY, or else `pgresidue` on PATH."""
        service = LocalService(binary, state_dir)
        client = cls(service.address, token="", patience=0)
        client._service = service
        return client

    def close(self) -> None:
        self._channel.close()
        if self._service:
            self._service.stop()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, run: v1.Run, *, request_id: str | None = None) -> v1.Run:
        """Queues a run. Repeating a `request_id` returns the first run; by default it is random."""
        request = v1.CreateRunRequest(run=run, request_id=request_id or str(uuid.uuid4()))
        return self._call(self.stub.CreateRun, request)

    def run(self, run: v1.Run, *, timeout: float | None = None) -> v1.Run:
        """Submits and waits. Cancels the run if the wait times out or is interrupted."""
        name = self.submit(run).name
        try:
            return self.wait(name, timeout=timeout)
        except BaseException:
            with contextlib.suppress(Error):
                self._call(self.stub.CancelRun, v1.CancelRunRequest(name=name), Deadline(5))
            raise

    def wait(self, name: str, *, timeout: float | None = None) -> v1.Run:
        """Returns the run once it has ended. A timeout leaves it running."""
        for event in self.events(name, timeout=timeout):
            if event.HasField("ended"):
                return event.ended
        return self.get(name)

    def events(
        self, name: str, *, after: int = 0, timeout: float | None = None
    ) -> Generator[v1.RunEvent, None, None]:
        """Yields each event after number `after` exactly once, across dropped connections."""
        deadline = Deadline(timeout)
        while True:
            request = v1.WatchRunRequest(name=name, after_event=after)
            stream = self.stub.WatchRun(request, timeout=deadline.left(), metadata=self.metadata)
            try:
                for event in stream:
                    self._patience.has_answered = True
                    after = event.number
                    yield event
                return
            except grpc.RpcError as failure:
                error = translate(failure)
                if not self._patience.allows_retry(error, time.monotonic()):
                    raise error from None
            finally:
                stream.cancel()
            time.sleep(RETRY_PAUSE)
            # Waits for the service to come back.
            self._call(self.stub.GetRun, v1.GetRunRequest(name=name), deadline)

    def get(self, name: str) -> v1.Run:
        return self._call(self.stub.GetRun, v1.GetRunRequest(name=name))

    def cancel(self, name: str) -> v1.Run:
        """Asks a run to stop; `wait` then returns what it had found."""
        return self._call(self.stub.CancelRun, v1.CancelRunRequest(name=name))

    def delete(self, name: str) -> None:
        self._call(self.stub.DeleteRun, v1.DeleteRunRequest(name=name))

    def compare(self, base_run: str, run: str) -> v1.CompareRunsResponse:
        return self._call(self.stub.CompareRuns, v1.CompareRunsRequest(base_run=base_run, run=run))

    def merge(
        self,
        names: Iterable[str] = (),
        runs: Iterable[v1.Run] = (),
        *,
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> v1.Run:
        """Stores shards as one run: `names` from this service, and `runs` from others."""
        request = v1.MergeRunsRequest(
            names=names, runs=runs, labels=labels, request_id=request_id or str(uuid.uuid4())
        )
        return self._call(self.stub.MergeRuns, request)

    def info(self) -> v1.ServerInfo:
        return self._call(self.stub.GetServerInfo, v1.GetServerInfoRequest())

    def runs(
        self, filter: v1.RunFilter | None = None, *, page_size: int = 0
    ) -> Generator[v1.Run, None, None]:
        """Yields runs, newest first and without their repros, fetching pages as needed."""
        request = v1.ListRunsRequest(filter=filter, page_size=page_size)
        while True:
            page = self._call(self.stub.ListRuns, request)
            yield from page.runs
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def findings(
        self, filter: v1.RunFilter | None = None, *, run: str = "", page_size: int = 0
    ) -> Generator[v1.FindingRecord, None, None]:
        """Yields distinct findings, newest first, fetching pages as needed."""
        request = v1.ListFindingsRequest(filter=filter, run=run, page_size=page_size)
        while True:
            page = self._call(self.stub.ListFindings, request)
            yield from page.findings
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def artifact(self, run: str, name: str) -> bytes:
        """Returns one of the files that `Run.artifacts` lists."""

        def read(request: v1.ReadArtifactRequest, **options: Any) -> bytes:
            return b"".join(chunk.data for chunk in self.stub.ReadArtifact(request, **options))

        return self._call(read, v1.ReadArtifactRequest(run=run, artifact=name))

    def report(self, run: str, format: v1.ReportFormat.ValueType, *, verbose: bool = False) -> str:
        """Returns a run as a report, such as `v1.REPORT_FORMAT_HTML`."""

        def read(request: v1.RenderReportRequest, **options: Any) -> bytes:
            return b"".join(chunk.data for chunk in self.stub.RenderReport(request, **options))

        request = v1.RenderReportRequest(run=run, format=format, verbose=verbose)
        return self._call(read, request).decode()

    def _call(
        self, method: Callable[..., _Response], request: object, deadline: Deadline | None = None
    ) -> _Response:
        start = time.monotonic()
        while True:
            timeout = deadline.at_most(CALL_TIMEOUT) if deadline else CALL_TIMEOUT
            try:
                response = method(request, timeout=timeout, metadata=self.metadata)
            except grpc.RpcError as failure:
                error = translate(failure)
                if timeout == 0 or not self._patience.allows_retry(error, start):
                    raise error from None
                self._pause()
            else:
                self._patience.has_answered = True
                return response

    def _pause(self) -> None:
        time.sleep(RETRY_PAUSE)
        # A blocking channel advances its handshake only inside a call, or else every 5 seconds.
        with contextlib.suppress(grpc.RpcError):
            request = v1.GetServerInfoRequest()
            self.stub.GetServerInfo(request, timeout=1, metadata=self.metadata, wait_for_ready=True)
