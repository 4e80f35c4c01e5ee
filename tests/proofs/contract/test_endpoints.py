"""One set of golden files, checked over HTTP, through a gateway, against a port, and in the short form."""

import gzip
import itertools
import json
import shlex
import socket
import struct
import sys
import time
from pathlib import Path

import pytest

from searchproof import InputError
from tests.support.contracts import altered, contract, counts, files, golden, kinds, search, served, suite
from tests.support.files import write, write_jsonl
from tests.support.web import refusing_url, web_server

HTTP = {"http": "GET /search?q={q}&k={k}"}
MARK = "s3cret-mark-0451"


def port(body):
    write("port.py", f"import json, sys, time\nfor line in sys.stdin:\n    request = json.loads(line)\n    {body}\n")
    return f"{shlex.quote(sys.executable)} -S -u port.py"


def test_a_recording_made_in_process_holds_through_a_gateway(monkeypatch):
    def gateway(seen):
        if (seen.path, seen.headers.get("x-key")) != ("/api/v1/search", MARK):
            return 404, {}
        status, body = answer if isinstance(answer := served(seen), tuple) else (200, answer)
        return status, gzip.compress(json.dumps(body).encode()), {"Content-Encoding": "gzip"}

    monkeypatch.setenv("KEY", MARK)
    suites = suite(**HTTP) | suite(name="local")
    contract("record", suites=suites)
    with web_server(gateway) as url:
        named = {"edge": {"url": f"{url}/api/v1/search?q={{query}}", "hits": "$.x", "headers": {"X-Key": "${KEY}"}}}
        for flags in ({"base": f"{url}/api/v1/", "header": "X-Key: ${KEY}"}, {"base": "edge", "targets": named}):
            report = contract("check", suites=suites, strict=True, **flags)
            assert (report.verdict, counts(report)) == ("pass", (3, 0, 0, 0))
            assert (kinds(report), report.findings[0].ids) == (["skipped"], ["local"])
            assert "local" in report.headline  # which is all that `run` shows of a proof that passed
        assert contract("check", suites=suites, base=url).findings[0].data["now"] == "http-404"
        assert contract("check", suites=suites, target=url).verdict == "fail"
        with pytest.raises(InputError, match="nothing would be proved"):
            contract("check", suites=suites, base=url, only="local")


def test_a_recording_made_over_http_holds_in_process_and_keeps_its_statuses():
    suites = suite(**HTTP, http_select="$.data") | suite(name="local")
    with web_server(lambda seen: served(seen, lambda q, k: {"data": search(q, k)})) as url:
        contract("record", suites=suites, base=url)
    assert [record["status"] for record in golden()] == [200, 200, 400]
    assert counts(contract("check", suites=suites)) == (6, 0, 0, 0)


@pytest.mark.parametrize(
    ("reply", "ignore", "changed"),
    [
        ((422, {"detail": [{"msg": "ValueError: the query is empty"}]}), [], 0),
        ((400, {"error": "no such index"}), [], 1),
        ((400, {"error": "q is required"}), ["$.error"], 0),
        ((404, {"error": "oops"}), [], 1),
        ((200, {"error": "the query is empty"}), [], 1),
    ],
)
def test_a_raised_error_matches_a_refusal_in_the_same_words(reply, ignore, changed):
    suites = suite(cases=[{"q": "", "k": 1}], ignore=ignore, **HTTP)
    contract("record", suites=suites)
    with web_server(lambda seen: reply) as url:
        assert contract("check", suites=suites, base=url).metrics["changed"] == changed


def test_a_500_among_good_answers_is_a_change_even_where_the_wording_of_errors_is_ignored():
    suites = suite(ignore=["$.error"], **HTTP)
    contract("record", suites=suites)
    with web_server(lambda seen: served(seen) if seen.query["q"] else (500, {"error": "oops"})) as url:
        assert counts(contract("check", suites=suites, base=url)) == (2, 0, 1, 0)


def test_arguments_travel_as_data_and_absent_ones_are_left_out():
    cases = [{"q": "a/b?c&d=#{k} ${HOME}", "k": 2}, {"q": "x"}]
    suites = (
        suite(None, cases, "get", http="/s/{q}?k={k}&v=1")
        | suite(None, cases, "post", http="POST /s", body={"query": {"match": "{q}"}, "size": "{k}"})
        | suite(None, cases, "bare", http="POST /s?k={k}")
    )
    with web_server(lambda seen: [seen.path, seen.query, (seen.body and seen.json) or None]) as url:
        contract("record", suites=suites, base=url)
    assert [record["result"] for name in suites for record in golden(name)] == [
        ["/s/a%2Fb%3Fc%26d%3D%23%7Bk%7D%20%24%7BHOME%7D", {"k": "2", "v": "1"}, None],
        ["/s/x", {"v": "1"}, None],
        ["/s", {}, {"query": {"match": cases[0]["q"]}, "size": 2}],
        ["/s", {}, {"query": {"match": "x"}}],
        ["/s", {"k": "2"}, {"q": cases[0]["q"]}],
        ["/s", {}, {"q": "x"}],
    ]


