import errno
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof import InputError
from searchproof.core.report import Interrupted
from searchproof.core.wording import money
from tests.support.bakeoff import (
    collect,
    data_of,
    everything_written,
    finding,
    hit,
    kinds,
    number,
    stored,
    write_protocol,
)
from tests.support.cli import COMMAND
from tests.support.files import write
from tests.support.web import refusing_url, web_server


def gateway(url, **table):
    return {"url": url + "/search?q={query}&k={k}", "retries": 0, **table}


def counting(asked, **top_level):
    def reply(seen):
        asked.append(number(seen.query["q"]))
        return {"results": finding()(seen.query["q"], 10), **top_level}

    return reply


def test_a_dump_keeps_every_field_with_latency_and_cost():
    def search(query, k):
        return [hit("https://a.org/") | {"engine": "x", "age": np.int64(3), "odd": Path("p"), "half": "\ud800"}]

    report = collect({"one": {"function": search, "cost_per_query": 0.005}}, queries=2)

    first = stored("raw/one.json")["results"][0]
    assert first["hits"][0]["fields"] == hit("https://a.org/") | {"engine": "x", "age": 3, "odd": "p", "half": "?"}
    assert (first["query"], first["calls"], first["money"]) == ("topic 1", 1, 0.005) and first["latency_ms"] > 0
    assert (report.verdict, report.metrics["cost"]) == ("pass", 0.01)
    assert [path.name for path in Path("bakeoff/raw").iterdir()] == ["one.json"]


def test_one_gateway_is_collected_under_each_setting_in_turn():
    sources = ["searxng", "tavily"]
    with web_server(counting([], sources_ok=sources)) as url:
        both = {
            "full": gateway(url, require_sources=["tavily", "searxng"]),
            "bare": gateway(url, require_sources=["searxng"]),
        }
        assert collect(both, names=["full"]).verdict == "pass"
        with pytest.raises(InputError, match=r"sources_ok = \[searxng, tavily\].*require_sources is \[searxng\]"):
            collect(both, names=["bare"])
        assert not Path("bakeoff/raw/bare.json").exists()
        sources.pop()
        assert collect(both, names=["bare"]).verdict == "pass"


def test_a_reply_that_does_not_name_its_sources_is_refused_when_they_are_required():
    with web_server(counting([])) as url, pytest.raises(InputError, match="no list of sources_ok"):
        collect({"one": gateway(url, require_sources=["searxng"])})


def test_a_cached_reply_is_refused_at_once_and_k_may_then_change():
    asked = []

    def reply(seen):
        return counting(asked, cached=seen.query["k"] == "10" and len(asked) >= 2)(seen)

    with web_server(reply) as url:
        with pytest.raises(InputError, match="Wait for the cache to expire or change k, then run again"):
            collect({"one": gateway(url)})
        assert asked == [1, 2, 3]
        assert collect({"one": gateway(url)}, k=9).verdict == "pass"
    assert asked[3:] == list(range(1, 13))


@pytest.mark.parametrize("limits", [{}, {"concurrency": 8}])
def test_it_shows_the_cost_first_stops_at_the_budget_and_resumes_without_paying_twice(capsys, limits):
    asked = []
    with web_server(counting(asked)) as url:
        paid = {"one": gateway(url, cost_per_query=0.1, **limits)}
        stopped = collect(paid, max_cost=0.3)
        assert "Expected cost: 1.20" in capsys.readouterr().err
        assert (len(asked), stopped.verdict, kinds(stopped)[0]) == (3, "inconclusive", "max-cost")
        assert not Path("bakeoff/raw/one.json").exists()

        assert collect(paid).metrics["cost"] == 0.9
        assert collect(paid).metrics["cost"] == 0
    assert sorted(asked) == list(range(1, 13))


def test_the_budget_covers_all_contenders_and_follows_what_replies_say_they_cost():
    asked = []

    def exa(seen):
        asked.append(seen)
        return {"results": [hit("https://a.org/")], "costDollars": {"total": 0.05}}

    with web_server(exa) as url:
        table = {"kind": "exa", "url": url, "max_qps": 1000}
        report = collect({"one": table, "two": table | {"cost_per_query": 0.05}}, queries=3, max_cost=0.22)
    assert (len(asked), report.metrics["cost"]) == (4, 0.2)


