"""What the code of a run can reach through `serve`, and what later runs trust of it."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BINARY, TOOLCHAIN, Cluster, git
from service_harness import AS_USER, WITHOUT_NAMESPACES, Service, write_source

BRIEF = ["--scenarios=1", "--jobs=1", "--seed=1"]
INCONCLUSIVE = 3  # One scenario is too few for a pass.


@pytest.fixture
def service(tmp_path):
    (tmp_path / "service").mkdir()
    return Service(tmp_path / "service")


def repository(folder, **scripts):
    """Has a branch for each script, all made from the first."""
    folder.mkdir()
    git(folder, "init", "--quiet", "--initial-branch=main")
    for branch, script in scripts.items():
        if branch != "main":
            git(folder, "checkout", "--quiet", "-b", branch, "main")
        write_source(folder, script)
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", f"--message={branch}")
    return folder


def named(folder, source):
    (folder / "pg.conf").write_text(f'postgres = "{source}"\n')
    return [f"--named-target=pg={folder}/pg.conf", "--allow-refs=pg=*"]


def said(log):
    return dict(re.findall(r"^said (\w+)=(.*)$", log, re.MULTILINE))


@pytest.mark.parametrize("wrapper", [(), AS_USER], ids=["as started", "as another user"])
def test_a_runners_ref_reaches_only_its_inputs(service, tmp_path, wrapper):
    home = tmp_path / "home"
    home.mkdir()
    (home / ".git-credentials").write_text("hunter2\n")
    (tmp_path / "beside").write_text("hunter2\n")
    source = tmp_path / "pg"
    secrets = [home / ".git-credentials", tmp_path / "beside", source / ".git/config"]
    secrets += [source / "key", service.state / "store/pgresidue.db"]
    repository(
        source,
        main="true",
        topic=f"""
            echo said user=$(id -u) >&2
            echo said capabilities=$(awk '/CapEff/ {{print $2}}' /proc/self/status) >&2
            echo said networks=$(awk -F: 'NR > 2 && $1 ~ /lo$/ {{print "lo"}}' /proc/net/dev) >&2
            echo said listeners=$(awk '$4 == "0A"' /proc/net/tcp | wc -l) >&2
            echo said secrets=$(grep -ls -e hunter2 -e SQLite {" ".join(map(str, secrets))}) >&2
            echo said variables=$(env | grep -c hunter2) >&2
            echo said socket=$(test -S {service.state}/socket; echo $?) >&2
            echo said input=$(test -r {source}/configure; echo $?) >&2
            echo said worker=$(cat /proc/1/environ >/dev/null 2>&1; echo $?) >&2
            touch {source}/written {service.cache}/written {service.cache}/sources/*/tree/written
            exit 1""",
    )
    git(source, "remote", "add", "origin", "https://me:hunter2@git.invalid/pg")
    (source / "key").write_text("hunter2\n")
    options = [*named(tmp_path, f"{source}#main"), f"--hide={source}/key"]
    token = service.token("runner")
    with service.running(*options, wrapper=wrapper, env={"HOME": home, "SECRET": "hunter2"}):
        _, run = service("verify", "--target=pg", "--ref=topic", *BRIEF, token=token, expect=2)
        seen = said(service.artifact(run, "build.log"))
    assert seen.pop("user") != "0"
    assert seen == {
        "capabilities": "0" * 16,
        "networks": "lo",
        "listeners": "0",
        "secrets": "",
        "variables": "0",
        "socket": "1",
        "input": "0",
        "worker": "1",
    }
    assert not (source / "written").exists()
    assert not (service.cache / "written").exists()
    assert list((service.cache / "scratch").iterdir()) == []


@pytest.mark.nightly
def test_a_ref_starts_from_its_targets_build_and_cannot_spoil_anothers(service, tmp_path):
    look = """
        echo said before=$(cat compiled)
        echo said spoilt=$(find ../../.. -name 'spoilt*' -not -path '*/toolchain/*' | wc -l)"""
    spoil = """
        cache=../../..
        for folder in . .. ../first $cache/builds/* $cache/builds/*/install $cache/sources/*/tree
        do touch $folder/spoilt; done; true"""
    source = repository(
        tmp_path / "pg", main="echo main >compiled", bad=look + spoil, good=look + "\n# good"
    )
    url = f"file://{source}"
    token = service.token("runner")

    def verify(ref):
        flags = ["--target=pg", f"--ref={ref}", *BRIEF]
        output, run = service("verify", *flags, token=token, expect=INCONCLUSIVE)
        assert run["stats"]["scenarios"] == "1", output
        assert run["target"]["source"] == f"{url}#{ref}"
        assert run["target"]["commit"] == git(source, "rev-parse", ref)
        return output, run

    with service.running(*named(tmp_path, f"{url}#main")):
        for ref in ("bad", "good"):
            log = service.artifact(verify(ref)[1], "build.log")
            assert said(log) == {"before": "main", "spoilt": "0"}
            assert "./configure" not in log
        assert "building" not in verify("good")[0]
        titles = [build["title"] for build in service("cache", "list")[1]["builds"]]
        assert any(git(source, "rev-parse", "good")[:10] in title for title in titles)
        service("cache", "prune", "--all")
        assert service("cache", "list")[1]["builds"] == []


@pytest.mark.nightly
def test_a_remote_base_and_a_patch_by_path_need_no_network(service, tmp_path):
    source = repository(tmp_path / "pg", main="true", topic="true # topic")
    patch = tmp_path / "new.patch"
    patch.write_text("--- /dev/null\n+++ b/src/new.c\n@@ -0,0 +1 @@\n+int new;\n")
    patch.chmod(0o600)
    with service.running():
        flags = [f"--postgres=file://{source}#topic", "--base=main", f"--patch={patch}", *BRIEF]
        output, run = service("verify", *flags, expect=INCONCLUSIVE)
    assert run["stats"]["scenarios"] == "1", output
    assert run["baseline"]["commit"] == git(source, "rev-parse", "main")
    assert run["baseline"]["source"] == f"file://{source}#main"
    assert [each["name"] for each in run["target"]["patches"]] == ["new.patch"]


def test_the_service_gets_a_release_that_a_sandbox_asks_for(service, tmp_path):
    write_source(tmp_path / "postgresql-16.1", "echo said user=$(id -u); exit 1")
    shutil.make_archive(
        service.cache / "downloads/postgresql-16.1", "gztar", tmp_path, "postgresql-16.1"
    )
    with service.running():
        _, run = service("verify", "--postgres=16", "--no-patch", "--configure-arg=A=b", expect=2)
        assert said(service.artifact(run, "build.log"))["user"] != "0"
    assert len(list(service.cache.glob("sources/*/tree/configure"))) == 1


