"""What keeps a night red, what turns it green, and how that is reported."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree import ElementTree

import pytest

from nightly import reports
from nightly.config import BadInput
from nightly.history import History
from nightly.outcome import Outcome, Verdict, worst
from nightly.programs import Answer, Cli, Clock, Json, execute
from nightly.replay import replay
from nightly.summary import Change, FindingChange, Summary, compare

Replayer = Callable[[list[Json]], Answer]


def finding(fingerprint: str, **fields: object) -> Json:
    return {"fingerprint": fingerprint, "failsRun": True, **fields}


def history_of(*findings: Json) -> History:
    history = History()
    for each in findings:
        history.add("pg", each, "first", {})
    return history


def server(**shows: Json | str) -> Replayer:
    """Replays a finding as `shows` says: as a finding, as a shortfall, or else cleanly."""

    def run(saved: list[Json]) -> Answer:
        results = [shows.get(each["fingerprint"]) for each in saved]
        found = [each for each in results if isinstance(each, dict)]
        lacking = next((each for each in results if isinstance(each, str)), "")
        verdict = Verdict.INCONCLUSIVE if lacking else Verdict.PASS
        if any(each["failsRun"] for each in found):
            verdict = Verdict.FAIL
        return Answer(verdict, lacking, {"findings": found})

    return run


def night(
    history: History, run: Replayer, known: Iterable[str] = "", search: Json | None = None
) -> dict[str, tuple[Change, Verdict]]:
    before, accepted = copy.deepcopy(history), dict.fromkeys(known, "")
    checked = {("pg", r.fingerprint): why for r, why in replay(history.records, run, accepted)}
    if search:
        checked["pg", history.add("pg", search, "tonight", accepted).fingerprint] = ""
    changes = compare(before, history, checked, ["pg"], {"pg": accepted})
    return {change.fingerprint: (change.change, change.verdict) for change in changes}


def test_each_finding_of_a_batch_gets_its_own_fate() -> None:
    history = history_of(*map(finding, "abcd"))
    assert night(history, server(a=finding("a"), b=finding("renamed"), c="needs pgtt")) == {
        "a": (Change.STILL_THERE, Verdict.FAIL),
        "b": (Change.STILL_THERE, Verdict.FAIL),
        "c": (Change.NOT_REPLAYED, Verdict.FAIL),
        "d": (Change.FIXED, Verdict.PASS),
    }


def test_a_fixed_finding_is_reported_once_and_replayed_for_ever() -> None:
    history = history_of(finding("a"))
    assert night(history, server()) == {"a": (Change.FIXED, Verdict.PASS)}
    assert night(history, server()) == {}
    assert night(history, server(a="no server")) == {
        "a": (Change.NOT_REPLAYED, Verdict.INCONCLUSIVE)
    }
    assert night(history, server(a=finding("a"))) == {"a": (Change.NEW, Verdict.FAIL)}


def test_a_search_overrules_a_replay_that_passed_and_never_excuses() -> None:
    still_fails = {"a": (Change.STILL_THERE, Verdict.FAIL)}
    history = history_of(finding("a"))
    assert night(history, server(), search=finding("a")) == still_fails
    shared = finding("a", failsRun=False, origin="ORIGIN_BASELINE")
    assert night(history, server(a=finding("a")), search=shared) == still_fails
    assert night(history, server(a=shared)) == {"a": (Change.STILL_THERE, Verdict.PASS)}


def test_accepting_lasts_only_while_the_known_file_says_so() -> None:
    history = history_of(finding("a"))
    shows_as_known = server(a=finding("a", failsRun=False, known=True))
    assert night(history, shows_as_known, known="a") == {"a": (Change.STILL_THERE, Verdict.PASS)}
    assert night(history, server(a="no server")) == {"a": (Change.NOT_REPLAYED, Verdict.FAIL)}


def test_removing_an_entry_does_not_clear_its_findings() -> None:
    history = history_of(finding("a"), finding("b", failsRun=False, note=True))
    (change,) = compare(history, history, {}, [], {"pg": {}})
    assert (change.fingerprint, change.verdict) == ("a", Verdict.FAIL)


def test_only_a_pass_is_green() -> None:
    assert worst([Verdict.PASS, Verdict.LEFT_OUT]) == Verdict.PASS
    assert worst([Verdict.LEFT_OUT]) == Verdict.INCONCLUSIVE
    assert worst([Verdict.PASS, Verdict.INCONCLUSIVE]) == Verdict.INCONCLUSIVE
    assert worst([Verdict.REFUSED, Verdict.FAIL, Verdict.INCONCLUSIVE]) == Verdict.FAIL


def test_slower_needs_intervals_that_are_clearly_apart() -> None:
    history = History()

    def measure(low: float, high: float) -> list[tuple[float, float]]:
        cell = {"name": "c", "ratio": (low + high) / 2, "ratioInterval": {"low": low, "high": high}}
        return [(s.before, s.after) for s in history.add_speeds("b", {"cells": [cell]}, "n")]

    assert [measure(9, 11), measure(5, 9), measure(2, 4), measure(8, 9)] == [[], [], [(7, 3)], []]


def test_the_history_survives_and_a_damaged_one_is_not_replaced(tmp_path: Path) -> None:
    file, history = tmp_path / "history.json", history_of(finding("a"))
    history.save(file)
    assert History.load(file) == history
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(BadInput, match="left it as it is"):
        History.load(file)


@pytest.mark.parametrize("program", ["true", "false", "/no/such/program"])
def test_an_exit_code_without_a_result_is_no_verdict(tmp_path: Path, program: str) -> None:
    answer = Cli(program, {}, tmp_path, Clock(60)).job(["verify"], {}, tmp_path / "result")
    assert answer.verdict == Verdict.INCONCLUSIVE


def test_a_program_is_stopped_at_the_deadline(tmp_path: Path) -> None:
    ended = execute(["sleep", "600"], tmp_path, tmp_path / "log", Clock(0.05), stop_group=True)
    assert (ended.code, ended.stopped) == (-15, "the budget ran out")


def test_a_servers_text_stays_text() -> None:
    text = "a|b\n<img> ``` \x01&"
    failing = FindingChange("pg", "f", Change.NEW, Verdict.FAIL, "", "n", "p", text, text)
    entries = [Outcome("pg", Verdict.INCONCLUSIVE, text)]
    summary = Summary("n", Verdict.FAIL, "1", 1, "", {}, entries, [failing], [], "accept")
    markdown = reports.markdown(summary)
    assert "| a\\|b \\<img\\> \\`\\`\\` \ufffd\\& |" in markdown
    assert "````sql\n" in markdown
    suite = ElementTree.fromstring(reports.junit(summary))
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["2", "1", "1"]
    shown = text.replace("\x01", "\ufffd")
    assert suite.findtext("testcase/failure") == f"new: {shown}\n\n{shown}"


def test_a_finding_of_an_earlier_release_is_known_by_its_former_name() -> None:
    history = history_of(finding("v1-a"))
    renamed = finding("v2-b", formerFingerprints=["v1-a"])
    changes = night(history, server(**{"v1-a": finding("v1-a")}), search=renamed)
    assert changes == {"v1-a": (Change.STILL_THERE, Verdict.FAIL)}
    accepted = night(history_of(renamed), server(), known=["v1-a"], search=renamed)
    assert accepted["v2-b"][1] == Verdict.PASS
