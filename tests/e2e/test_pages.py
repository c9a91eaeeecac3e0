"""The pages of `serve --http`, by HTTP and in a browser."""

import base64
import contextlib
import html
import json
import re
import ssl
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from browser import chromium
from harness import BINARY, TOOLCHAIN, Cli

MARKUP = "<script>document.title='hacked'</script>\"><img src=x>"


@contextlib.contextmanager
def serving(cli, *options):
    """Gives the pages' address without its last slash."""
    log = cli.folder / "serve.log"
    command = [BINARY, "serve", f"--state-dir={cli.folder}/state", "--http=127.0.0.1:0", *options]
    with log.open("w") as errors, subprocess.Popen([*command, "--drain=0"], stderr=errors) as serve:
        try:
            while '"started"' not in log.read_text():
                assert serve.poll() is None, log.read_text()
                time.sleep(0.02)
            events = map(json.loads, log.read_text().splitlines())
            yield next(event["url"] for event in events if "url" in event).rstrip("/")
        finally:
            serve.terminate()


def get(url, authorization=None, context=None, method="GET"):
    headers = {"Authorization": authorization} if authorization else {}
    handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)]
    try:
        request = urllib.request.Request(url, headers=headers, method=method)
        answer = urllib.request.build_opener(*handlers).open(request, timeout=60)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode(), answer.headers


@pytest.fixture(scope="module")
def team(tmp_path_factory, installs):
    """A store with a failure (run 1), the replay that shows its fix, and two benchmarks."""
    cli = Cli(tmp_path_factory.mktemp("team"))
    options = ["--seed=1", "--fail-fast", "--table-kinds=local", f"--label=note={MARKUP}"]
    failed = cli("verify", "--seeded-fault=foreign_keys_ignored", *options, expect=1)
    cli.fingerprint = failed.failing[0]["fingerprint"]
    assert cli("findings", "show", cli.fingerprint).run["state"] == "STATE_OPEN"
    cli("replay", cli.fingerprint, "--seeded-fault=none")
    for _ in range(2):
        cli("bench", f"--install={TOOLCHAIN}", "--tables=1", "--rounds=1", "--round-time=0.1s")
    return cli


def test_the_pages_show_the_store(team):
    fixed = team("findings", "list", "--state=fixed").run["findings"]
    assert [record["fixedRun"] for record in fixed] == ["runs/2"]
    with serving(team, "--http-public") as url:
        assert "worst of 2" in get(url + "/")[1]
        assert f"/findings/{team.fingerprint}" in get(url + "/runs/1")[1]
        assert 'class="mark fixed"' in get(f"{url}/findings/{team.fingerprint}")[1]
        assert "CREATE TEMP TABLE" in get(f"{url}/findings/{team.fingerprint}/repro")[1]
        assert team.fingerprint not in get(url + "/findings?state=open")[1]
        failures = get(url + "/runs?verdict=fail&target=18&label=")[1]
        assert ("runs/1" in failures, "runs/2" in failures) == (True, False)
        assert "pgresidue: fixed" in get(url + "/badge.svg?target=18")[1]
        assert "pgresidue: no runs" in get(url + "/badge.svg?target=other")[1]
        cell = get(url + "/runs/3")[1].split('href="/benchmarks?')[1].split('"')[0]
        assert get(url + "/benchmarks?" + cell.replace("&amp;", "&"))[1].count("<circle") == 2
        for path, status in {
            "/runs/99": 404,
            "/runs/1/artifacts/none": 404,
            "/findings/none": 404,
            "/runs?since=soon": 400,
            "/runs?page=made-up": 400,
        }.items():
            assert get(url + path)[0] == status, path
        assert get(url + "/runs/1", method="DELETE")[0] == 405

        server = f"--server=unix:{team.folder}/state/socket"
        name = team("verify", f"--install={TOOLCHAIN}", "--duration=5m", server, "--detach").run[
            "name"
        ]
        while "searching" not in (page := get(f"{url}/{name}")[1]):
            assert "QUEUED" in page or "RUNNING" in page
        assert 'http-equiv="refresh"' in page
        assert "<progress" in get(url + "/")[1]
        team("runs", "cancel", name, server)


