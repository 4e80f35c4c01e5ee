"""What Elasticsearch and OpenSearch still have in common, which is everything but their vectors."""

import math
import re
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import members, value_at
from searchproof.core.filters import is_range
from searchproof.core.search import Answer, Distance, Query, Total, VectorQuery
from searchproof.core.templates import fill_json
from searchproof.core.wording import clip, listed
from searchproof.targets.engines.base.elastic_pages import CLUSTER_TROUBLES, pages_by_id, pages_of_any, why_partial
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.rest import RestEngine, VectorOptions
from searchproof.targets.engines.base.syntax import escaped, lucene_term, lucene_words
from searchproof.targets.engines.base.vectors import (
    NEW_VECTOR_FIELD,
    VectorEngine,
    records,
    their_name,
    unknown_distance,
)
from searchproof.targets.http.batches import send_in_parts
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.outline import Outline
from searchproof.targets.protocols import IndexSize, Items
from searchproof.targets.spec import TargetSpec

_NOT_A_COUNT_OF_HITS = re.compile(r"'(collapse|knn|neural\w*|hybrid|retriever|rank|terminate_after|search_pipeline)':")
_PARSED = {"query_string", "simple_query_string", "wildcard", "regexp"}
_TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
_KEYWORD_TYPES = ("keyword", "constant_keyword", "wildcard")
_OPEN_TYPES = ("flattened", "flat_object", "rank_features", "passthrough")  # any path into one is a field
_COMPUTED = {"index": False, "type": "flattened"}  # a script makes it, and may give it fields of its own
_SEGMENTS_HIDDEN = "The index's segments cannot be read, so it is not known whether small ones are scanned exactly."
_FIELD_TYPES = {int: "long", float: "double", bool: "boolean"}


class ElasticOptions(VectorOptions, frozen=True, kw_only=True):
    search_fields: list[str] = []