def test_a_host_without_namespaces_runs_only_its_owners_code(service, tmp_path):
    (tmp_path / "stock.conf").write_text(f'install = "{TOOLCHAIN}"\n')
    tokens = [service.token(role, role) for role in ("runner", "admin")]
    with service.running(f"--named-target=stock={tmp_path}/stock.conf", wrapper=WITHOUT_NAMESPACES):
        assert "no_sandbox" in [event["event"] for event in service.events()]
        for token in tokens:
            output, _ = service("verify", "--target=stock", *BRIEF, token=token, expect=2)
            assert re.search("allows no sandbox.*namespace", output)
        output, run = service("verify", "--target=stock", *BRIEF, expect=INCONCLUSIVE)
    assert (run["name"], run["stats"]["scenarios"]) == ("runs/1", "1")
    assert "allows no sandbox" in output


def test_a_patch_never_gets_the_network_for_a_running_baseline(service, tmp_path):
    write_source(tmp_path / "pg", "true")
    patch = tmp_path / "new.patch"
    patch.write_text("--- /dev/null\n+++ b/src/new.c\n@@ -0,0 +1 @@\n+int new;\n")
    with service.running():
        dsn = f"--baseline-dsn=host=127.0.0.1 port={service.address.split(':')[1]}"
        flags = [f"--postgres={tmp_path}/pg", f"--patch={patch}", dsn]
        assert "must be on a Unix socket" in service("verify", *flags, expect=2)[0]


@pytest.mark.nightly
def test_a_release_and_a_running_server_work_in_the_sandbox(service, installs):
    shared = {"PGRESIDUE_CACHE_DIR": os.environ["PGRESIDUE_CACHE_DIR"]}
    with service.running(env=shared), Cluster(installs["stock"]) as cluster:
        output, run = service("verify", "--seeded-fault=none", *BRIEF, expect=INCONCLUSIVE)
        assert run["stats"]["scenarios"] == "1", output
        assert run["target"]["install"] == installs["faults"]
        assert "pgresidue: building" not in output
        output, run = service("verify", f"--dsn={cluster.dsn()}", *BRIEF, expect=None)
        assert run["stats"]["scenarios"] == "1", output
        assert run["verdict"] != "VERDICT_FAIL", output


def test_a_shell_and_a_benchmarks_folder_reach_into_the_sandbox(service, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    with service.running():
        shell = [BINARY, "shell", f"--install={TOOLCHAIN}", f"--server={service.socket}"]
        answer = subprocess.run(shell, input="SELECT 6 * 7;", capture_output=True, text=True)
        assert " 42\n" in answer.stdout, answer.stderr
        flags = ["--tables=1", "--rounds=1", "--round-time=0.1s", f"--data-dir={data}"]
        assert service("bench", f"--install={TOOLCHAIN}", *flags)[1]["benchmark"]["cells"]
    assert list(data.iterdir()) == []


@pytest.mark.nightly
def test_the_disk_limit_covers_what_a_build_writes(service, tmp_path):
    write_source(tmp_path / "pg", "head -c 30000000 /dev/zero >/tmp/large; sleep 600")
    with service.running("--max-run-disk=20MB"):
        output, _ = service("verify", f"--postgres={tmp_path}/pg", expect=INCONCLUSIVE)
    assert "past the service's limit of" in output
