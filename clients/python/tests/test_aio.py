import asyncio
import signal

import pytest
from conftest import Service, endless, failing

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


def test_a_private_service_with_runs_at_once() -> None:
    async def main() -> None:
        async with Client.local() as client:
            assert (await client.info()).role == v1.ROLE_ADMIN
            runs = await asyncio.gather(client.run(failing()), client.run(failing("temp_buffers")))
            assert [run.verdict for run in runs] == [v1.VERDICT_FAIL] * 2
            listed = [record.finding.fingerprint async for record in client.findings(page_size=1)]
            assert sorted(listed) == sorted({run.findings[0].fingerprint for run in runs})
            assert (await client.compare(runs[0].name, runs[0].name)).remaining_findings
            await client.delete(runs[0].name)
            with pytest.raises(Error, match="NOT_FOUND"):
                await client.get(runs[0].name)

    asyncio.run(main())
