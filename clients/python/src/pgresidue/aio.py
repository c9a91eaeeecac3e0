"""The asyncio client. `pgresidue.Client` documents the methods."""

from __future__ import annotations

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

import grpc

from pgresidue import v1
from pgresidue._endpoint import Endpoint, StrPath
from pgresidue._errors import CALL_TIMEOUT, RETRY_PAUSE, Deadline, Error, Patience, translate
from pgresidue._local import LocalService
from pgresidue.v1.service_pb2_grpc import VerifierServiceStub

__all__ = ["Client"]

_Response = TypeVar("_Response")


class Client:
    """Like `pgresidue.Client`. Make it and use it in one running event loop."""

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
            grpc.aio.secure_channel(endpoint.target, endpoint.credentials, endpoint.options)
            if endpoint.credentials
            else grpc.aio.insecure_channel(endpoint.target, endpoint.options)
        )
        self._patience = Patience(patience)
        self.address = endpoint.address
        self.stub = VerifierServiceStub(self._channel)
        self.metadata = endpoint.metadata

    @classmethod
    @contextlib.asynccontextmanager
    async def local(
        cls, binary: StrPath | None = None, *, state_dir: StrPath | None = None
    ) -> AsyncIterator[Client]:
        """Runs a private service for the length of an `async with` block."""
        service = await asyncio.to_thread(LocalService, binary, state_dir)
        try:
            async with cls(service.address, token="", patience=0) as client:
                yield client
        finally:
            await asyncio.to_thread(service.stop)

    async def close(self) -> None:
        await self._channel.close(None)

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def submit(self, run: v1.Run, *, request_id: str | None = None) -> v1.Run:
        request = v1.CreateRunRequest(run=run, request_id=request_id or str(uuid.uuid4()))
        return await self._call(self.stub.CreateRun, request)

    async def run(self, run: v1.Run, *, timeout: float | None = None) -> v1.Run:
        """Submits and waits. Cancels the run if the wait times out or its task is cancelled."""
        name = (await self.submit(run)).name
        try:
            return await self.wait(name, timeout=timeout)
        except BaseException:
            with contextlib.suppress(Error):
                await self._call(self.stub.CancelRun, v1.CancelRunRequest(name=name), Deadline(5))
            raise

    async def wait(self, name: str, *, timeout: float | None = None) -> v1.Run:
        async with contextlib.aclosing(self.events(name, timeout=timeout)) as events:
            async for event in events:
                if event.HasField("ended"):
                    return event.ended
        return await self.get(name)

    async def events(
        self, name: str, *, after: int = 0, timeout: float | None = None
    ) -> AsyncGenerator[v1.RunEvent, None]:
        deadline = Deadline(timeout)
        while True:
            request = v1.WatchRunRequest(name=name, after_event=after)
            stream = self.stub.WatchRun(request, timeout=deadline.left(), metadata=self.metadata)
            try:
                async for event in stream:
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
            await asyncio.sleep(RETRY_PAUSE)
            # Waits for the service to come back.
            await self._call(self.stub.GetRun, v1.GetRunRequest(name=name), deadline)

    async def get(self, name: str) -> v1.Run:
        return await self._call(self.stub.GetRun, v1.GetRunRequest(name=name))

    async def cancel(self, name: str) -> v1.Run:
        return await self._call(self.stub.CancelRun, v1.CancelRunRequest(name=name))

    async def delete(self, name: str) -> None:
        await self._call(self.stub.DeleteRun, v1.DeleteRunRequest(name=name))

    async def compare(self, base_run: str, run: str) -> v1.CompareRunsResponse:
        request = v1.CompareRunsRequest(base_run=base_run, run=run)
        return await self._call(self.stub.CompareRuns, request)

    async def merge(
        self,
        names: Iterable[str] = (),
        runs: Iterable[v1.Run] = (),
        *,
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> v1.Run:
        request = v1.MergeRunsRequest(
            names=names, runs=runs, labels=labels, request_id=request_id or str(uuid.uuid4())
        )
        return await self._call(self.stub.MergeRuns, request)

    async def info(self) -> v1.ServerInfo:
        return await self._call(self.stub.GetServerInfo, v1.GetServerInfoRequest())

    async def runs(
        self, filter: v1.RunFilter | None = None, *, page_size: int = 0
    ) -> AsyncGenerator[v1.Run, None]:
        request = v1.ListRunsRequest(filter=filter, page_size=page_size)
        while True:
            page = await self._call(self.stub.ListRuns, request)
            for run in page.runs:
                yield run
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def findings(
        self, filter: v1.RunFilter | None = None, *, run: str = "", page_size: int = 0
    ) -> AsyncGenerator[v1.FindingRecord, None]:
        request = v1.ListFindingsRequest(filter=filter, run=run, page_size=page_size)
        while True:
            page = await self._call(self.stub.ListFindings, request)
            for record in page.findings:
                yield record
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def artifact(self, run: str, name: str) -> bytes:
        async def read(request: v1.ReadArtifactRequest, **options: Any) -> bytes:
            chunks = self.stub.ReadArtifact(request, **options)
            return b"".join([chunk.data async for chunk in chunks])

        return await self._call(read, v1.ReadArtifactRequest(run=run, artifact=name))

    async def report(
        self, run: str, format: v1.ReportFormat.ValueType, *, verbose: bool = False
    ) -> str:
        async def read(request: v1.RenderReportRequest, **options: Any) -> bytes:
            chunks = self.stub.RenderReport(request, **options)
            return b"".join([chunk.data async for chunk in chunks])

        request = v1.RenderReportRequest(run=run, format=format, verbose=verbose)
        return (await self._call(read, request)).decode()

    async def _call(
        self,
        method: Callable[..., Awaitable[_Response]],
        request: object,
        deadline: Deadline | None = None,
    ) -> _Response:
        start = time.monotonic()
        while True:
            timeout = deadline.at_most(CALL_TIMEOUT) if deadline else CALL_TIMEOUT
            try:
                response = await method(request, timeout=timeout, metadata=self.metadata)
            except grpc.RpcError as failure:
                error = translate(failure)
                if timeout == 0 or not self._patience.allows_retry(error, start):
                    raise error from None
                await asyncio.sleep(RETRY_PAUSE)
            else:
                self._patience.has_answered = True
                return response
