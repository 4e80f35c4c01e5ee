"""Whatever a user writes is applied or refused."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof import InputError
from searchproof.api.commands import COMMANDS
from searchproof.api.execute import execute, prepare
from searchproof.config.common import Settings
from searchproof.config.declare import declared
from searchproof.reference import server
from tests.support.files import write, write_jsonl
from tests.support.project import LINES, carry_out, lay_out, sound
from tests.support.serve import serving
from tests.support.web import refusing_url, web_server


def broken(query, k):
    return ["r0"]


def swept(query, k, x):
    return sound(query, k)[x:]


def search(seen):
    return {"results": sound(seen.query["q"], 10)}


QUICK_RAMP = {"qps": 20, "stage_seconds": 0.2, "max_p99_ms": 5000}
# What only finds, checks or copies settings. A setting that nothing else looks at has no effect.
BOOKKEEPING = ("resolve.py", "paths.py", Path(dataclasses.__file__).name)
# Settings that the command's own code never needs to read, and why that is right.
READ_ELSEWHERE = {
    "config": "it is read before the settings exist",
    "verbose": "it is read when the report is printed",
    "live": "it is a fact about the data, and a command that has no use for the flag says so",
}


def scenarios(url, vectors):
    """Ways to run every command, which between them reach each of its modes."""
    deploy = {"base": url, "header": "X-Team: search"}
    yield "query", {"text": "crimson falcon", "against": broken}
    yield "why", {"text": "crimson falcon", "expect": "r1"}
    for harness in ("roundtrip", "casual", "chaos", "capabilities"):
        yield f"recall.{harness}", {"save_baseline": f"{harness}.json"}
        yield f"recall.{harness}", {"baseline": f"{harness}.json"}
    for command in ("record", "check", "canary"):
        yield f"contract.{command}", {"only": "top"}
        yield f"contract.{command}", deploy
    yield "rules", {"queries": "queries.csv", "every": {"known": "id != 'r1'"}}
    yield "contract.check", {"only": "top", "target": broken}  # so that there is something to accept
    for command in ("review", "accept", "openapi", "lock", "verify-lock"):
        yield f"contract.{command}", {}
    yield "bakeoff.collect", {}
    yield "bakeoff.blind", {"force": True}
    yield "bakeoff.judge", {"judge": ["expected", "openai:m"], "base_url": url}
    yield "bakeoff.blind", {"force": True}
    yield "bakeoff.judge", {"judge": "expected"}
    yield "bakeoff.reveal", {}
    yield "knee", QUICK_RAMP
    yield "knee", QUICK_RAMP | {"queries": "queries.csv"}
    yield "knee", QUICK_RAMP | {"target": "embedded", "items": 50, "dim": 4, "sample": 5, "write_qps": 5}
    yield "knee", {"target": vectors, "items": 50, "dim": 4, "max_qps": 20, "stage_seconds": 0.2, "sample": 5}
    yield "truth", {"output": "truth.jsonl", "items": 50, "dim": 4}
    yield "truth", {"output": "truth.jsonl", "existing": True, "target": vectors}
    yield "eval", {"qrels": "qrels.txt", "queries": "queries.csv", "against": broken}
    yield (
        "eval",
        {"queries": "queries.csv", "grader": "openai:m", "base_url": url, "sweep": {"x": [1, 2]}, "target": swept},
    )
    yield "questions", {"output": "written.jsonl", "model": "openai:m", "base_url": url}
    yield "recall.roundtrip", {"track": "history.jsonl"}
    yield "trend", {"track": "history.jsonl"}
    yield "report", {"folder": ".searchproof/eval"}
    yield "init", {"target": f"{url}/search?q={{query}}", "corpus": "lines.jsonl", "config": "new.toml"}
    yield "serve", {}


def test_every_setting_of_every_command_is_read_or_refused(monkeypatch):
    read = {name: set() for name in COMMANDS}
    commands = {command.settings: name for name, command in COMMANDS.items()}

    def spy(settings, name):
        caller = sys._getframe(1).f_code
        if Path(caller.co_filename).name not in BOOKKEEPING and caller.co_name not in ("unused", "remarks"):
            read[commands[type(settings)]].add(name)
        return object.__getattribute__(settings, name)

    def reply(seen):
        if seen.method == "POST":
            return {"choices": [{"message": {"content": '{"grade": 1}'}, "finish_reason": "stop"}]}
        return search(seen)

    class Stopped(Exception):
        pass

    def stop_serving(runner, host, port, **options):
        raise Stopped

    write_jsonl("cases.jsonl", [{"q": text} for text in LINES.values()])
    write("app.py", "from tests.support.project import sound\ndef search(q): return {'results': sound(q, 10)}")
    suite = '[contract.suites.route]\ncases = "cases.jsonl"\ncall = "python:app:search"\nhttp = "GET /search?q={q}"'
    lay_out('function = "tests.support.project:sound"', suite)
    with web_server(reply) as url, serving() as vectors:
        monkeypatch.setattr(Settings, "__getattribute__", spy, raising=False)
        monkeypatch.setattr(server.web, "TCPSite", stop_serving)
        for name, given in scenarios(url, vectors):
            settings = prepare(name, given)
            read[name] |= dict(settings.unused()).keys()
            if name == "serve":
                with pytest.raises(Stopped):
                    execute(name, settings)
            else:
                execute(name, settings)

    for name in ("contract.lock", "contract.verify-lock"):
        read[name].add("suites")  # a key under [contract], with no flag, that the other contract commands read
    # `run`, `record` and `demo` hand their settings on to these commands; the tests below cover that.
    unread = {
        name: sorted(declared(command.settings).keys() - read[name] - READ_ELSEWHERE.keys())
        for name, command in COMMANDS.items()
        if name not in ("run", "record", "demo")
    }
    assert {name: names for name, names in unread.items() if names} == {}


@pytest.mark.parametrize(
    ("command", "given"),
    [
        ("recall.roundtrip", {"max_lost": 0}),
        ("recall.chaos", {"files": "attacks.csv", "stack": 2}),
        ("recall.chaos", {"files": "attacks.csv", "where": "type=verse"}),
        ("recall.chaos", {"section_tolerance": 2}),
        ("knee", {"items": 100, "where": "tenth=0"}),
        ("truth", {"target": "http://host"}),
        ("eval", {"qrels": "q.txt", "runs": "run.txt", "k": 5}),
        ("eval", {"qrels": "q.txt", "runs": "run.txt", "min_rbo": 0.9}),
        ("eval", {"against": "old", "queries": "log.txt", "depth": 5}),
        ("bakeoff.collect", {"expected": "expected.txt"}),
        ("bakeoff.judge", {"judge": "expected", "base_url": "http://host/v1"}),
        ("bakeoff.reveal", {"contenders": "a,b"}),
        ("contract.check", {"suites": {"s": {"cases": "c.jsonl", "call": "python:a:f"}}, "header": "X-Key: 1"}),
        ("contract.check", {"suites": {"s": {"cases": "c.jsonl", "call": "python:a:f"}}, "target": "staging"}),
    ],
)
def test_a_flag_that_this_mode_does_not_read_is_refused(command, given):
    with pytest.raises(InputError, match=f"--{list(given)[-1].replace('_', '-')} would have no effect"):
        prepare(command, given)


@pytest.mark.parametrize(
    "given", [{"min_by_behavior": ""}, {"min_by_behavior": {}}, {"behavior": ","}, {"target": ""}, {"baseline": ""}]
)
def test_an_empty_value_is_refused(given):
    with pytest.raises(InputError, match="is empty"):
        prepare("recall.chaos", given)


@pytest.mark.parametrize(
    "config",
    [
        "[recall]\nmin_pass_at_3 = 0.9\n[Recall]\nk = 5",
        "[recall]\nmin_pass_at_3 = 0.9\nmin-pass-at-3 = 0.1",
        'text_field = "a"\n[corpus]\ntext_field = "b"',
        "[knee]\nmin_recall = 0.9\nrecall_target = 0.1",
    ],
)
def test_a_second_spelling_is_refused(config):
    write("searchproof.toml", config)
    with pytest.raises(InputError, match="two spellings"):
        prepare("knee", {})


def test_a_shared_key_needs_only_one_command_that_uses_it():
    write("searchproof.toml", "[recall]\nmax_lost = 2")
    with pytest.raises(InputError, match=r"recall\.max_lost would have no effect"):
        prepare("recall.roundtrip", {})
    assert prepare("recall.roundtrip", {"save_baseline": "b.json"}).max_lost == 2
    write("searchproof.toml", '[recall]\nmax_lost = 2\n[recall.casual]\nbaseline = "b.json"')
    assert prepare("recall.roundtrip", {}).baseline is None


def test_a_key_under_run_reaches_its_proofs():
    run = '[run]\nproofs = ["recall.roundtrip"]\ntarget = "python:tests.config.test_effect:broken"\nseed = 4'
    lay_out('kind = "embedded"', f"{run}\n[recall]\nmin_pass_at_3 = 0.9")
    [report] = searchproof.run().reports
    assert (report.verdict, report.provenance["seed"]) == ("fail", 4)


@pytest.mark.parametrize("kind", ["", "opensearch+"])
@pytest.mark.parametrize("route", ["", 'http = "GET /search?q={q}"'])
def test_run_never_passes_in_process_for_a_target_that_is_down(kind, route):
    write_jsonl("cases.jsonl", [{"q": text, "k": 3} for text in LINES.values()])
    write("app.py", "def search(q, k): return [q]")
    suite = f'[contract.suites.s]\ncases = "cases.jsonl"\ncall = "python:app:search"\n{route}'
    write("searchproof.toml", f'[run]\nproofs = ["contract.check"]\n{suite}')
    searchproof.contract_record()
    with refusing_url() as url:
        if route and not kind:
            assert searchproof.run(target=f"{url}/search?q={{query}}").verdict == "inconclusive"
        else:
            with pytest.raises(InputError):
                searchproof.run(target=f"{kind}{url}/books")


@pytest.mark.parametrize("proof", ["recall.chaos", "eval", "contract.record", "bakeoff.collect"])
@pytest.mark.parametrize("target", ['url = "URL/search?q={query}"', 'url = "URL"', 'kind = "embedded"'])
def test_params_that_cannot_be_sent_are_refused(proof, target):
    with web_server(search) as url:
        lay_out(target.replace("URL", url))
        rows = [{"id": row, "query": text, "expected_id": row, "params": {"brand": "x"}} for row, text in LINES.items()]
        write_jsonl("queries.csv", rows)
        with pytest.raises(InputError, match="brand"):
            carry_out(proof, **{"files": "queries.csv"} if proof == "recall.chaos" else {})


def test_an_argument_that_a_route_would_not_send_is_refused():
    write_jsonl("cases.jsonl", [{"q": "lamp", "tenant": "a"}])
    with pytest.raises(InputError, match='never send "tenant"'):
        searchproof.contract_record(suites={"s": {"cases": "cases.jsonl", "http": "GET /s?q={q}"}}, base="http://h")


@pytest.mark.parametrize("column", ["forbidden_ids", "expectedIds", "must_not", "max_rank", "filters", "parms"])
def test_an_expectation_that_nothing_checks_is_refused(column):
    lay_out('kind = "embedded"')
    attack = {"query": LINES["r0"], "expected_id": "r0", "note": "from a ticket", "author": "model"}
    carry_out("recall.chaos", files=write_jsonl("attacks.jsonl", [attack])).assert_passed()
    with pytest.raises(InputError, match=f'"{column}", which nothing reads'):
        carry_out("recall.chaos", files=write_jsonl("attacks.jsonl", [attack | {column: "r1"}]))


def test_flags_that_a_baseline_overrules_are_named():
    lay_out('kind = "embedded"')
    carry_out("recall.roundtrip", save_baseline="b.json")
    report = carry_out("recall.roundtrip", baseline="b.json", sample=2)
    assert report.metrics["cases"] == 8
    assert [finding.data for finding in report.findings if finding.kind == "replayed"] == [{"flags": ["--sample"]}]


def test_a_baseline_in_which_nothing_passes_is_not_saved():
    lay_out('kind = "embedded"')
    report = searchproof.recall_roundtrip(
        target=lambda query, k: ["r0"][query == LINES["r0"] :], save_baseline="b.json"
    )
    assert report.verdict == "inconclusive" and not Path("b.json").exists()


def test_a_loss_on_too_few_queries_to_test_is_no_pass():
    qrels, good = {"1": {"a": 1}, "2": {"a": 1}}, {"1": ["a"], "2": ["a"]}
    assert searchproof.evaluate(qrels, good, baseline=good).verdict == "pass"
    assert searchproof.evaluate(qrels, {"1": ["b", "a"], "2": ["b"]}, baseline=good).verdict == "inconclusive"


def test_a_query_with_a_count_of_zero_still_meets_the_gate():
    log = write_jsonl("log.jsonl", [{"query": "desk", "count": 5}, {"query": "lamp", "count": 0}])
    targets = {"target": lambda query, k: ["a"][query == "lamp" :], "against": lambda query, k: ["a"]}
    report = searchproof.evaluate(queries=log, max_newly_empty=0, **targets)
    assert report.verdict == "fail" and np.isclose(report.metrics["newly_empty"], 1 / 6)


def test_eval_gives_the_same_for_keys_and_for_flags():
    other = "python:tests.config.test_effect:broken"
    lay_out('kind = "embedded"', f'[eval]\nqrels = "qrels.txt"\nqueries = "queries.csv"\nagainst = "{other}"')
    by_keys, by_flags = searchproof.evaluate(), searchproof.evaluate(queries="queries.csv", against=other)
    assert (by_keys.verdict, by_keys.metrics) == (by_flags.verdict, by_flags.metrics)
    assert by_keys.metrics["runs"]["subject"]["RR"] == 1 and by_keys.metrics["top_changed"] == 7 / 8
    log = write("log.txt", LINES["r3"])
    assert searchproof.evaluate(queries=log, against=other).metrics["runs"] == {}
