"""What the conformance tests share."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from searchproof.core.search import Answer
from searchproof.runner.closed_loop import send_all
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec
from tests.support.web import web_server


def on(*sites):
    """Run a test on each of these: a kind for its real server, or `fake-KIND`."""
    slow = [pytest.mark.engines, pytest.mark.timeout(900)]  # the first test installs and starts the server
    cases = [pytest.param(site, marks=[] if site.startswith("fake-") else slow) for site in sites]
    return pytest.mark.parametrize("site", cases, indirect=True)


TEXT = ("fake-elasticsearch", "fake-meilisearch", "fake-typesense", "meilisearch", "postgres", "solr", "opensearch")
TEXT += ("solr-cloud",)
VECTORS = ("fake-elasticsearch", "fake-opensearch", "fake-meilisearch", "fake-qdrant")
VECTORS += ("pgvector", "redis", "chroma", "qdrant")
VECTORS += ("milvus", "lancedb")


def opened(url, optional=(), writes=False, **keys):
    """The target that `[targets.it]` with this url and these keys would be."""
    config = TargetSpec("", "", {}, Path(), None, {"it": {"url": url, **keys}}, optional, writes=writes)
    return open_target(config.sibling("it"))


@contextmanager
def stand_in(kind, replies, **keys):
    """An engine that answers the paths with these endings, and refuses all others."""
    requests = []

    def respond(seen):
        requests.append(seen)
        return next((reply for ending, reply in replies.items() if seen.path.endswith(ending)), (403, {}))

    with web_server(respond) as url, opened(f"{kind}+{url}/books", **keys) as target:
        yield target, requests


def nearest(target, query):
    [(_, outcome)] = send_all(target.vector_search(), [query], lambda case: case, target.options)
    return outcome.value or Answer(failure=outcome.failure)


def ids(answer):
    assert answer.whole, answer
    return [hit.id for hit in answer.hits]


def read_jsonl(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]