def test_every_link_leads_to_a_page(team):
    with serving(team, "--http-public") as url:
        pages, waiting = {}, ["/"]
        while waiting:
            if (path := waiting.pop()) in pages:
                continue
            status, pages[path], headers = get(url + path)
            assert status == 200, path
            if headers["Content-Type"].startswith("text/html"):
                waiting += map(html.unescape, re.findall(r'(?:href|src)="(/[^"]*)"', pages[path]))
    assert any(path.startswith("/benchmarks?") for path in pages)
    assert "<mark>!" in pages["/runs/1/changes"]
    assert "18 --seeded-fault foreign_keys_ignored" in pages[f"/findings/{team.fingerprint}"]


def test_a_page_needs_a_token_and_tls_beyond_loopback(team):
    key, certificate = team.folder / "key.pem", team.folder / "certificate.pem"
    openssl = [TOOLCHAIN / "bin/openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*openssl, *subject, "-keyout", key, "-out", certificate], check=True)
    trust = ssl.create_default_context(cafile=certificate)
    token = team("tokens", "create", "browser").run["secret"]
    basic = "Basic " + base64.b64encode(f"me:{token}".encode()).decode()
    with serving(team, f"--tls-cert={certificate}", f"--tls-key={key}") as url:
        for path in "/", "/runs/1", "/runs/99", "/badge.svg", f"/{token}?token={token}":
            assert get(url + path, context=trust)[0] == 401
        for authorization in basic, f"Bearer {token}":
            status, _, headers = get(url + "/runs/1", authorization, trust)
            assert status == 200
            assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        team("tokens", "revoke", "browser")
        assert get(url + "/", basic, trust)[0] == 401
    assert token not in (team.folder / "serve.log").read_text()

    # It is refused before anything listens there.
    command = [BINARY, "serve", f"--state-dir={team.folder}/state", "--http=0.0.0.0:0"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "--tls-cert" in refused.stderr) == (2, True)


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1200, "light")])
def test_in_a_browser_every_page_fits_and_text_stays_text(team, tmp_path, width, scheme):
    with serving(team, "--http-public") as url, chromium(tmp_path) as browser:
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.call("Emulation.setDeviceMetricsOverride", **screen)
        wish = {"name": "prefers-color-scheme", "value": scheme}
        browser.call("Emulation.setEmulatedMedia", features=[wish])
        seen, waiting = set(), [url + "/", url + "/runs?target=%22%3E%3Cimg%20src=x%3E&page="]
        while waiting:
            page = waiting.pop()
            if page in seen or not get(page)[2]["Content-Type"].startswith("text/html"):
                continue
            seen.add(page)
            browser.visit(page)
            assert "Content Security Policy" not in json.dumps(browser.events), page
            assert browser.value("document.title").endswith("pgresidue"), page
            assert browser.value("document.querySelector('script, img[src=x]') === null"), page
            assert browser.value("document.documentElement.scrollWidth") <= width, page
            colour = browser.value("getComputedStyle(document.body).color")
            assert (int(re.findall(r"\d+", colour)[0]) > 127) == (scheme == "dark"), page
            labels = "[...document.querySelectorAll('svg text')]"
            heights = browser.value(labels + ".map(text => text.getBoundingClientRect().height)")
            assert min(heights, default=10) >= 10, page
            if page == url + "/runs/1":
                assert MARKUP in browser.value("document.body.innerText")
            links = browser.value(
                "[...document.querySelectorAll('a')].map(a => a.href.baseVal ?? a.href)"
            )
            waiting += [link.split("#")[0] for link in links if link.startswith(url)]
    assert {url + "/runs/1", url + "/runs/1/changes", url + "/benchmarks"} <= seen
