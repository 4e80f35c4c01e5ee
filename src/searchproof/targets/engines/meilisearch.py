"""Meilisearch: text, and vectors through an embedder. It has nothing like `ef_search`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import value_at
from searchproof.core.filters import BOUNDS, is_range
from searchproof.core.search import Answer, Distance, Query, Total, VectorQuery, as_text
from searchproof.core.templates import fill_json, placeholders
from searchproof.core.wording import listed
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.rest import RestEngine, TextOptions
from searchproof.targets.engines.base.syntax import escaped, with_literals, without_operators
from searchproof.targets.engines.base.vectors import NEW_VECTOR_FIELD, VectorEngine, records
from searchproof.targets.http.messages import Request, Response
from searchproof.targets.http.outline import Outline
from searchproof.targets.protocols import IndexSize, Items

_USUAL_CUTOFF_MS = 1500
_DOCUMENT_ID = re.compile(r"[A-Za-z0-9_-]{1,511}")
_SAMPLED_HITS = 200


class MeilisearchOptions(TextOptions, frozen=True, kw_only=True):
    vector_field: str | None = None  # the embedder's name


class Meilisearch(RestEngine[MeilisearchOptions], VectorEngine):
    options_type = MeilisearchOptions
    folder = "/indexes"
    endpoint = "/search"
    url_names = ()
    distances = ("cosine",)
    under_load = {"showRankingScore": False}  # the score costs the server a third more CPU, or worse
    _most_hits = 1000
    _cutoff_ms: int | None = _USUAL_CUTOFF_MS
    _primary_key: str | None = None
    _sort_fields: list[str] | None = None  # what it sorts by besides the ranking score, if that is known
    _score_leads = True  # no sort comes before the rules that make the ranking score

    def inspect(self) -> Schema | None:
        if (index := self.find(self.collection_url)) is None:
            return None
        self._primary_key = index["primaryKey"] or "id"
        settings = self.find(f"{self.collection_url}/settings") or {}
        has_cutoff = "searchCutoffMs" in settings  # since 1.8
        self._cutoff_ms = (settings["searchCutoffMs"] or _USUAL_CUTOFF_MS) if has_cutoff else None
        self._most_hits = settings.get("pagination", {}).get("maxTotalHits", self._most_hits)
        self._sort_fields = _sort_fields(settings, self.template or {})
        self._score_leads = _score_leads(settings.get("rankingRules", ()))
        embedders = settings.get("embedders") or {}
        embedder = self.only_vector_field(embedders)
        searched = [name for name in settings.get("searchableAttributes", ()) if name != "*"]
        dim = embedders[embedder].get("dimensions") if embedder else None
        self.id_doubt = None
        return Schema(self._primary_key, searched, embedder, dim, "cosine", fields=_filterable(settings))

    def inspect_by_searching(self) -> Schema:
        """The primary key is in every document, and differs in each. If only one field is so, it is that one."""
        if self._primary_key or "id" in self.options.fields:
            return Schema(self._primary_key or "id")
        self.id_doubt = "its key may not read the index's primary key"
        rows = self.send(self.post_search({"limit": _SAMPLED_HITS}), self.options.timeout_s).json()["hits"]
        possible = [name for name in (rows[0] if rows else ()) if _could_be_ids([row.get(name) for row in rows])]
        if len(possible) != 1:
            self.id_doubt += f" (it could be: {listed(possible, 10)})" if possible else ""
            return Schema()
        self.id_doubt = None
        return Schema(possible[0])

    def text_body(self, query: Query) -> dict[str, Any]:
        fields = {"attributesToSearchOn": self.options.search_fields} if self.options.search_fields else {}
        return {"q": _as_words(query.text)} | fields | _filter(query.params)

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        if query.ef_search:
            raise InputError("Meilisearch has no setting for the effort of a search.", "Leave --ef-search out.")
        body = {"vector": query.vector, "hybrid": {"embedder": self.vector_field(), "semanticRatio": 1.0}}
        only_ids = {} if self.wants_documents else {"attributesToRetrieve": [self.schema.id_field]}
        return body | only_ids | _filter(query.filter)

    def fill_string(self, text: str, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        if path == ("filter",):
            return with_literals(text, values, _literal)
        return escaped(text, values, _as_words) if path == ("q",) else fill_json(text, values)

    def request(self, body: dict[str, Any], k: int) -> Request:
        return self.post_search({"limit": k, "showRankingScore": True} | body)

    def knows_sort_key(self) -> bool:
        return self._sort_fields is not None

    def outline(self) -> Outline:
        ids = self.id_path(f"$.hits[*][{self.schema.id_field!r}]", "$.hits[*]")
        paging = ("limit", "offset", "page", "hitsPerPage", "estimatedTotalHits", "totalHits")
        return Outline(ids, [f"$.{key}" for key in ("remoteErrors", "processingTimeMs", *paging)])

    def read(self, response: Response) -> Answer:
        return self._answer(response.json(), scale=1, shift=0)

    def read_nearest(self, response: Response) -> Answer:
        if self.placeholders:
            return self.read(response)
        return self._answer(response.json(), scale=2, shift=-1)  # the ranking score is (1 + cosine) / 2

    def _answer(self, reply: Any, scale: int, shift: int) -> Answer:
        key, rows = self.schema.id_field, reply["hits"]
        if rows:
            self.require_ids()
        scores = [row["_rankingScore"] * scale + shift if "_rankingScore" in row else None for row in rows]
        if self._score_leads and "sort" not in (self.template or ()):
            scores = _without_pins(scores)
        partial = "a remote instance did not answer" if reply.get("remoteErrors") else None
        if self._is_cut(reply):
            partial = f"the index gives at most {self._most_hits:,} hits (its maxTotalHits)"
        if self._cutoff_ms and reply.get("processingTimeMs", 0) >= self._cutoff_ms:  # no flag says so
            partial = f"the search took the {self._cutoff_ms:,} ms after which it is cut off (searchCutoffMs)"
        hits = self.hits((row.get(key), score, row) for row, score in zip(rows, scores, strict=True))
        if self._sort_fields:
            hits = self.sorted_by(hits, [[value_at(row, field) for field in self._sort_fields] for row in rows])
        return self.counts.added_to(Answer(hits, partial), reply, self._total(reply))

    def _is_cut(self, reply: Any) -> bool:
        """`maxTotalHits` counts the hits that were passed over too, and the totals stop at it."""
        size, hits = reply.get("limit", reply.get("hitsPerPage", 0)), len(reply["hits"])
        start = reply.get("offset", (reply.get("page", 1) - 1) * size)
        total = reply.get("totalHits", reply.get("estimatedTotalHits", self._most_hits))
        return bool(hits < size and min(start + hits, total) >= self._most_hits)

    def _total(self, reply: Any) -> Total | None:
        """It counts only for a request that names a page, and then no further than `maxTotalHits`."""
        if "totalHits" in reply:
            return Total(reply["totalHits"], "exact" if reply["totalHits"] < self._most_hits else "at-least")
        return Total(reply["estimatedTotalHits"], "estimate") if "estimatedTotalHits" in reply else None

    def count(self) -> int:
        return int(self.call("GET", f"{self.collection_url}/stats")["numberOfDocuments"])

    def index_size(self) -> IndexSize | None:
        """Only recent releases tell it."""
        with self.expecting_documented_shape():
            size = (self.statistics(f"{self.collection_url}/stats") or {}).get("usedIndexSize")
        return IndexSize(size, "the index on disk, with its documents") if size else None

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        embedders = {self.options.vector_field or NEW_VECTOR_FIELD: {"source": "userProvided", "dimensions": dim}}
        self._write("POST", f"{self.server_url}/indexes", {"uid": self.collection, "primaryKey": "id"})
        self._write(
            "PATCH", f"{self.collection_url}/settings", {"embedders": embedders, "filterableAttributes": list(fields)}
        )

    def insert(self, items: Items) -> None:
        key, embedder = self.schema.id_field, self.vector_field()
        rows = [fields | {key: row_id, "_vectors": {embedder: vector}} for row_id, vector, fields in records(items)]
        for queued in self.write_rows("POST", f"{self.collection_url}/documents", rows, list):
            self._await_task(queued.json())

    def delete(self, ids: Sequence[int]) -> None:
        self._write("POST", f"{self.collection_url}/documents/delete-batch", list(ids))

    def _write(self, method: str, url: str, body: object) -> None:
        self._await_task(self.call(method, url, body))

    def _await_task(self, queued: Any) -> None:
        """A write is only queued, and only its task says whether it was refused."""

        def done() -> bool:
            task = self.call("GET", f"{self.server_url}/tasks/{number}")
            if task["status"] in ("failed", "canceled"):
                reason = (task.get("error") or {}).get("message", task["status"])
                raise TargetError("rejected", f"{self.name} refused a write: {reason}")
            return bool(task["status"] == "succeeded")

        with self.expecting_documented_shape():
            number = queued["taskUid"]
            self.wait_until(done)

    def wait_until_indexed(self) -> None:
        with self.expecting_documented_shape():
            self.wait_until(lambda: not self.call("GET", f"{self.collection_url}/stats")["isIndexing"])

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        embedder, offset = self.vector_field() if vectors else "", 0
        url = f"{self.collection_url}/documents?limit={PAGE}" + ("&retrieveVectors=true" if vectors else "")
        while rows := self.call("GET", f"{url}&offset={offset}")["results"]:
            offset += len(rows)
            held = [row.pop("_vectors", {}) for row in rows]
            yield [
                StoredRow(row[self.schema.id_field], row, self._vector(by_embedder.get(embedder)))
                for row, by_embedder in zip(rows, held, strict=True)
            ]

    def _vector(self, held: Any) -> Any:
        embeddings = held["embeddings"] if isinstance(held, dict) else held
        if not embeddings or not isinstance(embeddings[0], list):
            return embeddings or None
        if len(embeddings) > 1:
            raise InputError(
                f"a document of {self.name} has {len(embeddings)} embeddings, and exact neighbours need one for each.",
                "Name another index or vector_field. The text proofs can still search this one.",
            )
        return embeddings[0]


def _could_be_ids(values: Sequence[Any]) -> bool:
    are_valid = all(type(value) in (int, str) and _DOCUMENT_ID.fullmatch(str(value)) for value in values)
    return are_valid and len(set(values)) == len(values)


def _as_words(text: str) -> str:
    """Inch marks, as in `6" cable`, are sent as users type them, though Meilisearch starts a phrase there."""
    only_inches = '"' in text and not re.search(r'(?<!\d)"', text)
    return '"'.join(map(without_operators, text.split('"'))) if only_inches else without_operators(text)


def _sort_fields(settings: Mapping[str, Any], body: Mapping[str, Any]) -> list[str] | None:
    """Returns the fields of `sort` and of the custom ranking rules, which the ranking score leaves out.

    Returns None if a hit would not show them all. The score's details would, but older releases refuse to give those.
    """
    sort = body.get("sort") or []
    if "rankingRules" not in settings or not isinstance(sort, list) or placeholders(sort):
        return None
    fields = [rule.rpartition(":")[0] for rule in map(str, [*sort, *settings["rankingRules"]]) if ":" in rule]
    for shown in (settings.get("displayedAttributes", ["*"]), body.get("attributesToRetrieve", ["*"])):
        if "*" not in shown and not all(field in shown for field in fields):
            return None
    return None if any(field.startswith("_geo") for field in fields) else fields


def _score_leads(rules: Sequence[str]) -> bool:
    """A custom rule, such as `price:asc`, that comes after all the others only breaks their ties."""
    are_custom = [":" in rule for rule in rules]
    return are_custom == sorted(are_custom)


def _without_pins(scores: Sequence[float | None]) -> list[float | None]:
    """A hit that a search rule pins is not ranked, and shows a perfect score wherever it stands. It has none."""
    first_lower = next((place for place, score in enumerate(scores) if score != 1), len(scores))
    return [None if score == 1 and place > first_lower else score for place, score in enumerate(scores)]


def _filterable(settings: Mapping[str, Any]) -> set[str] | None:
    """An attribute stands for those inside it too. Since 1.14, an entry may be an object that holds patterns."""
    if (entries := settings.get("filterableAttributes")) is None:
        return None
    names = [name for entry in entries for name in ([entry] if isinstance(entry, str) else entry["attributePatterns"])]
    return {*names, *(f"{name}.*" for name in names)}


def _filter(wanted: Mapping[str, Any] | None) -> dict[str, Any]:
    conditions = []
    for name, value in (wanted or {}).items():
        if is_range(value):
            conditions += [f"{_literal(name)} {BOUNDS[bound]} {_literal(limit)}" for bound, limit in value.items()]
        else:
            conditions.append(f"{_literal(name)} {'IN' if isinstance(value, list) else '='} {_literal(value)}")
    return {"filter": conditions} if conditions else {}


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return '"' + as_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
