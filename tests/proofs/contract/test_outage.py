"""An outage is neither recorded nor reported as drift. An error that is pinned on purpose is a record."""

import pytest

from tests.support.contracts import contract, counts, files, golden, suite
from tests.support.web import web_server

CASES = [{"q": f"query {n}"} for n in range(12)]
BLANKETS = {
    "401": (401, b"<html>Please sign in</html>"),
    "403": (403, {"message": "forbidden"}),
    "404": (404, {"message": "no route"}),
    "500": (500, {"error": "oops"}),
    "a redirect": (302, b""),
    "a page with a byte-order mark": "\ufeff\n<!DOCTYPE html>Sign in".encode(),
    "a page in UTF-16": "<html>Sign in".encode("utf-16"),
    "a page of plain text": b"Please sign in",
    "an error in a 200": {"error": "unauthorized", "results": []},
}


def good(seen):
    return {"results": [seen.query["q"]]}


def routes(*names):
    return {key: table for name in names for key, table in suite(None, CASES, name, http=f"/{name}?q={{q}}").items()}


@pytest.mark.parametrize("blanket", BLANKETS)
def test_a_blanket_refusal_is_not_recorded_checked_or_accepted(blanket):
    suites = routes("search")
    with web_server(good) as site, web_server(lambda seen: BLANKETS[blanket]) as down:
        assert (contract("record", suites=suites, base=down).verdict, files()) == ("inconclusive", {})
        contract("record", suites=suites, base=site).assert_passed()
        before = files()
        assert contract("record", suites=suites, base=down).verdict == "inconclusive"
        report = contract("check", suites=suites, base=down)
    assert (report.verdict, counts(report)) == ("inconclusive", (0, 0, 0, 12))
    contract("accept", suites=suites)
    assert files() == before


def test_one_pinned_error_among_good_answers_is_a_fair_record():
    suites = routes("search")
    with web_server(lambda seen: (500, {}) if seen.query["q"] == "query 3" else good(seen)) as site:
        contract("record", suites=suites, base=site).assert_passed()
        contract("check", suites=suites, base=site).assert_passed()
    assert [record["status"] for record in golden()].count(500) == 1


def test_a_suite_of_bad_requests_is_a_contract():
    suites = routes("search")
    with web_server(lambda seen: (400, {"error": seen.query["q"]})) as site:
        contract("record", suites=suites, base=site).assert_passed()
        contract("check", suites=suites, base=site).assert_passed()


@pytest.mark.parametrize(("status", "verdict"), [(401, "inconclusive"), (404, "fail")])
def test_one_route_behind_a_login_is_an_outage_and_one_that_is_gone_is_a_change(status, verdict):
    suites = routes("search", "suggest")
    with web_server(good) as site:
        contract("record", suites=suites, base=site)
    with web_server(lambda seen: (status, {}) if seen.path == "/suggest" else good(seen)) as site:
        assert contract("check", suites=suites, base=site).verdict == verdict


def test_an_ignore_that_leaves_nothing_of_any_answer_is_not_recorded():
    assert contract("record", suites=suite(lambda q: {"results": [q]}, CASES, ignore="$.*")).verdict == "inconclusive"