def reset(seen):
    seen.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def drip(seen):
    seen.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
    for _ in range(30):
        seen.connection.sendall(b" ")
        time.sleep(0.05)


OUTAGES = {
    **{status: lambda seen, status=status: (status, b"<h1>Later</h1>") for status in (429, 502, 503, 504)},
    "hangs": lambda seen: time.sleep(1),
    "drips": drip,
    "resets": reset,
    "loops": lambda seen: (302, b"", {"Location": "/search"}),
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_is_inconclusive_and_never_golden(outage):
    contract("record", suites=suite(**HTTP))
    before = files()
    with web_server(OUTAGES[outage]) as url:
        flags = {"suites": suite(**HTTP), "base": "up", "targets": {"up": {"url": url, "retries": 0}}, "timeout_s": 0.2}
        checked, recorded = contract("check", **flags), contract("record", **flags)
    assert (checked.verdict, counts(checked)) == ("inconclusive", (0, 0, 0, 3))
    assert (recorded.verdict, files()) == ("inconclusive", before)


def test_a_refused_connection_is_inconclusive():
    contract("record", suites=suite(**HTTP))
    with refusing_url() as url:
        assert contract("check", suites=suite(**HTTP), base=url).verdict == "inconclusive"


def test_a_brief_outage_is_retried():
    contract("record", suites=suite(**HTTP))
    turn = itertools.count()
    with web_server(lambda seen: served(seen) if next(turn) > 1 else (503, {})) as url:
        contract("check", suites=suite(**HTTP), base=url).assert_passed()


def test_a_change_seen_before_the_deploy_died_still_fails():
    contract("record", suites=suite(**HTTP))
    with web_server(lambda seen: {"results": []} if seen.query["q"] == "shoes" else (503, {})) as url:
        report = contract("check", suites=suite(**HTTP), base=url)
    assert (report.verdict, counts(report)) == ("fail", (0, 0, 1, 2))


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"results": [', b'{"score": NaN}'])
def test_a_200_that_is_not_json_is_an_outage_and_is_never_golden(body):
    contract("record", suites=suite(**HTTP))
    before = files()
    with web_server(lambda seen: body) as url:
        assert contract("record", suites=suite(**HTTP), base=url).verdict == "inconclusive"
        report = contract("check", suites=suite(**HTTP), base=url)
    assert (report.verdict, kinds(report)) == ("inconclusive", ["error"])
    assert contract("accept", suites=suite(**HTTP)).metrics["accepted"] == 0
    assert files() == before


def test_plain_text_and_a_500_are_answers():
    suites = suite(None, [{"q": "a"}, {"q": "b"}], http="GET /{q}")
    with web_server(lambda seen: b"ok" if seen.path == "/a" else (500, b"<h1>Oops</h1>")) as url:
        contract("record", suites=suites, base=url)
    assert [(record["status"], record["text"]) for record in golden()] == [(200, "ok"), (500, "<h1>Oops</h1>")]
    with web_server(lambda seen: b"not ok" if seen.path == "/a" else (404, b"<h1>Oops</h1>")) as url:
        assert kinds(contract("check", suites=suites, base=url)) == ["status", "value"]


def test_a_secret_that_is_echoed_reaches_no_file(monkeypatch):
    def leaky(q, k):
        if not q:
            raise ValueError(f"bad token {MARK}")
        return MARK

    monkeypatch.setenv("TOKEN", MARK)
    write("local.toml", '[contract]\nheader = "Authorization: Bearer ${TOKEN}"')
    contract("record", suites=suite(leaky, name="local"), dir="local", config="local.toml").assert_passed()
    suites = suite(None, http="GET /search?q={q}&key=${TOKEN}")
    with web_server(lambda seen: (200 if seen.query["q"] else 401, [seen.query, seen.headers["authorization"]])) as url:
        contract("record", suites=suites, base=url.replace("//", f"//user:{MARK}@")).assert_passed()
        contract("check", suites=suites, base=f"{url}/?token={MARK}", header=f"Authorization: Bearer {MARK}")
    for command in ("review", "accept", "openapi", "lock"):
        contract(command, suites=suites)
    assert golden()[0]["result"][0]["key"] == "***"
    assert [path for path in Path().rglob("*") if path.is_file() and MARK.encode() in path.read_bytes()] == []


def test_a_port_is_held_to_the_same_files():
    def halve(n):
        if n is None:
            raise TypeError("not a number")
        return n / 2

    suites = suite(halve, [{"n": 1}, {"n": 2}, {"n": None}], "halve")
    contract("record", suites=suites)
    answers = "{1: {'result': 0.5}, 2: {'result': 1}, None: {'error': 'not a number'}}"
    command = port(f"assert request['suite'] == 'halve'; print(json.dumps({answers}[request['args']['n']]))")
    assert counts(contract("check", suites=suites, command=command)) == (3, 0, 0, 0)
    assert kinds(contract("check", suites=suites, command=command, strict=True)) == ["bytes"]


def test_a_suite_can_be_recorded_from_a_command_that_floods_stderr():
    command = port("sys.stderr.write('x' * 300_000); print(json.dumps({'result': request['args']['k']}))")
    contract("record", suites=suite(f"command:{command}"))
    assert [record["result"] for record in golden()] == [4, 2, 4]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("sys.exit(1)", "inconclusive"),
        ("time.sleep(60)", "inconclusive"),
        ("print('starting')", "inconclusive"),
        ("print('{}')", "fail"),
    ],
)
def test_a_port_on_a_bad_day_never_passes(body, verdict):
    suites = suite(cases=[{"q": "a"}])
    contract("record", suites=suites)
    timeout_s = 0.3 if "sleep" in body else 60
    assert contract("check", suites=suites, command=port(body), timeout_s=timeout_s).verdict == verdict


