"""Asks a web provider's adapter, pointed at a planted server on loopback."""

from pathlib import Path

from searchproof.core.search import Query
from searchproof.runner.search import search_all
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec
from tests.support.web import web_server


def answers_of(table, queries=("a query",), k=10, defined=None):
    """The answers of the target that has this table, among the other targets `defined`."""
    spec = TargetSpec("", "", {}, Path(), None, {"asked": table, **(defined or {})}).sibling("asked")
    with open_target(spec) as target:
        return [answer for _, answer in search_all(target, queries, lambda text: Query(text, k))]


def served(kind, *replies, queries=("a query",), k=10, **table):
    """The answers, and the requests seen, when the server gives these replies in turn and then repeats the last."""
    requests = []

    def reply(seen):
        requests.append(seen)
        return replies[min(len(requests), len(replies)) - 1]

    with web_server(reply) as url:
        return answers_of({"url": f"{kind}+{url}", "concurrency": 1, **table}, queries, k), requests
