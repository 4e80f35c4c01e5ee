"""A planted vector server, and a simulated one, for the knee."""

import heapq
import threading
from contextlib import contextmanager

import numpy as np

from searchproof.core.search import Answer, Failure
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.bottleneck import StageLimits
from searchproof.proofs.knee.ramp.certainty import is_clear
from searchproof.proofs.knee.ramp.holding import hold
from searchproof.proofs.knee.ramp.stage import assess
from searchproof.runner.open_loop.job import Schedule
from searchproof.runner.open_loop.samples import Replies, Samples
from tests.support.web import web_server

ITEMS, DIM = 300, 16
# Low rates and a wide limit, so that a busy machine changes no verdict.
SMALL = {"items": ITEMS, "dim": DIM, "sample": 40, "qps": [30], "stage_seconds": 1, "max_p99_ms": 5000}


def corpus(items=ITEMS, dim=DIM, seed=0):
    return Synthetic(seed, items, dim).read(0, items)


def ranked(vectors, query, distance="cosine"):
    """Every row, nearest first, worked out the plain way."""
    vectors, query = np.asarray(vectors, dtype=np.float64), np.asarray(query, dtype=np.float64)
    if distance == "l2":
        return np.argsort(((vectors - query) ** 2).sum(axis=1), kind="stable").tolist()
    lengths = np.linalg.norm(vectors, axis=1) if distance == "cosine" else 1
    return np.argsort(-(vectors * query).sum(axis=1) / lengths, kind="stable").tolist()


def results(ids):
    return {"results": [{"id": item, "distance": 0.0} for item in ids]}


class Planted:
    """The bare routes of `serve`, with exact search. `search(server, seen, ids)` may answer in its place."""

    def __init__(self, search=None, items=None, distance="cosine"):
        self.items = dict(items or {})
        self.search, self.distance = search, distance
        self.searches, self.writes = 0, 0
        self.released = threading.Event()  # set when the test ends, for requests that hang
        self.lock = threading.Lock()

    def __call__(self, seen):
        if seen.path == "/health":
            return {"count": len(self.items), "dim": len(next(iter(self.items.values()), [])) or None}
        if seen.path == "/items" and seen.method == "POST":
            self.writes += 1
            if any(item.keys() != {"id", "vector"} for item in seen.json["items"]):
                return 400, {"error": "unknown field"}
            self.items |= {item["id"]: item["vector"] for item in seen.json["items"]}
            return {}
        if seen.path == "/items/delete":
            return 404, {"error": "no such route"}
        if seen.path == "/items":
            ids = list(self.items)
            start = list(map(str, ids)).index(seen.query["after"]) + 1 if "after" in seen.query else 0
            return {"items": [{"id": item, "vector": list(self.items[item])} for item in ids[start : start + 128]]}
        self.searches += 1
        ids = list(self.items)
        nearest = [ids[row] for row in ranked(list(self.items.values()), seen.json["vector"], self.distance)]
        return self.search(self, seen, nearest) if self.search else results(nearest[: seen.json["k"]])


@contextmanager
def planted(search=None, tls=None, clock=None, **options):
    server = Planted(search, **options)
    with clock.web_server(server) if clock else web_server(server, tls) as server.url:
        try:
            yield server
        finally:
            server.released.set()


def queueing(capacity, servers=1, random_service=False, seed=0):
    """When each request ends, at a first-come first-served server that can do `capacity` a second."""
    generator = np.random.RandomState(seed)

    def serve(arrived):
        free, done = [0.0] * servers, []
        work = generator.exponential(1, len(arrived)) if random_service else np.ones(len(arrived))
        for at, service in zip(arrived.tolist(), (work * servers / capacity).tolist(), strict=True):
            done.append(max(at, free[0]) + service)
            heapq.heapreplace(free, done[-1])
        return np.array(done)

    return serve


def held_up(times, start, seconds):
    """The times, with those in a stall moved to its end."""
    return np.where((times >= start) & (times < start + seconds), start + seconds, times)


def simulated_stage(*arguments, **options):
    return simulated(*arguments, **options)[0]


def simulated(qps, serve, *, requests=2000, arrivals="even", sent=None, failed=None, scores=None, **options):
    """A stage on simulated time, and whether it is clear. `sent`, `failed` and `scores` take the due times."""
    limits = StageLimits(options.pop("max_p99_ms", 100), 0.95)
    idle_s, kind = options.pop("idle_s", 0.001), options.pop("kind", "http-503")
    numbers, due = Schedule(qps, requests, arrivals).share(0, 1)
    left = sent(due) if sent else due
    erred = failed(due) if failed else np.zeros(requests, dtype=bool)
    columns = {"case": numbers % 100, "due": due, "late": left - due, "unread": np.zeros(requests), "connections": 1000}
    samples = Samples(
        **columns | options,
        done=serve(left),
        worker=np.zeros(requests, dtype=np.int32),
        reply=erred.astype(np.int32),
        replies=Replies([Answer(), Answer(failure=Failure(kind, "planted"))]),
    )
    right = Scores(np.where(erred, 0.0, scores(due) if scores else 1.0), np.zeros(len(due), np.int64))
    names = [str(case) for case in range(100)]
    return assess(samples, right, names, qps, limits, idle_s), is_clear(samples, right, limits)


def held(step, serve, stage_seconds=None, **options):
    """A simulated stage that goes on for as long as a real one would."""
    sent = 0

    def send_more(requests):
        nonlocal sent
        sent += requests
        return simulated(step.qps, serve, requests=sent, **options)

    return hold(step, stage_seconds, send_more)
