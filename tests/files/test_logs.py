"""Logs of requests and of searches, in the layouts that servers and tools document. Each was written for this test."""

import json
import tracemalloc
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.files.context import reading_files
from searchproof.files.queries import QueryColumns, merge_repeats, read_queries, read_traffic
from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl

ADDRESS = "192.0.2.7"
SEARCHES = [("/search", "q=red+hat"), ("/search", "page=1&q=caf%C3%A9%20%26%20tea"), ("/search", "q=red%20hat")]
OTHERS = [("/", ""), ("/_next/image", "url=a.png&q=75"), ("/search/suggest", "q=re"), ("/p/7", "q=red+hat")]
COUNTED = {"red hat": 2, "café & tea": 1}
_REFERRER = "https://shop.example/search?q=earlier"
_W3C = "#Version: 1.0\n#Fields: date time {} cs-uri-stem cs(Referer) cs-uri-query c-ip\n"


def common(page, query):
    return f'{ADDRESS} - - [03/Feb/2026:09:15:00 +0000] "GET {page}?{query} HTTP/1.1" 200 5 "{_REFERRER}" "Browser/1"'


SERVERS = {
    "access.log": ("", common),
    "access.csv": ("", common),
    "alb.log": ("", lambda page, query: f'h2 09:15:00Z {ADDRESS}:9 "GET https://a:443{page}?{query} HTTP/2.0"'),
    "rails.log": ("Booting\n", lambda page, query: f'Started GET "{page}?{query}" for {ADDRESS} at 09:15:00'),
    "urls.txt": ("", lambda page, query: f"https://shop.example{page}?{query}"),
    "iis.log": (
        _W3C.format("s-ip"),
        lambda page, query: f"2026-02-03 09:15:00 10.0.0.1 {page} {_REFERRER} {query or '-'} {ADDRESS}",
    ),
    "cloudfront.log": (
        _W3C.format("x-edge-location"),
        lambda page, query: "\t".join(["2026-02-03", "09:15:00", "FRA", page, "-", query.replace("%", "%25"), ADDRESS]),
    ),
    "solr.log": (
        "2026-02-03 09:14:00.1 INFO  (main) o.e.j.s.Server Started\n"
        "2026-02-03 09:14:01.1 INFO  (qtp1) webapp=/solr path=/search params={q=red+hat&isShard=true} hits=1\n"
        "2026-02-03 09:14:01.5 INFO  (qtp1) webapp=/solr path=/search params={q={!edismax v=$uq}} hits=1\n"
        "2026-02-03 09:14:02.1 INFO  (qtp1) webapp=/solr path=/search params={q=*:*} hits=9\n",
        lambda page, query: f"2026-02-03 09:15:00.1 INFO  (qtp1) webapp=/solr path={page} params={{{query}}} hits=3",
    ),
    "caddy.jsonl": (
        "",
        lambda page, query: json.dumps({"referer": _REFERRER, "request": {"ip": ADDRESS, "uri": f"{page}?{query}"}}),
    ),
    "nginx.jsonl": ("", lambda page, query: json.dumps({"ip": ADDRESS, "uri": page, "query": query})),
    "table.csv": ("time,ip,url\n", lambda page, query: f"09:15:00,{ADDRESS},{page}?{query}"),
}  # fmt: skip


def counted(path, **named):
    log = read_traffic(path, QueryColumns(**named))
    counts = {query.text: query.count for query in log}
    assert counts == {one.text: one.count for one in merge_repeats(read_queries(path, named=QueryColumns(**named)))}
    return counts


def served(name, requests):
    heading, line = SERVERS[name]
    return write(name, heading + "".join(line(*request) + "\n" for request in requests))


@pytest.mark.parametrize("name", SERVERS)
def test_a_request_log_gives_its_searches_with_their_counts(name):
    assert counted(served(name, OTHERS + SEARCHES)) == COUNTED


@pytest.mark.parametrize("name", SERVERS)
def test_the_parameter_of_a_request_log_can_be_named_and_no_refusal_shows_an_address(name):
    path = served(name, [("/find", "wanted=cap&size=2"), ("/find", "wanted=cap")])
    assert counted(path, text="wanted") == {"cap": 2}
    with pytest.raises(InputError, match="--query-field") as refusal:
        read_queries(path)
    assert ADDRESS not in str(refusal.value)


def test_a_line_says_which_page_was_read_and_another_can_be_named():
    path, heard = served("access.log", OTHERS + SEARCHES), []
    with reading_files(None, heard.append):
        read_queries(path)
    assert "/search?q" in heard[0] and "3 other requests" in heard[0]
    assert counted(path, text="/search/suggest?q") == {"re": 1}


def test_what_a_server_escaped_is_read_as_it_was_typed():
    requests = [("/", r"s=\"caf\xC3\xA9\""), ("/", "s=red hat"), ("/avatar", "s=64")]
    assert counted(served("access.log", requests)) == {'"café"': 1, "red hat": 1}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (ADDRESS + "\thats {n}", "log"),
        ("2001:db8::{n} hats", "log"),
        ("2026-02-03 09:15:0{n} user searched for hats", "log"),
        (ADDRESS + ",search,hats {n}", "log"),
        ("hats\t1{n}", "no header"),
        ("hats,1{n}", "no header"),
        ("     1{n} hats", "count"),
        ("{n}. hats", "number"),
        ("- hats {n}", "YAML"),
        ("{{'query': 'hats {n}'}}", "records"),
    ],
)
def test_lines_that_are_not_queries_are_refused(line, said):
    Path("queries.txt").write_text("".join(line.format(n=n) + "\n" for n in range(5)))
    with pytest.raises(InputError, match=said) as refusal:
        read_queries(Path("queries.txt"))
    assert ADDRESS not in str(refusal.value)