def test_a_flag_for_one_place_overrides_the_config_and_two_are_refused():
    contract("record", suites=suite(**HTTP))
    write("searchproof.toml", "[contract]\ncommand = 'absent'\n")
    with web_server(served) as url:
        contract("check", suites=suite(**HTTP), base=url).assert_passed()
        with pytest.raises(InputError, match="one endpoint"):
            contract("check", suites=suite(**HTTP), base=url, command="absent")
    with pytest.raises(InputError, match="empty"):
        contract("check", suites=suite(**HTTP), base="")


def short(target, **table):
    return {"top": {"target": target, "queries": write("queries.txt", "shoes\nhats\nshoes\n"), "k": 4, **table}}


def test_the_short_form_pins_ids_and_scores_and_holds_any_other_target_to_them():
    contract("record", suites=short(search))
    assert golden("top")[0]["result"]["results"][0] == {"id": "a1", "score": 9.5}

    def other_ties(q, k):
        return sorted(((hit["id"], hit["score"]) for hit in search(q, 9)["results"][::-1]), key=lambda hit: -hit[1])[:k]

    assert counts(contract("check", suites=short(search), target=other_ties)) == (0, 2, 0, 0)
    assert counts(contract("check", suites=short(search), target=lambda q, k: other_ties(q, k)[::-1])) == (0, 0, 2, 0)
    with web_server(served) as url:
        assert counts(contract("check", suites=short(search), base=url)) == (2, 0, 0, 0)
    with web_server(lambda seen: search("x") | {"partial": True}) as url:
        assert counts(contract("check", suites=short(search), base=url)) == (0, 0, 0, 2)
    renamed = altered(lambda answer: answer.update(hits=answer.pop("results")))
    assert "it has: tier, hits" in contract("check", suites=short(renamed)).findings[0].examples[0]


def test_a_target_that_refuses_every_query_is_not_pinned():
    with web_server(lambda seen: (401, {})) as url:
        assert contract("record", suites=short(url)).verdict == "inconclusive"


def test_a_bare_base_is_another_deploy_of_the_suites_own_target():
    def deploy(prefix):
        return web_server(lambda seen: {"docs": [seen.query["text"]]} if seen.path == f"{prefix}/find" else (404, {}))

    with deploy("") as staging, deploy("/api") as production:
        flags = {"suites": short("staging"), "targets": {"staging": {"url": staging + "/find?text={query}"}}}
        flags["targets"]["staging"]["hits"] = "$.docs"
        contract("record", **flags)
        report = contract("check", base=f"{production}/api", **flags)
        assert (report.target, counts(report)) == (f"{production}/api", (2, 0, 0, 0))
        assert contract("check", base=production, **flags).findings[0].data["now"] == "http-404"


def test_the_short_form_pins_the_embedded_engine():
    rows = [{"id": "007", "text": "red shoes"}, {"id": "b", "text": "green hats"}]
    contract("record", suites=short("embedded"), corpus=write_jsonl("corpus.jsonl", rows))
    contract("check", suites=short(None), corpus="corpus.jsonl").assert_passed()
    report = contract("check", suites=short("embedded"), corpus=write_jsonl("corpus.jsonl", rows[1:]))
    assert (report.findings[0].data["change"], report.comparisons[0].rankings[0].hits[0].id) == ("emptied", "007")
