"""Typesense: text."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

from searchproof.core.errors import TargetError
from searchproof.core.filters import BOUNDS, is_range
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Answer, Query, Total, as_text
from searchproof.core.templates import fill_json
from searchproof.targets.engines.base.engine import Schema, StoredRow
from searchproof.targets.engines.base.rest import RestEngine, TextOptions
from searchproof.targets.engines.base.syntax import escaped, with_literals
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.outline import Outline

_USUAL_MOST_HITS = 250  # on a page; a server may allow more, and says so if it does not
_LONGEST_QUERY_STRING = 4000
_BARE = re.compile(r"-?\d+(\.\d+)?|true|false", re.ASCII)  # a number or a truth is refused in backticks
_OPERATORS = re.compile(r"""(?<!\w)["＂\-－]|["＂](?!\w)""")


class Typesense(RestEngine[TextOptions]):
    options_type = TextOptions
    folder = "/collections"
    endpoint = "/documents/search"
    key_in = ("X-TYPESENSE-API-KEY", "")
    takes_parameters = True
    _vector_fields: frozenset[str] = frozenset()
    _integer_fields: frozenset[str] = frozenset()

    def inspect(self) -> Schema | None:
        if (collection := self.find(self.collection_url)) is None:
            return None
        fields = [field for field in collection["fields"] if field.get("index", True) and "*" not in field["name"]]
        self._vector_fields = frozenset(field["name"] for field in fields if field.get("num_dim"))
        self._integer_fields = frozenset(field["name"] for field in fields if field["type"].startswith("int"))
        texts = [f["name"] for f in fields if f["type"] in ("string", "string[]") and f["name"] != "id"]
        # A field that a pattern or an object holds is listed by its own name, once a document has it.
        return Schema("id", texts, fields={"id", *(field["name"] for field in fields)} if fields else None)

    def overrides_search_fields(self) -> str | None:
        return min({"query_by", "preset"} & {*self.url_parameters, *(self.template or ())}, default=None)

    def text_body(self, query: Query) -> dict[str, Any]:
        conditions = [test for name, value in (query.params or {}).items() for test in self._tests(name, value)]
        if conditions and self.url_parameters.get("filter_by"):
            conditions.append(f"({self.url_parameters['filter_by']})")
        text = "*" if query.browses else _as_words(query.text)
        return {"q": text} | ({"filter_by": " && ".join(conditions)} if conditions else {})

    def _tests(self, field: str, value: Any) -> list[str]:
        if not is_range(value):
            return [f"{field}:={_literal(value)}"]
        if field in self._integer_fields:  # which refuse a limit with a fraction
            value = {
                end: math.ceil(limit) if end in ("gte", "lt") else math.floor(limit) for end, limit in value.items()
            }
        return [f"{field}:{BOUNDS[end]}{_literal(limit)}" for end, limit in value.items()]

    def fill_string(self, text: str, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        if path == ("filter_by",):
            return with_literals(text, values, _literal)
        return escaped(text, values, _as_words) if path == ("q",) else fill_json(text, values)

    def request(self, body: dict[str, Any], k: int) -> Request:
        parameters: dict[str, Any] = {"per_page": k, "enable_analytics": False}  # or typos become suggestions
        if "preset" not in body and "preset" not in self.url_parameters:
            fields = self.options.search_fields or self.schema.text_fields or [self.corpus_text_field]
            parameters["query_by"] = ",".join(fields)
        if self._vector_fields:
            parameters["exclude_fields"] = ",".join(sorted(self._vector_fields))
        parameters |= self.url_parameters | body
        as_strings = {name: as_text(value) for name, value in parameters.items()}
        query_string = urlencode(as_strings, quote_via=quote, errors="replace")
        if len(query_string) < _LONGEST_QUERY_STRING:
            return Request("GET", f"{self.collection_url}{self.endpoint}?{query_string}")
        searches = [parameters | {"collection": self.collection}]
        return json_request("POST", f"{self.server_url}/multi_search", {"searches": searches})

    def outline(self) -> Outline:
        return Outline(self.id_path("$.hits[*].document.id", "$.hits[*].document"), ["$.search_cutoff", "$.error"])

    def read(self, response: Response) -> Answer:
        reply = response.json()
        [result] = reply.get("results", [reply])
        if "error" in result:  # multi_search fails behind a 200
            raise Response(result.get("code", 500), str(result["error"]).encode()).error()
        rows = [group["hits"][0] for group in result["grouped_hits"]] if "grouped_hits" in result else result["hits"]
        found = ((row["document"].get("id"), _score(row), row["document"]) for row in rows)
        answer = Answer(self.hits(found), "the search was cut off" if result.get("search_cutoff") else None)
        # It tries typos and drops words only until a page is full, so what it finds depends on the page.
        return self.counts.added_to(answer, result, Total(result["found"], "estimate") if "found" in result else None)

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        try:
            exported = self.send(Request("GET", f"{self.collection_url}/documents/export"))
        except TargetError as error:
            if error.kind != "too-large":
                raise
        else:
            if exported.ok:
                yield [self._stored(parse_json(line)) for line in exported.body.splitlines()]
                return
        # An export comes in one piece, and needs more than a key for searching.
        for page in count(1):
            reply = self.send(self.request({"q": "*", "page": page}, _USUAL_MOST_HITS)).json()
            if reply.get("search_cutoff"):
                raise self.incomplete_read("a page was cut off")
            if not reply["hits"]:
                return
            yield [self._stored(hit["document"]) for hit in reply["hits"]]

    def _stored(self, document: Mapping[str, Any]) -> StoredRow:
        return StoredRow(document["id"], {name: document[name] for name in document if name not in self._vector_fields})


def _as_words(text: str) -> str:
    """Typesense drops a sign from a word, and does not split on it. So we drop only those that are its operators."""
    words = _OPERATORS.sub("", text)
    return " " if text and words.strip() in ("*", "") else words  # * alone asks for every document


def _score(hit: Mapping[str, Any]) -> Any:
    """A hybrid search ranks by the fused score, and its `text_match` is only a part of that."""
    return hit.get("hybrid_search_info", {}).get("rank_fusion_score", hit.get("text_match"))


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, str) and "`" in value:
        raise TargetError("unsendable", f"a Typesense filter has no way to hold the backtick in {value!r}.")
    return f"`{value}`" if isinstance(value, str) and not _BARE.fullmatch(value) else as_text(value)
