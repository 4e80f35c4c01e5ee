"""examples/web-bakeoff, with every provider played by one server on loopback."""

import csv
import json
import shutil
import tomllib
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import searchproof
from tests.support.bakeoff import hit
from tests.support.web import web_server

EXAMPLE = Path(__file__).parents[3] / "examples" / "web-bakeoff"
EXPECTED = {
    row["query"]: row["expected"] for row in csv.DictReader((EXAMPLE / "queries.csv").read_text("utf-8").splitlines())
}


def results(query, sources):
    """Only Brave knows the right page."""
    return [
        hit(f"https://{EXPECTED[query] if source == 'brave_llm' else 'other.example'}/{source}") for source in sources
    ]


def on_loopback(config, url):
    """The example's settings, with each target that would leave this machine pointed at `url`."""
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    targets = tomllib.loads(Path(config).read_text("utf-8"))["targets"]
    for table in targets.values():
        if table.get("kind") == "hermes":
            table["function"] = lambda query, limit: json.dumps(
                {"success": True, "data": {"web": results(query, "abc")}}
            )
        elif table.get("kind") != "fused":
            table["url"] = f"{url}/{table.get('kind', 'gateway')}"
    return {"config": config, "targets": targets}


def assert_brave_is_worth_it(config):
    searchproof.bakeoff_blind(config=config)
    searchproof.bakeoff_judge(config=config, judge="expected")
    metrics = searchproof.bakeoff_reveal(config=config).metrics
    assert (metrics["queries"], metrics["winner"], metrics["recommended"]) == (28, None, "plus-brave")
    costs = {name: figures["cost_per_query"] for name, figures in metrics["contenders"].items()}
    assert costs == {"searxng": 0, "plus-brave": 0.005, "plus-brave-tavily": 0.013, "hermes-tavily": 0.008}


def test_the_providers_are_fused_here():
    def providers(seen):
        assert seen.method == "POST"
        kind = seen.path.split("/")[1]
        asked = dict(parse_qsl(seen.body.decode())) if kind == "searxng" else seen.json
        found = results(asked.get("q") or asked["query"], [kind, *["more"] * (kind == "searxng"), "most"])
        return {"grounding": {"generic": found}} if kind == "brave_llm" else {"results": found}

    with web_server(providers) as url:
        searchproof.bakeoff_collect(**on_loopback("searchproof.toml", url)).assert_passed()
    assert_brave_is_worth_it("searchproof.toml")


def test_one_gateway_is_collected_from_the_fullest_down():
    sources = ["searxng", "brave_llm", "tavily"]

    def gateway(seen):
        return {"results": results(seen.json["q"], [*sources, "more", "most"]), "sources_ok": sources, "cached": False}

    with web_server(gateway) as url:
        settings = on_loopback("gateway.toml", url)
        with pytest.raises(searchproof.InputError, match="require_sources"):
            searchproof.bakeoff_collect("searxng", **settings)
        for names in (["plus-brave-tavily"], ["plus-brave"], ["searxng", "hermes-tavily"]):
            searchproof.bakeoff_collect(names, **settings).assert_passed()
            sources.pop()
    assert_brave_is_worth_it("gateway.toml")
