"""What a release offered, every later one offers."""

import json
from pathlib import Path

import pytest

import searchproof
from searchproof.api.commands import COMMANDS
from searchproof.api.execute import prepare
from searchproof.config.declare import spellings
from searchproof.targets.kinds import KINDS

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("interface/*.json"))


def interface():
    """At each release, write this as JSON to interface/VERSION.json."""
    settings = [f"{name}: {each}" for name, command in COMMANDS.items() for each in spellings(command.settings)]
    return {"python": sorted(searchproof.__all__), "kinds": sorted(KINDS), "settings": sorted(settings)}


@pytest.mark.parametrize("part", ["python", "kinds", "settings"])
def test_no_released_name_has_gone(part):
    released = {name for release in RELEASES for name in json.loads(release.read_text())[part]}
    assert released and released <= set(interface()[part])


def test_the_first_releases_config_means_the_same():
    read = {command: prepare(command, {"config": HERE / "config/searchproof.toml"}) for command in COMMANDS}
    casual = read["recall.casual"]
    assert (casual.target, casual.seed, casual.k, casual.min_pass_at_3) == ("shop", 3, 20, 0.99)
    assert (casual.corpus, casual.id_field) == (HERE / "config/products.csv", "sku")
    assert dict(read["recall.chaos"].min_by_behavior) == {"*": 0.9, "sms": 0.8}
    assert read["contract.check"].suites["find"].ranking.tolerance == 0.001
    assert [name for name, _ in read["bakeoff.collect"].contenders] == ["shop", "embedded"]
    assert (read["knee"].qps, dict(read["knee"].filter)) == ((100, 200), {"half": 0})
    assert dict(read["eval"].min) == {"nDCG@10": 0.35}
