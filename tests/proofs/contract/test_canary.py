"""The canary tells outage from drift, and speaks only when the state changes."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from searchproof import InputError
from searchproof.core.report import Interrupted
from searchproof.proofs.contract.commands import canary
from tests.support.contracts import contract, kinds, served, suite
from tests.support.web import web_server

REPLIES = {"ok": served, "drift": lambda seen: {"results": []}, "outage": lambda seen: (503, {})}
HOOK_PATH = "/services/T0/s3cret-mark-0451"


@pytest.fixture
def world():
    """A deploy in the state `world.state`, and a webhook that answers with `world.hook_status`."""
    world = SimpleNamespace(state="ok", hook_status=200, heard=[])

    def hook(seen):
        world.heard.append((seen.json["previous"], seen.json["state"]))
        return world.hook_status, {"path": seen.path}

    suites = suite(http="GET /search?q={q}&k={k}")
    contract("record", suites=suites)
    with web_server(lambda seen: REPLIES[world.state](seen)) as url, web_server(hook) as hook_url:
        flags = {"suites": suites, "base": "live", "targets": {"live": {"url": url, "retries": 0}}}
        world.canary = lambda **more: contract("canary", webhook=hook_url + HOOK_PATH, **flags, **more)
        yield world


def history(path=".searchproof/contract.canary/history.jsonl"):
    return [json.loads(line)["state"] for line in Path(path).read_text().splitlines()]


def test_runs_from_cron_call_the_webhook_once_for_each_change(world):
    states, verdicts = ["ok", "ok", "outage", "outage", "drift", "drift", "ok"], []
    for world.state in states:
        verdicts.append(world.canary().verdict)
    assert verdicts == ["pass", "pass", "inconclusive", "inconclusive", "fail", "fail", "pass"]
    assert world.heard == [("ok", "outage"), ("outage", "drift"), ("drift", "ok")]
    assert history() == states


def test_a_webhook_that_failed_is_called_again_and_its_url_stays_secret(world):
    world.state, world.hook_status = "drift", 404
    report = world.canary()
    assert (report.verdict, kinds(report)[-1]) == ("fail", "webhook")
    assert not any(b"s3cret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    world.hook_status = 200
    world.canary()
    world.canary()
    assert world.heard == [("ok", "drift")] * 2


def test_a_schedule_goes_on_through_trouble_until_it_is_stopped(world, monkeypatch):
    clock, coming = [0.0], ["outage", "drift"]

    def sleep(seconds):
        if not coming:
            raise KeyboardInterrupt
        clock.append(clock[-1] + seconds)
        world.state = coming.pop(0)

    monkeypatch.setattr(canary, "time", SimpleNamespace(monotonic=lambda: clock[-1], sleep=sleep))
    with pytest.raises(Interrupted) as stopped:
        world.canary(every="6h", history="rounds.jsonl")
    assert (clock, history("rounds.jsonl")) == ([0, 21600, 43200], ["ok", "outage", "drift"])
    assert stopped.value.report.metrics["state"] == "drift"


@pytest.mark.parametrize(
    ("flags", "said"),
    [({}, "--base"), ({"every": "6"}, "not a period"), ({"base": "live", "webhook": "slack"}, "not an HTTP URL")],
)
def test_a_slip_is_refused_before_the_first_round(flags, said):
    with pytest.raises(InputError, match=said):
        contract("canary", suites=suite(), **flags)
