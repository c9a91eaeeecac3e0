import signal
import threading
from pathlib import Path

import grpc
import pytest
from conftest import INSTALL, Service, endless, failing, passing, refused, shard

from pgresidue import Client, Error, assert_pass, v1, verification


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_watch_resumes_after_a_restart(
    service: Service, client: Client, how: signal.Signals
) -> None:
    name = client.submit(endless()).name
    events = client.events(name, timeout=120)
    seen = [next(events)]
    service.stop(how)
    restart = threading.Timer(0.7, service.start)
    restart.start()
    for event in events:
        seen.append(event)
        if "starts again" in event.notice:
            client.cancel(name)
    restart.join()

    assert [event.number for event in seen] == list(range(1, len(seen) + 1))
    assert seen == list(client.events(name))
    assert seen[2:] == list(client.events(name, after=2))
    assert seen[-1].ended.cancelled
    with pytest.raises(AssertionError, match="VERDICT_INCONCLUSIVE"):
        assert_pass(seen[-1].ended)


def test_a_watch_gives_up_on_a_service_that_stays_away(service: Service) -> None:
    with Client(
        service.address, token=service.token, tls_ca=service.certificate, patience=0.5
    ) as client:
        name = client.submit(endless()).name
        service.stop()
        with pytest.raises(Error, match="UNAVAILABLE"):
            client.wait(name, timeout=30)


def test_results_of_a_pass_and_a_failure(client: Client) -> None:
    first, second = client.run(shard(1)), client.run(shard(2))
    passed = client.merge([first.name], [second], labels={"merged": "yes"})
    assert_pass(passed)
    assert (passed.stats.scenarios, dict(passed.labels)) == (30, {"merged": "yes"})

    failed = client.run(failing())
    with pytest.raises(AssertionError, match=r"(?s)VERDICT_FAIL.*SHOW work_mem"):
        assert_pass(failed)
    assert client.get(failed.name) == failed
    assert "SHOW work_mem" in client.report(failed.name, v1.REPORT_FORMAT_HTML)
    with pytest.raises(Error, match="not a benchmark"):
        client.report(failed.name, v1.REPORT_FORMAT_CSV)
    assert client.compare(passed.name, failed.name).new_findings[:] == failed.findings[:]
    assert [record.finding for record in client.findings(run=failed.name)] == failed.findings[:]
    failures = client.runs(v1.RunFilter(verdict=v1.VERDICT_FAIL))
    assert [run.name for run in failures] == [failed.name]

    client.delete(failed.name)
    with pytest.raises(Error, match="NOT_FOUND"):
        client.wait(failed.name)


def test_the_service_reads_known_findings_files(client: Client, tmp_path: Path) -> None:
    file = tmp_path / "known.json"
    file.write_text('{"formatVersion": 1, "findings": [{"fingerprint": "v1-a"}]}', "utf-16")
    run = client.submit(verification(install=INSTALL, known=[file]))
    assert [each.fingerprint for each in run.spec.verification.known] == ["v1-a"]
    file.write_text("[]")
    with pytest.raises(Error, match=r"known\.json: it is not a JSON object"):
        client.submit(verification(install=INSTALL, known=[file]))


def test_a_refused_run_and_its_log(client: Client, tmp_path: Path) -> None:
    run = client.run(refused(tmp_path))
    assert run.state == v1.Run.STATE_REFUSED
    assert b"-absent" in client.artifact(run.name, "patch.log")
    with pytest.raises(Error, match="NOT_FOUND"):
        client.artifact(run.name, "other.log")


def test_lists_cross_pages_and_a_request_id_makes_one_run(client: Client) -> None:
    names = [client.submit(endless(), request_id=f"id-{i % 5}").name for i in range(7)]
    assert names[5:] == names[:2]
    assert [run.name for run in client.runs(page_size=2)] == names[4::-1]


def test_a_timeout_cancels_what_run_started_but_not_what_wait_watched(client: Client) -> None:
    watched = client.submit(endless()).name
    with pytest.raises(Error, match="DEADLINE_EXCEEDED"):
        client.wait(watched, timeout=0.2)
    with pytest.raises(Error, match="DEADLINE_EXCEEDED"):
        client.run(endless(), timeout=0.2)
    assert [run.cancelled for run in client.runs()] == [True, False]


def test_credentials(service: Service, monkeypatch: pytest.MonkeyPatch) -> None:
    def refusal(client: Client) -> grpc.StatusCode:
        with client, pytest.raises(Error) as caught:
            client.submit(passing())
        assert service.token not in str(caught.value)
        return caught.value.code

    untrusted = Client(f"tls://{service.address}", token=service.token, patience=3600)
    assert refusal(untrusted) == grpc.StatusCode.UNAVAILABLE
    monkeypatch.setenv("PGRESIDUE_SERVER", service.address)
    monkeypatch.setenv("PGRESIDUE_TLS_CA", str(service.certificate))
    assert refusal(Client()) == grpc.StatusCode.UNAUTHENTICATED
    monkeypatch.setenv("PGRESIDUE_TOKEN", service.create_token("reader"))
    assert refusal(Client()) == grpc.StatusCode.PERMISSION_DENIED
    with Client() as reader:
        assert reader.info().role == v1.ROLE_READER