def test_queries_that_only_resemble_those_are_read():
    texts = ["2 person tent", "ping 10.0.0.1", "john 3:16", "hats, red", "size=2", "- minus", "GET /users"]
    assert list(counted(write("queries.txt", "\n".join(texts)))) == texts
    assert len(counted(write("queries.csv", "query\nping 10.0.0.1\nping 10.0.0.2\n"))) == 2


_ASKED = [{"query_id": n, "user_query": text} for n, text in enumerate(["red hat", "café & tea", "red hat"])]
_EVENTS = [_ASKED[1] | {"action_name": action} for action in ("impression", "impression", "click")]


@pytest.mark.parametrize(
    "rows",
    [
        _ASKED + _EVENTS,
        [{"action_name": "page_exit"}, *_EVENTS, _ASKED[0] | {"action_name": "on_search"}, *_ASKED],
        _EVENTS + [row | {"action_name": "search"} for row in _ASKED],
        [{"event_name": "select_item", "search_term": "cap"}]
        + [{"event_name": "view_search_results", "search_term": row["user_query"]} for row in _ASKED],
    ],
)
def test_only_searches_are_counted(rows):
    assert counted(write_jsonl("events.jsonl", rows)) == COUNTED


def test_events_with_no_searches_are_refused():
    with pytest.raises(InputError, match="only events"):
        read_queries(write_jsonl("events.jsonl", _EVENTS))


@pytest.mark.parametrize("last", ["Total,1000", "TOTAL:,1200", "Summe,1000", ",1000", "All searches,1000"])
def test_a_total_is_left_out(last):
    path = write("log.csv", f"query,count\nboots,500\nlamp,300\nkettle,200\n{last}\n")
    assert counted(path) == {"boots": 500, "lamp": 300, "kettle": 200}


def test_a_common_query_is_no_total():
    assert len(counted(write("log.csv", "query,count\ntotal recall,8\nlamp,4\nkettle,2\nsum,2\n"))) == 4


@pytest.mark.parametrize(
    "content",
    [
        "Top queries,Last 7 days Clicks,Last 7 days Impressions,Previous 7 days Impressions\nhat,1,30,9\ncap,0,4,80\n",
        "query,is_anonymized_query,impressions\n,true,70\nhat,false,20\ncap,false,4\nhat,false,10\n",
    ],
)
def test_search_consoles_other_exports_keep_their_counts(content):
    assert counted(write("console.csv", content)) == {"hat": 30, "cap": 4}


def test_weighting_with_no_counts_is_refused():
    write("engine.py", "def search(query, k): return ['a']\n")
    write("log.csv", "query,asked\nhat,9\ncap,1\n")
    command = ["eval", "--target=python:engine:search", "--against=python:engine:search", "--queries=log.csv"]
    assert searchproof(*command, "--weighted").code == 2
    assert searchproof(*command, "--weighted", "--count-field", "asked").code == 0


@pytest.mark.parametrize("line", ["hat {}", common("/search", "q=hat+{}"), '{{"query": "hat {0}", "at": {1}}}'])
def test_a_long_log_keeps_nothing_for_each_line(line):
    def peak(lines):
        path = write("long.log", "".join(line.format(n % 5, n) + "\n" for n in range(lines)))
        tracemalloc.start()
        try:
            assert [query.count for query in read_traffic(path)] == [lines / 5] * 5
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(8000) - peak(2500) < 5500 * 50  # bytes; a row takes several hundred


@pytest.mark.parametrize("server", ["solr", "nginx"])
def test_searches_in_a_requests_body_are_counted_as_skipped(server):
    in_the_url = [SERVERS["solr.log" if server == "solr" else "access.log"][1]("/select", "q=hat")] * 2
    in_the_body = {
        "solr": 'INFO 09:15:00 path=/select params={json={"query":"cap","filter":["a:b"]}} hits=3',
        "nginx": f'{ADDRESS} - - [03/Feb/2026:09:15:00 +0000] "POST /select HTTP/1.1" 200 5',
    }
    lines, notes = [*in_the_url, *[in_the_body[server]] * 3, common("/js/jquery.js", "v=3")], []
    with reading_files(None, notes.append):
        assert counted(write("requests.log", "\n".join(lines))) == {"hat": 2}
    assert "skips 3 requests for /select with" in notes[0]


@pytest.mark.parametrize(
    ("search", "other"),
    [
        (("/", "s=hat"), ("/research/paper", "q=cap")),
        (("/productSearch", "q=hat"), ("/p/viewfinder", "q=cap")),
        (("/catalogsearch/result/", "q=hat"), ("/p/7", "q=cap")),
        (("/search", "q=hat"), ("/search/login", "next=/search?q=cap")),
    ],
)
def test_a_request_that_only_resembles_a_search_is_not_taken_for_one(search, other):
    lines = [common(*search), common(*search), common(*other)]
    assert counted(write("access.log", "\n".join(lines))) == {"hat": 2}


def test_queries_that_lie_elsewhere_than_the_first_ones_are_said_to_be_left_out():
    records, notes = [{"e": {"query": "hat"}}] * 2 + [{"query": "cap"}, {"click": {"query": "cap"}}], []
    with reading_files(None, notes.append):
        assert counted(write_jsonl("events.jsonl", records)) == {"hat": 2}
    assert "2 queries in the top level, click" in notes[-1]
