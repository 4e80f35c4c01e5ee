import sqlite3
import threading

import pytest

from searchproof import InputError
from searchproof.core.search import Cost
from tests.support.providers import answers_of
from tests.support.web import refusing_url, web_server


def fused(*parts, queries=("q",), k=10, **table):
    defined = {f"part{n}": part for n, part in enumerate(parts, 1)}
    return answers_of({"kind": "fused", "targets": list(defined), **table}, queries, k, defined)


def giving(*ids, **table):
    return {"function": lambda query, k: list(ids), **table}


def test_pages_are_ranked_by_reciprocal_rank_and_counted_once():
    first = giving("https://a.org/", "https://b.org/x", "https://www.b.org/x/", "https://c.org/")
    second = giving("https://d.org/", "http://b.org/x?utm_source=z", "https://e.org/")
    [answer] = fused(first, second, k=4)
    assert [hit.id for hit in answer.hits] == ["https://b.org/x", "https://a.org/", "https://d.org/", "https://c.org/"]
    assert [hit.score for hit in answer.hits] == pytest.approx([2 / 62, 1 / 61, 1 / 61, 1 / 63])


def test_costs_add_up_unless_it_has_a_price_of_its_own():
    with web_server(lambda seen: {"results": []}) as url:
        parts = (
            giving("a", cost_per_query=0.25),
            {"kind": "tavily", "url": url, "api_key": "none", "cost_per_query": 0.5},
        )
        assert fused(*parts)[0].cost == Cost(calls=2, credits=1, money=0.75)
        assert fused(*parts, cost_per_query=0.1)[0].cost.money == 0.1


def test_a_dead_part_makes_the_answer_partial_and_the_paid_part_is_asked_once():
    asked = []
    paid = {"function": lambda query, k: asked.append(query) or ["a"], "cost_per_query": 1}
    with refusing_url() as url:
        [answer] = fused(paid, {"url": url}, retries=1)
    assert (asked, answer.cost.money, answer.meta["sources_ok"]) == (["q"], 1, ["part1"])
    assert answer.partial.startswith("part2: could not connect") and [hit.id for hit in answer.hits] == ["a"]


def test_a_part_that_recovers_gives_a_whole_answer():
    replies = [{"results": ["b"]}, (503, b"")]
    with web_server(lambda seen: replies.pop()) as url:
        [answer] = fused(giving("a"), {"url": url})
    assert answer.whole and [hit.id for hit in answer.hits] == ["a", "b"]


def test_a_part_that_hangs_is_held_to_its_own_time_limit():
    released = threading.Event()
    with web_server(lambda seen: released.wait(20) and None) as url:
        [answer] = fused(giving("a"), {"url": url, "timeout_s": 0.1})
        released.set()
    assert "part2: no answer in 0.1 s" in answer.partial


def test_with_no_part_answering_it_fails():
    assert fused({"function": lambda query, k: 1 / 0})[0].failure.kind == "raised"


def test_a_parts_spent_quota_stops_the_run():
    with web_server(lambda seen: (432, {})) as url:
        answers = fused(giving("a"), {"kind": "tavily", "url": url, "api_key": "none"}, queries="ab")
    assert [answer.failure.kind for answer in answers] == ["http-432", "not-sent"]


def test_a_parts_cache_and_sources_are_not_hidden():
    gateway = {"function": lambda query, k: {"results": ["a"], "cached": True, "sources_ok": ["x"]}}
    assert fused(gateway)[0].meta["cached"] is True
    with pytest.raises(InputError, match=r"part1 answered with sources_ok = \[x\]"):
        fused(gateway | {"require_sources": ["y"]})


def test_a_plain_part_stays_on_the_callers_thread():
    connection = sqlite3.connect(":memory:")
    assert fused({"function": lambda query, k: connection.execute("select 'a'").fetchone()})[0].whole
    connection.close()


@pytest.mark.parametrize(("targets", "said"), [([], "names nothing to merge"), (["inner"], "among its own parts")])
def test_an_empty_or_circular_list_is_refused(targets, said):
    with pytest.raises(InputError, match=said):
        answers_of({"kind": "fused", "targets": targets}, defined={"inner": {"kind": "fused", "targets": ["asked"]}})
