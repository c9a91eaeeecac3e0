"""The configuration, and what is derived from it: the budget's shares and a campaign's plan."""

import os
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict
from pgresidue import v1

from nightly.budget import Budget
from nightly.config import BadInput, Config, Entry, known_findings, load, seconds
from nightly.plan import plan_entry
from nightly.programs import Cli, Clock

DEFAULT = Path(__file__).parents[2] / "ci/nightly.toml"
CLI = Cli(os.environ["PGRESIDUE_BINARY"], {}, Path("/"), Clock(60))


def configured(folder: Path, text: str, encoding: str = "utf-8") -> Config:
    (folder / "nightly.toml").write_text(text, encoding)
    return load(folder / "nightly.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs from 1 to 500"),
        ("[entries.a", "line 1|end of document"),
        ('budgit = "1h"\n[entries.a]', "no key budgit"),
        ("budget = 60\n[entries.a]", "60 is not a time"),
        ('budget = "0s"\n[entries.a]', "above zero"),
        ('[entries."../a"]', "a name has"),
        ("[entries.a]\nweight = 0", "entry a: weight must"),
        ("[entries.a]\nseed = 1", "seed cannot be set"),
        ('[entries.a]\ncommand = "serve"', "command must"),
        ('[entries.a]\nduration = "1m"\nweight = 2', "has a weight"),
        ("[entries.a]\nset.x = 1", "set must be"),
        ("[entries.a]\nprogram = []", "program needs"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path: Path, text: str, cause: str) -> None:
    with pytest.raises(BadInput, match=cause):
        configured(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_become_flags_and_a_replay_keeps_only_the_server(
    tmp_path: Path, encoding: str
) -> None:
    text = '[entries.a]\r\npostgres = 15\r\nstrict = true\r\nvary = ["x=1,2", "y=é"]'
    (entry,) = configured(tmp_path, text, encoding).entries
    assert entry.options == {"postgres": ("15",), "strict": ("true",), "vary": ("x=1,2", "y=é")}
    assert entry.replay_options == {"postgres": ("15",), "strict": ("true",)}


def test_times() -> None:
    assert [seconds(text) for text in ("1h30m", "0.5s", "250ms")] == [5400, 0.5, 0.25]


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"findings": [{}]}', '{"findings": 1}'])
def test_a_damaged_known_file_is_refused(tmp_path: Path, text: str) -> None:
    (tmp_path / "known.json").write_text(text)
    with pytest.raises(BadInput, match="not a known-findings file"):
        known_findings(tmp_path / "known.json")


def test_searches_share_by_weight_what_the_fixed_entries_leave() -> None:
    first, second, fixed = Entry("a", weight=3), Entry("b", weight=1), Entry("c", takes=600)
    budget = Budget(1000, [first, second, fixed])
    assert budget.search_seconds(first, [second, fixed], 1000) == 300 * 0.9 - 5
    assert budget.search_seconds(second, [fixed], 700) == 100 * 0.9 - 5


def test_no_time_is_kept_for_what_cannot_fit_and_required_entries_come_first() -> None:
    optional, required = Entry("a", takes=50, optional=True), Entry("b", takes=40)
    assert Budget(100, [optional, required, Entry("c", takes=900)]).reserved([optional]) == 0
    assert Budget(100, [optional, required]).reserved([optional, required]) == 40


def test_the_default_matrix_fits_its_budget_and_can_be_a_campaign() -> None:
    config = load(DEFAULT)
    kept = Budget(config.budget, config.entries).reserved(config.entries)
    assert kept == sum(entry.takes for entry in config.entries)
    for entry in config.entries:
        if entry.command in ("verify", "bench"):
            spec = ParseDict(plan_entry(entry, CLI, 7, {}, {})["spec"], v1.RunSpec())
            assert spec.verification.seed == 7 or spec.HasField("benchmark")


def test_a_plan_says_what_the_flags_say(tmp_path: Path) -> None:
    text = """[entries.a]
        postgres = "src#main"
        baseline-install = "/opt/pg"
        patch = ["my.patch"]
        set = ["a=b=c"]
        strict = false
        table-kinds = "local, global"
        scenarios = 9"""
    (entry,) = configured(tmp_path, text).entries
    planned = plan_entry(entry, CLI, 7, {"abc": ""}, {})
    assert ParseDict(planned["spec"], v1.RunSpec()) == v1.RunSpec(
        subject=v1.Subject(
            target=v1.ServerSpec(source="/src#main"),
            baseline=v1.ServerSpec(install="/opt/pg"),
            patches=[v1.Patch(path="/my.patch")],
            target_settings=[v1.Setting(name="a", value="b=c")],
        ),
        verification=v1.Verification(
            scenarios=9,
            seed=7,
            table_kinds=["local", "global"],
            known=[v1.KnownFinding(fingerprint="abc")],
        ),
    )


def test_a_plan_takes_no_secret() -> None:
    with pytest.raises(BadInput, match="cannot take dsn") as error:
        plan_entry(Entry("a", options={"dsn": ("password=hunter2",)}), CLI, 1, {}, {})
    assert "hunter2" not in str(error.value)