def test_running_again_retries_only_the_failures():
    asked, broken = [], {3}

    def reply(seen):
        return (500, b"oops") if number(seen.query["q"]) in broken else counting(asked)(seen)

    with web_server(reply) as url:
        first = collect({"one": gateway(url, cost_per_query=1)})
        assert (first.verdict, first.metrics["errors"], first.metrics["cost"]) == ("inconclusive", 1, 11)
        assert stored("raw/one.json")["results"][2]["failure"]["kind"] == "http-500"
        broken.clear()
        assert collect({"one": gateway(url, cost_per_query=1)}).verdict == "pass"
    assert sorted(asked) == list(range(1, 13))


def test_an_interrupted_retry_keeps_the_dump_and_what_it_had_mended():
    asked, outcomes = [], [[], ValueError, ValueError, [], KeyboardInterrupt, []]

    def search(query, k):
        asked.append(number(query))
        if outcome := outcomes.pop(0):
            raise outcome
        return outcome

    collect({"one": search}, queries=3)
    with pytest.raises(Interrupted):
        collect({"one": search}, queries=3)
    assert collect({"one": search}, queries=3).verdict == "pass" and asked == [1, 2, 3, 2, 3, 3]


def test_a_fresh_run_that_was_stopped_resumes_and_takes_nothing_from_the_old_dump():
    paid = {"one": {"function": finding(), "cost_per_query": 1}}
    collect(paid)
    assert data_of(collect(paid, fresh=True, max_cost=2), "unfinished")["fresh"] is True
    assert [collect(paid, max_cost=limit).metrics["cost"] for limit in (3, None)] == [3, 7]


def test_a_dump_that_is_being_judged_is_left_as_it_is():
    calls = []

    def flaky(query, k):
        calls.append(query)
        return finding()(query, k) if len(calls) > 1 else 1 / 0

    contenders = {"flaky": flaky, "other": finding()}
    collect(contenders)
    searchproof.bakeoff_blind()
    searchproof.bakeoff_judge(judge="expected")
    collect(contenders)
    assert searchproof.bakeoff_reveal().metrics["contenders"]["flaky"]["errors"] == 1


def test_a_target_that_is_down_leaves_no_dump_and_freezes_nothing():
    with refusing_url() as url:
        report = collect({"one": gateway(url)})
    assert report.verdict == "inconclusive" and data_of(report, "unfinished")["unsent"] == 0
    assert not Path("bakeoff/raw/one.json").exists() and not Path("bakeoff/manifest.json").exists()
    assert collect({"one": finding()}, queries=3).verdict == "pass"


@pytest.mark.parametrize(
    "bad_day",
    [
        lambda seen: b"<html>Sign in</html>",
        lambda seen: {"data": 1},
        lambda seen: b'{"results": [{"id": "a", "score": NaN}]}',
        lambda seen: (302, b"", {"Location": "/again?q=topic+2"}),
        lambda seen: None,
        lambda seen: threading.Event().wait(4) or None,
        lambda seen: seen.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"),
    ],
    ids=["html", "wrong-json", "nan", "redirect-loop", "reset", "hang", "dies-halfway"],
)
def test_a_bad_day_is_an_error_and_never_a_pass(bad_day):
    with web_server(lambda seen: bad_day(seen) if number(seen.query["q"]) == 2 else counting([])(seen)) as url:
        report = collect({"one": gateway(url, timeout_s=3)}, queries=2)
    assert report.verdict == "inconclusive" and stored("raw/one.json")["results"][1]["failure"]


@pytest.mark.parametrize(
    ("change", "said"),
    [({"k": 5}, "k is 5, not 10"), ({"queries": 11}, "11 queries, not 12"), ({"open_ones": [2]}, 'expects "open"')],
)
def test_the_first_collection_freezes_the_protocol(change, said):
    collect({"one": finding()})
    with pytest.raises(InputError, match=said):
        collect({"two": finding()}, **change)


def test_a_dump_from_before_a_fresh_protocol_is_refused():
    contenders = {"one": finding(), "two": finding()}
    collect(contenders)
    collect(contenders, names=["two"], k=5, fresh=True)
    for step in (lambda: collect(contenders, k=5), searchproof.bakeoff_blind):
        with pytest.raises(InputError, match=r"one\.json was made under another protocol"):
            step()


def test_a_dump_is_not_taken_for_a_target_that_has_changed_since():
    with web_server(counting([])) as url:
        collect({"one": gateway(url, headers={"Authorization": "Bearer expired"})})
        assert "kept" in kinds(collect({"one": gateway(url, timeout_s=5, headers={"Authorization": "Bearer renewed"})}))
        changed = {"one": gateway(url, fields={"title": "snippet"})}
        with pytest.raises(InputError, match="other settings"):
            collect(changed)
        assert collect(changed, fresh=True).verdict == "pass"