class Elastic(RestEngine[ElasticOptions], VectorEngine):
    options_type = ElasticOptions
    endpoint = "/_search"
    offset_key = "from"
    vector_type: ClassVar[str]
    spaces: ClassVar[Mapping[str, Distance]]  # by the engine's name; a new index gets the first that fits

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._mapped: dict[str, Any] = {}
        self._nested: dict[str, Any] = {}  # the fields of `nested` documents, which need a query of their own
        self._knows_types = False
        self._space = ""
        self._any_replica = spec.any_replica
        self._is_serverless = self.options.aws_service == "aoss"

    @abstractmethod
    def vector_shape(self, mapping: Mapping[str, Any]) -> tuple[int | None, str]:
        """A vector field's dimension, and the engine's name for its distance."""

    @abstractmethod
    def new_index(self, dim: int, space: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings of a new index, and the mapping of its vector field."""

    @abstractmethod
    def why_scanned(self, query: VectorQuery, rows: int, matching: int) -> str | None:
        """Says why a segment of so many rows, of which so many pass the filter, is not searched by its graph."""

    def inspect(self) -> Schema | None:
        if not (indexes := self.find(f"{self.collection_url}/_mapping")):
            return None
        fields = {name: field for index in indexes.values() for name, field in _fields(index["mappings"])}
        self._note_fields({name: field for name, field in fields.items() if field.get("index") is not False})
        texts = self._of_type(*_TEXT_TYPES, "semantic_text")
        if (field := self.only_vector_field(self._of_type(self.vector_type))) is None:
            unmeasurable = None if self._of_type(self.vector_type) else self._out_of_reach()
            return Schema("_id", texts, unmeasurable=unmeasurable, fields=_filterable(fields))
        dim, self._space = self.vector_shape(self._mapped[field])
        distance, unmeasurable = self.spaces.get(self._space), unknown_distance(self._space, self.spaces)
        return Schema("_id", texts, field, dim, distance, unmeasurable, _filterable(fields))

    def inspect_by_searching(self) -> Schema:
        """The right to read an index includes the types of its fields, though not its mapping."""
        if not (found := self.find(f"{self.collection_url}/_field_caps?fields=*")):
            return Schema()
        self._note_fields(fields := {name: {"type": min(types)} for name, types in found["fields"].items()})
        return Schema(fields=_filterable(fields))

    def _note_fields(self, fields: Mapping[str, Any]) -> None:
        parents = tuple(f"{name}." for name, field in fields.items() if field.get("type") == "nested")
        self._nested = {name: field for name, field in fields.items() if name.startswith(parents)}
        self._mapped = {name: field for name, field in fields.items() if name not in self._nested}
        self._knows_types = True

    def vector_mapping(self) -> Mapping[str, Any]:
        """Returns the mapping of the field that is searched, or nothing if there is no one such field."""
        mapping: Mapping[str, Any] = self._mapped.get(self.schema.vector_field or "", {})
        return mapping

    def _out_of_reach(self) -> str | None:
        if nested := [name for name, field in self._nested.items() if field.get("type") == self.vector_type]:
            return f"they are in nested documents ({listed(nested)}), so a hit may have several"
        return None

    def version(self) -> tuple[int, ...] | None:
        """Returns the server's major and minor version, if it will say."""
        response = self.send(Request("GET", f"{self.server_url}/"))
        if not response.ok:
            return None
        with self.expecting_documented_shape():
            return tuple(map(int, re.findall(r"\d+", response.json()["version"]["number"])[:2]))

    def _of_type(self, *types: str) -> list[str]:
        return [name for name, mapping in self._mapped.items() if mapping.get("type") in types]

    def text_body(self, query: Query) -> dict[str, Any]:
        fields = self.options.search_fields or self.schema.text_fields
        semantic = [name for name in fields if name in self._of_type("semantic_text")]  # multi_match refuses these
        plain = [name for name in fields if name not in semantic]
        clauses: list[dict[str, Any]] = [{"match": {name: query.text}} for name in semantic]
        if plain or not semantic:
            clauses.append({"multi_match": {"query": query.text} | ({"fields": plain} if plain else {})})
        match = clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses}}
        if query.browses:
            match = {"match_all": {}}
        return {"query": {"bool": {"must": [match], "filter": self.terms(query.params)}} if query.params else match}

    def terms(self, wanted: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Returns the clauses of a filter. They compare whole values."""
        clauses = []
        for name, value in wanted.items():
            field = self._filtered_field(name, value)
            clauses.append({"range" if is_range(value) else "terms" if type(value) is list else "term": {field: value}})
        return clauses

    def _filtered_field(self, name: str, value: Any) -> str:
        """An analysed field holds only words, so it is compared by its keyword sub-field, whatever that is called."""
        kind = self._mapped.get(name, {}).get("type")
        twins = [twin for twin in self._of_type(*_KEYWORD_TYPES) if twin.rpartition(".")[0] == name]
        if name in self._nested:
            problem = "it is inside nested documents"
        elif not self._knows_types and any(isinstance(member, str) for member in members(value)):
            problem = "neither _mapping nor _field_caps could be read, so it is not known whether it is analysed"
        elif is_range(value) and kind in (*_TEXT_TYPES, *_KEYWORD_TYPES):
            problem = f"it is mapped as {kind}, in which 10 comes before 9"
        elif kind not in _TEXT_TYPES:
            return name
        elif twins:
            return min(twins, key=lambda twin: (twin != f"{name}.keyword", "normalizer" in self._mapped[twin], twin))
        else:
            problem = "it is analysed, and has no keyword sub-field"
        raise InputError(
            f'{self.name} cannot be filtered by "{name}": {problem}.',
            "Check the index's name and mapping, or give your own query as body, with the filter in it.",
        )

    def fill_string(self, text: str, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        if path[-1] == "script" or path[-2:] == ("script", "source"):
            raise InputError(
                f"the body of the target {self.name} has a placeholder in a script, where text would be run as code.",
                "Move it to the script's params.",
            )
        if not _PARSED.intersection(path):
            return fill_json(text, values)
        # Nothing escapes < and > for query_string.
        words = lucene_words(values.get("query", "").replace("<", " ").replace(">", " "))
        return escaped(text, values, lambda value: words if value is values.get("query") else lucene_term(value))

    def request(self, body: dict[str, Any], k: int) -> Request:
        vectors = self._of_type(self.vector_type)
        defaults = {"size": k} | ({"_source": {"excludes": vectors}} if vectors else {})
        if self._any_replica:
            return self.post_search(defaults | body)
        return self.post_search(defaults | body, preference=_preference(body))

    def outline(self) -> Outline:
        shards = [f"$._shards.{state}" for state in ("total", "successful", "failed")]
        clusters = [f"$._clusters.{state}" for state in CLUSTER_TROUBLES]
        ids = self.id_path("$.hits.hits[*]._id", "$.hits.hits[*]._source")
        return Outline(ids, ["$.timed_out", *shards, *clusters])

    def read(self, response: Response) -> Answer:
        return self._answer(response.json(), lambda score: score)

    def read_nearest(self, response: Response) -> Answer:
        return self.read(response) if self.placeholders else self._answer(response.json(), self._similarity)

    def _answer(self, reply: Any, convert: Any) -> Answer:
        rows = reply["hits"]["hits"]
        hits = self.hits((row["_id"], convert(row.get("_score")), row.get("_source", {})) for row in rows)
        if rows and "sort" in rows[0]:
            hits = self.sorted_by(hits, [_sort_values(row) for row in rows])
        return self.counts.added_to(Answer(hits, why_partial(reply)), reply, self._total(reply["hits"].get("total")))

    def _total(self, total: Any) -> Total | None:
        """It counts rows before they are collapsed. Where neighbours are searched for, it depends on k."""
        if not isinstance(total, dict):
            return None
        is_whole = total["relation"] == "eq"
        if not self._counts_other_things:
            return Total(total["value"], "exact" if is_whole else "at-least")
        is_a_bound = is_whole and self._counts_other_things == {"collapse"}
        return Total(total["value"], "at-most" if is_a_bound else "estimate")

    @cached_property
    def _counts_other_things(self) -> set[str]:
        return set(_NOT_A_COUNT_OF_HITS.findall(repr([self.template, self.url_parameters])))

    def knows_sort_key(self) -> bool:
        return True

    def _similarity(self, score: float) -> float:
        """Undoes what Lucene does to keep its scores above zero."""
        if self.schema.distance == "cosine" or self._space == "dot_product":
            return 2 * score - 1
        if self.schema.distance is None or score <= 0:
            return score
        if self.schema.distance == "l2":
            return -math.sqrt(max(0.0, 1 / score - 1))
        return score - 1 if score >= 1 else 1 - 1 / score

    def count(self) -> int:
        field = self.schema.vector_field
        return self._count({"exists": {"field": field}} if field else {"match_all": {}})

    def _count(self, query: Mapping[str, Any]) -> int:
        return int(self.call("POST", f"{self.collection_url}/_count", {"query": query})["count"])

    def index_size(self) -> IndexSize | None:
        if (stats := self.statistics(f"{self.collection_url}/_stats/store")) is None:
            return None
        with self.expecting_documented_shape():
            size = stats["_all"]["primaries"]["store"]["size_in_bytes"]
        return IndexSize(size, "the primary shards on disk, with their documents")

    def _segment_rows(self) -> list[int] | None:
        if (found := self.statistics(f"{self.collection_url}/_segments")) is None:
            return None
        shards = (copies[0] for index in found["indices"].values() for copies in index["shards"].values() if copies)
        return [segment["num_docs"] for shard in shards for segment in shard["segments"].values()]

    def caveat(self) -> str | None:
        return _SEGMENTS_HIDDEN if self._segment_rows() is None else None

    def exact_scan(self, query: VectorQuery) -> str | None:
        """Each segment chooses for itself, and if the largest is scanned then all are.

        The rows that pass the filter are taken to be spread evenly. What a template makes of a filter is not known.
        """
        with self.expecting_documented_shape():
            segments = self._segment_rows() or [self.count()]
            matching = largest = max(segments)
            if self.placeholders:
                query = msgspec.structs.replace(query, filter=None)
            if query.filter and largest:
                passing = self._count({"bool": {"filter": self.terms(query.filter)}})
                matching = math.ceil(passing * largest / sum(segments))
            query = msgspec.structs.replace(query, ef_search=query.ef_search or self.options.ef_search)
            return self.why_scanned(query, largest, matching)

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        if self._is_serverless:
            raise InputError(
                f"{self.name} cannot be filled, since a vector collection of OpenSearch Serverless makes its own ids.",
                "Fill it yourself, and measure it with --existing.",
            )
        super().create(dim, distance, fields)

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        settings, vector = self.new_index(dim, their_name(distance, self.spaces))
        properties = {name: {"type": _FIELD_TYPES.get(kind, "keyword")} for name, kind in fields.items()}
        properties[self.options.vector_field or NEW_VECTOR_FIELD] = vector
        self.call("PUT", self.collection_url, settings | {"mappings": {"properties": properties}})

    def insert(self, items: Items) -> None:
        field = self.vector_field()
        self._bulk(
            [[{"index": {"_id": str(row_id)}}, fields | {field: vector}] for row_id, vector, fields in records(items)]
        )

    def delete(self, ids: Sequence[int]) -> None:
        self._bulk([[{"delete": {"_id": str(row_id)}}] for row_id in ids])

    def _bulk(self, actions: Sequence[Sequence[object]]) -> None:
        """Each action is its lines."""

        def request(part: Sequence[bytes]) -> Request:
            headers = {"Content-Type": "application/x-ndjson"}
            return Request("POST", f"{self.collection_url}/_bulk", b"".join(part), headers)

        for response in send_in_parts(list(map(msgspec.json.Encoder().encode_lines, actions)), request, self.send):
            if (reply := response.json()).get("errors"):
                first = next(result for item in reply["items"] for result in item.values() if "error" in result)
                raise TargetError("rejected", f"{self.name} refused item {first['_id']}: {clip(str(first['error']))}")

    def wait_until_indexed(self) -> None:
        """A key that may not refresh has written nothing either. Serverless has no such route."""
        refreshed = self.send(Request("POST", f"{self.collection_url}/_refresh"))
        if not refreshed.ok and refreshed.status not in (403, 404):
            raise refreshed.error()

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        field = self.vector_field() if vectors else ""
        unwanted = [name for name in self._of_type(self.vector_type) if name != field]
        body = {"size": PAGE, "_source": {"excludes": unwanted}} | self.vector_field_request(field)
        for hits in pages_by_id(self, body) if self._is_serverless else pages_of_any(self, body):
            yield [self.stored(hit, field) for hit in hits]

    def vector_field_request(self, field: str) -> dict[str, Any]:
        """What a search must add to be sent this vector field."""
        return {}

    def stored(self, hit: Mapping[str, Any], field: str) -> StoredRow:
        document = hit.get("_source", {})
        return StoredRow(hit["_id"], document, hit.get("fields", {}).get(field) or value_at(document, field))


def too_few_for_a_graph(matching: int, candidates: int, setting: str) -> str | None:
    """Lucene scans a segment in which no more vectors pass the filter than it would keep as candidates."""
    if matching > candidates:
        return None
    return (
        f"The largest segment has about {matching:,} vectors to search, and {setting} is {candidates:,}. "
        "Up to that number, Lucene makes an exact scan, and does not use its graph."
    )


def _fields(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every field by its dotted name."""
    computed = {name: _COMPUTED for section in ("runtime", "derived") for name in mapping.get(section, ())}
    for name, field in {**computed, **mapping.get("properties", {}), **mapping.get("fields", {})}.items():
        yield prefix + name, field
        yield from _fields(field, f"{prefix}{name}.")


def _filterable(fields: Mapping[str, Any]) -> set[str] | None:
    """An index that has mapped nothing yet is empty, which is no fault of a filter. `_*` are the engine's own."""
    if all(name.startswith("_") for name in fields):
        return None
    return {"_*", *fields, *(f"{name}.*" for name, field in fields.items() if field.get("type") in _OPEN_TYPES)}


def _preference(body: Mapping[str, Any]) -> str:
    """Replicas may score differently. This sends every page of one query to the same copies, and others elsewhere."""
    query = {key: part for key, part in body.items() if key not in ("from", "size")}
    return f"searchproof-{zlib.crc32(json_request('POST', '', query).body or b''):08x}"


def _sort_values(hit: Mapping[str, Any]) -> list[Any]:
    """Returns the hit's sort values without its score, which is among them if the request sorts by it."""
    values = list(hit.get("sort", ()))
    if hit.get("_score") is not None and hit["_score"] in values:
        values.remove(hit["_score"])
    return values
