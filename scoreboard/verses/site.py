"""The system under test: a small search site on the two embedded engines."""

import time
import zlib
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from scoreboard.rows import Change
from scoreboard.verses.build import Build, Json
from scoreboard.verses.project import Verse, verses
from searchproof.core.search import Vectors
from searchproof.files.columns import CorpusColumn
from searchproof.files.corpus import Corpus, CorpusSource
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.reference.vector.index import VectorIndex
from searchproof.reference.vector.space import Space
from searchproof.reference.verse.engine import VerseEngine

ITEMS, DIM = 2000, 32  # as [knee] has them

_CANDIDATES = 50


def stored_vectors() -> Vectors:
    return Synthetic(0, ITEMS, DIM).read(0, ITEMS)


def application(build: Build, known: Json) -> web.Application:
    """`known` is what the sound site gave at /known."""
    text, vectors = _Text(build, known), _Vectors(build)

    def route(answer: Change[Json]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            asked = await request.json() if request.method == "POST" else dict(request.query)
            return web.json_response(answer(asked), dumps=build.encode)

        return handle

    knn = route(vectors.search)
    app = web.Application(middlewares=[web.middleware(build.gateway)] if build.gateway else [])
    app.router.add_get("/search", route(text.search))
    app.router.add_post("/vector_search", partial(build.before_knn, handler=knn) if build.before_knn else knn)
    app.router.add_get("/items", route(vectors.scroll))
    app.router.add_get("/health", route(lambda _: {"count": ITEMS, "dim": DIM}))
    app.router.add_get("/known", route(lambda _: text.known))
    return app


class _Text:
    """Adds what sites add to an engine: synonyms, a popularity boost, paging and a cache."""

    def __init__(self, build: Build, known: Json) -> None:
        self._build, self._rows = build, build.rows(list(verses()))
        ids, texts = [row.id for row in self._rows], [build.indexed(row.text) for row in self._rows]
        columns = {"id": CorpusColumn("id", ids), "text": CorpusColumn("text", texts)}
        self._engine = VerseEngine(Corpus(CorpusSource(Path()), columns, "id"), build.fold)
        self._cache: dict[object, Json] = {}
        # Most of the board's time would go on fuzzy matching, so an index that is the sound one reuses its matches.
        is_sound = texts == [row.text for row in verses()] and build.fold == Build().fold
        self.known = known if is_sound else {}

    def search(self, asked: Json) -> Json:
        query, k, offset = asked.get("q", ""), int(asked.get("k", 10)), int(asked.get("offset", 0))
        if not query.strip():
            raise web.HTTPBadRequest(text='{"error": "the query is empty"}', content_type="application/json")
        if not self._build.cache_key:
            return self._answer(query, k, offset)
        if (key := self._build.cache_key(query, k, offset)) not in self._cache:
            self._cache[key] = self._answer(query, k, offset)
        return self._cache[key]

    def _answer(self, query: str, k: int, offset: int) -> Json:
        build, query = self._build, self._build.query(query)
        reworded = " ".join(build.synonyms.get(word, word) for word in query.split(" "))
        answers = [self._match(each) for each in dict.fromkeys([query, reworded])]
        tier, matches = max(answers, key=lambda answer: answer[1][0][1] if answer[1] else 0)
        hits = sorted((self._hit(self._rows[row], match) for row, match in matches), key=lambda hit: -hit["score"])
        page = build.ranking(hits)[build.page(offset, k)]
        return build.reply({"tier": tier, "results": [build.hit(hit) for hit in page]})

    def _match(self, query: str) -> Any:
        if query not in self.known:
            self.known[query] = self._engine.rank(query, _CANDIDATES)
        return self.known[query]

    def _hit(self, row: Verse, match: float) -> Json:
        popularity = zlib.crc32(row.chapter.encode()) % 5 / 4
        score = round(self._build.weights[0] * match + self._build.weights[1] * popularity, 9)
        return {"id": row.id, "score": score, "text": row.text, "section": row.chapter}


class _Vectors:
    def __init__(self, build: Build) -> None:
        self._build, self._stored = build, stored_vectors()
        self._index = VectorIndex(Space(DIM, build.distance, build.storage), ef_construction=64, shards=build.shards)
        ids = build.items(list(range(ITEMS)))
        self._index.add(ids, build.vectors(self._stored)[ids])
        self._last_second: deque[float] = deque()

    def search(self, asked: Json) -> Json:
        self._last_second.append(now := time.monotonic())
        while self._last_second[0] < now - 1:
            self._last_second.popleft()
        found = self._index.search(asked["vector"], asked["k"], self._build.ef_search(len(self._last_second)))
        return {"results": self._build.neighbours([each._asdict() for each in found])}

    def scroll(self, asked: Json) -> Json:
        page = range(int(asked.get("after", -1)) + 1, ITEMS)[: int(asked["limit"])]
        return {"items": [{"id": item, "vector": self._stored[item].tolist()} for item in page]}