def test_a_fresh_run_that_fails_leaves_the_earlier_dump():
    collect({"one": finding()})
    before = stored("raw/one.json")
    assert collect({"one": lambda query, k: sys.exit(1)}, fresh=True).verdict == "inconclusive"
    assert stored("raw/one.json") == before


def test_ctrl_c_reports_and_keeps_what_was_answered():
    asked = []

    def search(query, k):
        asked.append(number(query))
        if len(asked) == 5:
            raise KeyboardInterrupt
        return finding()(query, k)

    with pytest.raises(Interrupted) as stopped:
        collect({"one": search})
    assert stopped.value.report.verdict == "inconclusive"
    collect({"one": search})
    assert asked == [1, 2, 3, 4, 5, *range(5, 13)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_loses_only_the_query_under_way():
    write_protocol()
    source = """
        import os, pathlib, signal
        def search(query, k):
            with open("asked.txt", "a") as log:
                print(query, file=log)
            if pathlib.Path("asked.txt").read_text().count("topic") == 5:
                os.kill(os.getpid(), signal.SIGKILL)
            return ["a"]
    """
    write("engine.py", source)
    killed = subprocess.run([*COMMAND, "bakeoff", "collect", "python:engine:search", "--queries", "queries.txt"])
    assert killed.returncode == -signal.SIGKILL
    assert searchproof.bakeoff_collect("python:engine:search", queries="queries.txt").verdict == "pass"
    assert list(map(number, Path("asked.txt").read_text().splitlines())) == [1, 2, 3, 4, 5, *range(5, 13)]


def test_a_full_disk_loses_no_paid_answer(monkeypatch):
    asked, full, sync = [], [True], os.fsync

    def search(query, k):
        asked.append(query)
        return ["a"]

    def fsync(descriptor):
        if full and len(asked) == 12:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="No space left"):
        collect({"one": search})
    full.clear()
    assert collect({"one": search}).verdict == "pass" and len(asked) == 12


def test_a_second_run_cannot_write_to_the_folder_meanwhile(monkeypatch):
    monkeypatch.setattr("searchproof.files.locking.WAIT_S", 0.01)

    def search(query, k):
        with pytest.raises(InputError, match="another run is writing"):
            collect({"two": finding()}, queries=1)
        return ["a"]

    assert collect({"one": search}, queries=1).verdict == "pass"


@pytest.mark.parametrize("name", ["../up", "/abs", "a/b", "a\\b", "..", ".hidden", "a\nb", "C:x"])
def test_a_contenders_name_cannot_leave_its_folder(name):
    with pytest.raises(InputError, match="cannot be part of a file name"):
        collect({name: finding()})
    assert not Path("bakeoff").exists()


def test_names_that_differ_only_in_case_are_refused():
    with pytest.raises(InputError, match="share a name"):
        collect({"one": finding(), "One": finding()})


def test_an_unknown_name_suggests_the_contender_that_was_meant():
    with pytest.raises(InputError, match='Did you mean "tavily"'):
        collect({"tavily": finding()}, names=["tavly"])


def test_a_url_and_a_plain_function_can_contend_and_no_credential_is_written(monkeypatch):
    monkeypatch.setenv("TOKEN", "MARKED-in-variable")

    def echo(seen):
        return (
            (500, seen.query) if number(seen.query["q"]) == 1 else {"results": [hit("https://a.org/", str(seen.query))]}
        )

    with web_server(echo) as url:
        form = url + "/../../search?q={query}&api_key=MARKED-in-url&token=${TOKEN}"
        settings = {"contenders": [form, finding()], **write_protocol(3)}
        reports = [searchproof.bakeoff_collect(**settings), searchproof.bakeoff_blind(**settings)]
    reports += [searchproof.bakeoff_judge(judge="expected"), searchproof.bakeoff_reveal()]

    assert len(list(Path("bakeoff/raw").glob("*.json"))) == 2 and reports[-1].metrics["leader"] == "search"
    assert "MARKED" not in everything_written() + "".join(map(str, reports))


@pytest.mark.parametrize(
    ("amount", "text"), [(0, "0.00"), (0.005, "0.005"), (0.1, "0.10"), (0.00001234, "0.0000123"), (1234.5, "1,234.50")]
)
def test_small_amounts_keep_their_digits(amount, text):
    assert money(amount) == text
