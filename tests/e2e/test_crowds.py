"""One caller of `serve` cannot keep others out, by its connections or by its runs."""

import contextlib
import resource
import socket
import time
import urllib.request

import pytest
from harness import TOOLCHAIN
from service_harness import Service

LIMIT = 2000
# As a shell or systemd starts it.
FEW_FILES = ["sh", "-c", 'ulimit -S -n 1024 && exec "$@"', "sh"]
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
HALF_A_REQUEST = b"GET / HTTP/1.1\r\nHost: x\r\nSlow: "


@pytest.fixture
def service(tmp_path):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return Service(tmp_path)


def connect(stack, address, count, greeting):
    host, port = address.split(":")
    callers = []
    for _ in range(count):
        callers.append(stack.enter_context(socket.create_connection((host, port), timeout=60)))
        with contextlib.suppress(ConnectionError):
            callers[-1].sendall(greeting)
    return callers


def first_bytes(caller):
    try:
        return caller.recv(100)
    except ConnectionResetError:
        return b""


def pages_of(service):
    return next(event["url"] for event in service.events() if "url" in event)


def front_page(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as page:
        return page.status


def test_idle_connections_cost_nothing_up_to_the_limit(service):
    token = service.token("reader", "reader")
    with contextlib.ExitStack() as stack, service.running(wrapper=FEW_FILES):
        held = connect(stack, service.address, 1100, HTTP2_GREETING)
        assert all(map(first_bytes, held))
        service("info", token=token)
        more = connect(stack, service.address, LIMIT - 1100 + 10, HTTP2_GREETING)
        assert [first_bytes(caller) for caller in more].count(b"") in (10, 11)
        service("info")


def test_slow_callers_of_the_pages_cost_nothing_up_to_the_limit(service):
    options = ["--http=127.0.0.1:0", "--http-public"]
    with contextlib.ExitStack() as stack, service.running(*options, wrapper=FEW_FILES):
        url = pages_of(service)
        address = url.split("/")[2]
        held = connect(stack, address, 1000, HALF_A_REQUEST)
        assert front_page(url) == 200
        connect(stack, address, LIMIT - 1000, HALF_A_REQUEST)
        assert first_bytes(*connect(stack, address, 1, b"")).startswith(b"HTTP/1.1 503")
        held[0].sendall(b"done\r\n\r\n")
        assert first_bytes(held[0]).startswith(b"HTTP/1.1 200")


@pytest.mark.nightly
def test_a_request_that_never_ends_is_cut_off(service):
    with contextlib.ExitStack() as stack, service.running("--http=127.0.0.1:0"):
        (caller,) = connect(stack, pages_of(service).split("/")[2], 1, HALF_A_REQUEST)

        def drip():
            for _ in range(600):
                caller.sendall(b"x")
                time.sleep(0.2)

        with pytest.raises(ConnectionError):
            drip()


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def test_idle_calls_of_reflection_leave_threads_for_others(service):
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":authority": "x",
        ":path": "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    headers = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
        for name, value in fields.items()
    )
    token = service.token("reader", "reader")
    with contextlib.ExitStack() as stack, service.running():
        (caller,) = connect(stack, service.address, 1, HTTP2_GREETING + frame(4, 1, 0, b""))
        for stream in range(1, 1600, 2):
            caller.sendall(frame(1, 4, stream, headers))
            time.sleep(0.002)
        service("info", token=token)


def test_tokens_take_turns(service, tmp_path):
    (tmp_path / "stock.conf").write_text(f'install = "{TOOLCHAIN}"\n')
    tokens = {name: service.token(name) for name in ("greedy", "modest")}

    def started():
        return [event["run"] for event in service.events() if event["event"] == "run_started"]

    with service.running(f"--named-target=stock={tmp_path}/stock.conf"):
        for name in ("greedy", "greedy", "greedy", "modest"):
            flags = ["--target=stock", "--duration=1h", "--jobs=1", "--detach"]
            service("verify", *flags, token=tokens[name])
        for count in (1, 2, 3):
            while len(started()) < count:
                time.sleep(0.02)
            service("runs", "cancel", started()[count - 1])
        assert started()[:3] == ["runs/1", "runs/4", "runs/2"]
