"""A planted vector server whose items change, with the routes of `serve`."""

import threading
import time
from contextlib import contextmanager

import numpy as np

from tests.support.web import web_server


class Changing:
    """`visible_at(number, kind, now)` says when a write takes effect, or None for never. The fill is not counted."""

    def __init__(self, visible_at=lambda number, kind, now: now, hides=lambda item: False, items=None, clock=time):
        self.items, self.visible_at, self.hides = dict(items or {}), visible_at, hides
        self._clock = clock
        self.writes, self.searches, self.sizes = 0, 0, []
        self.on_search = lambda: None
        self._pending, self._lock, self._matrix = [], threading.RLock(), None

    def __call__(self, seen):
        with self._lock:
            self._catch_up()
            if seen.path == "/health":
                return {"count": len(self.items), "distance": "cosine"}
            if seen.path == "/items/delete":
                return self._write("delete", [(item, None) for item in seen.json["ids"]])
            if seen.method == "POST" and seen.path == "/items":
                return self._write("insert", [(item["id"], item) for item in seen.json["items"]])
            if seen.path == "/items":
                after = int(seen.query.get("after", -1))
                return {"items": [self.items[item] for item in sorted(self.items) if item > after][:500]}
            self.searches += 1
            self.on_search()
            return {"results": [{"id": item} for item in self._nearest(seen.json)]}

    def put(self, item, held):
        self._matrix = None
        if held is None:
            self.items.pop(item, None)
        else:
            self.items[item] = held
        self.sizes.append(len(self.items))

    def _write(self, kind, changes):
        at = self._clock.monotonic()
        if len(changes) == 1 and self.searches:
            self.writes += 1
            at = self.visible_at(self.writes, kind, at)
        if at is not None:
            self._pending += [(at, item, held) for item, held in changes]
        self._catch_up()
        return {}

    def _catch_up(self):
        now, waiting = self._clock.monotonic(), []
        for at, item, held in self._pending:
            if at > now or any(item == other for _, other, _ in waiting):
                waiting.append((at, item, held))
            else:
                self.put(item, held)
        self._pending = waiting

    def _nearest(self, asked):
        if self._matrix is None:
            vectors = np.array([held["vector"] for held in self.items.values()])
            self._matrix = list(self.items), vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        ids, matrix = self._matrix
        wanted = asked.get("filter", {}).items()
        order = (ids[row] for row in np.argsort(-matrix @ asked["vector"]).tolist())
        found = (
            item for item in order if not self.hides(item) and wanted <= self.items[item].get("fields", {}).items()
        )
        return [item for item, _ in zip(found, range(asked["k"]), strict=False)]


@contextmanager
def changing(clock, *arguments, **options):
    """Serves on the fake clock, or with None on a socket."""
    server = Changing(*arguments, **options, clock=clock or time)
    with (clock.web_server if clock else web_server)(server) as server.url:
        yield server
