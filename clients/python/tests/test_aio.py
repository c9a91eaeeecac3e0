import asyncio
import signal
from pathlib import Path

import pytest
from conftest import Service, endless, failing, refused

from pgresidue import Client as BlockingClient
from pgresidue import Error, v1
from pgresidue.aio import Client


def connect(service: Service) -> Client:
    return Client(service.address, token=service.token, tls_ca=service.certificate)


def test_both_clients_have_the_same_methods() -> None:
    def public(kind: type) -> set[str]:
        return {name for name in vars(kind) if not name.startswith("_")}

    assert public(Client) == public(BlockingClient)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_watch_resumes_after_a_restart(service: Service, how: signal.Signals) -> None:
    async def restart_later() -> None:
        await asyncio.sleep(0.7)
        await asyncio.to_thread(service.start)

    async def main() -> None:
        async with connect(service) as client:
            name = (await client.submit(endless())).name
            events = client.events(name, timeout=120)
            seen = [await anext(events)]
            await asyncio.to_thread(service.stop, how)
            restart = asyncio.create_task(restart_later())
            async for event in events:
                seen.append(event)
                if "starts again" in event.notice:
                    await client.cancel(name)
            await restart
            assert seen == [event async for event in client.events(name)]
            assert seen[-1].ended.cancelled

    asyncio.run(main())


def test_cancelling_a_task_cancels_its_run(service: Service) -> None:
    async def main() -> None:
        async with connect(service) as client:
            names = [(await client.submit(endless())).name for _ in range(2)]
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.run(endless()), 2)
            runs = [run async for run in client.runs(page_size=1)]
            assert [run.cancelled for run in runs] == [True, False, False]
            assert [run.name for run in runs[1:]] == names[::-1]

    asyncio.run(main())


def test_a_private_service_with_runs_at_once(tmp_path: Path) -> None:
    wrong = refused(tmp_path)

    async def main() -> None:
        async with Client.local() as client:
            assert (await client.info()).role == v1.ROLE_ADMIN
            failed, run = await asyncio.gather(client.run(failing()), client.run(wrong))
            assert b"-absent" in await client.artifact(run.name, "patch.log")
            assert [record.finding async for record in client.findings()] == failed.findings[:]
            copy = await client.merge(runs=[failed])
            assert (await client.compare(failed.name, copy.name)).remaining_findings
            await client.delete(copy.name)
            with pytest.raises(Error, match="NOT_FOUND"):
                await client.get(copy.name)

    asyncio.run(main())
