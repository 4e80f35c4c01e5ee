"""Whatever a live target does, both live modes end soon, and never in a pass or a failure."""

import json
import sys
import time
from itertools import count
from pathlib import Path

import pytest

import searchproof
from tests.support.files import write
from tests.support.judged import findings
from tests.support.web import drips, refusing_url, resets, web_server

QRELS = {str(number): {"a": 1} for number in range(1, 5)}
HITS = {"results": ["a"]}


@pytest.fixture(params=["judged", "against"])
def evaluate(request):
    def run(target, **table):
        write("queries.txt", "one\ntwo\nthree\nfour\n")
        gated = {"qrels": QRELS, "min": "RR=0.9"}
        if request.param == "against":
            gated = {"against": lambda query, k: ["a"], "min_rbo": 0.9}
        targets = {"it": {"timeout_s": 0.2, "retries": 0, **table}} if table else {}
        return searchproof.evaluate(target=target, targets=targets, queries="queries.txt", out="out", **gated)

    return run


REPLIES = {
    "hangs": lambda seen: time.sleep(2),
    "drips": drips,
    "resets": resets,
    "html": lambda seen: b"<html>Maintenance</html>",
    "wrong json": lambda seen: {"status": "ok"},
    "nan": lambda seen: b'{"results": [{"id": "a", "score": NaN}]}',
    "redirects": lambda seen: (302, b"", {"Location": "/again?q=x"}),
    "partial": lambda seen: HITS | {"partial": True},
    "dies halfway": lambda seen: HITS if seen.query["q"] in ("one", "two") else resets(seen),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_bad_server_is_inconclusive(evaluate, name):
    with web_server(REPLIES[name]) as url:
        report = evaluate("it", url=f"{url}/?q={{query}}")
    assert report.verdict == "inconclusive"
    assert {"3", "4"} <= set(findings(report)["error"].ids)


def test_a_refused_connection_still_leaves_a_summary(evaluate):
    with refusing_url() as url:
        evaluate("it", url=f"{url}/?q={{query}}")
    assert json.loads(Path("out/summary.json").read_text())["verdict"] == "inconclusive"


@pytest.mark.parametrize("function", [lambda query, k: 1 / 0, lambda query, k: sys.exit(0), lambda query, k: None])
def test_a_bad_function_is_inconclusive(evaluate, function):
    assert evaluate(function).verdict == "inconclusive"


def test_a_command_that_floods_stderr_and_quits_is_inconclusive(evaluate):
    write("quits.py", "import sys; sys.stderr.write('noise\\n' * 50_000)")
    assert evaluate(f'command:"{Path(sys.executable).as_posix()}" quits.py').verdict == "inconclusive"


def test_ctrl_c_reports_what_had_finished_and_keeps_the_earlier_files(evaluate):
    assert evaluate(lambda query, k: ["a"]).verdict == "pass"
    earlier = {path: path.read_bytes() for path in Path("out").iterdir() if path.stem in ("run", "movers", "answers")}
    calls = count()

    def interrupted(query, k):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return ["a"]

    with pytest.raises(KeyboardInterrupt):
        evaluate(interrupted)
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["verdict"], summary["metrics"]["errors"]) == ("inconclusive", 1)
    assert len(earlier) == 2
    assert earlier == {path: path.read_bytes() for path in earlier}


def test_a_full_disk_is_explained(evaluate, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(searchproof.InputError, match="No space left"):
        evaluate(lambda query, k: ["a"])


def test_the_headline_compares_only_the_queries_that_both_sides_answered():
    def erring(query, k):
        if query in ("0", "1"):
            raise ValueError("no answer")
        return ["a"]

    names = [str(number) for number in range(10)]
    report = searchproof.evaluate(
        {name: {"a": 1} for name in names},
        queries=[{"id": name, "query": name} for name in names],
        target=lambda query, k: ["a"] if query in ("0", "1") else ["b", "a"],
        against=erring,
        measures=["RR"],
    )
    assert report.headline.startswith("RR went from 1.0000 to 0.5000 over 10 queries, 2 of them left out")
