"""The SearXNG adapter against searx, and the `openai:` judge against llama.cpp."""

import pytest

import searchproof
from tests.support.bakeoff import blinded, collect, data_of, finding, hit, kinds, number, stored
from tests.support.bakeoff_servers import llama_server, searx
from tests.support.web import web_server

pytestmark = [pytest.mark.engines, pytest.mark.timeout(1200)]


def test_a_real_searx_is_collected_by_get_and_by_post_and_its_dead_engines_show():
    down = set()

    def engine(seen):
        if seen.path in down:
            return 500, b"broken"
        return {"results": [hit(f"https://site{number(seen.query['q'])}.org{seen.path}", "Café & co", "Words here")]}

    with web_server(engine) as web, searx({name: f"{web}/{name}?q={{query}}" for name in ("one", "two")}) as url:
        table = {"kind": "searxng", "url": url}
        whole = collect({"get": table, "post": table | {"method": "POST"}}, queries=3)
        for name in ("get", "post"):
            hits = stored(f"raw/{name}.json")["results"][1]["hits"]
            assert sorted(found["id"] for found in hits) == ["https://site2.org/one", "https://site2.org/two"]
            assert (hits[0]["fields"]["title"], hits[0]["fields"]["snippet"]) == ("Café & co", "Words here")
        assert whole.verdict == "pass"

        down.add("/two")
        half = collect({"half": table}, queries=3)
        assert half.verdict == "inconclusive"
        assert all(
            len(result["hits"]) == 1 and "two" in result["partial"] for result in stored("raw/half.json")["results"]
        )

        down.add("/one")
        dead = collect({"dead": table}, queries=3)
        assert dead.verdict == "inconclusive" and not dead.metrics["contenders"]["dead"]["collected"]
        assert "engines-down" in data_of(dead, "error")["by_kind"]


def test_a_real_llama_cpp_server_grades_every_list_once():
    """This tests the protocol. A model this small is no judge of relevance."""
    blinded({"good": finding(length=1), "poor": finding([], length=1)}, queries=2)
    with llama_server() as url:
        first, again = (searchproof.bakeoff_judge(judge="openai:smol", base_url=url, judge_timeout_s=600) for _ in "12")

    assert (first.verdict, first.metrics["scored"]) == ("pass", 4), str(first)
    usage = first.summary()["metrics"]["judges"]["openai:smol"]["usage"]
    assert usage["calls"] == 4 and usage["input_tokens"] > 400 and usage["output_tokens"] >= 4
    assert again.summary()["metrics"]["judges"]["openai:smol"]["usage"]["calls"] == 0
    assert "model-labelled" in kinds(searchproof.bakeoff_reveal())
