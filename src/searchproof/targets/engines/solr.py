"""Solr: text, through `edismax` or the user's own parameters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.filters import is_range
from searchproof.core.search import Answer, Query, Total, as_text
from searchproof.core.templates import fill_json
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.rest import RestEngine, TextOptions
from searchproof.targets.engines.base.syntax import escaped, lucene_term, lucene_words
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.outline import Outline
from searchproof.targets.protocols import IndexSize

# The keys of the JSON Request API. Any other key of a body is a plain request parameter.
_JSON_API = {"query", "queries", "filter", "fields", "limit", "offset", "params", "facet"}
_LIST_SHARDS = "q=*:*&defType=lucene&rows=0&shards.info=true&wt=json"
_EXPLAIN_ANY = "q=*:*&defType=lucene&rows=5&fl=*&group=false&debug=results&wt=json"
_VERBATIM = r"\{!(?:term|raw|field|prefix)\b[^{}]*"  # parsers that take their value as it stands
_QUOTED_PLACEHOLDER = re.compile(r"""\{![^{}]*=\s*['"][^'"{}]*\{\w+\}""")  # as in {!edismax v='{query}'}


class Solr(RestEngine[TextOptions]):
    options_type = TextOptions
    folder = "/solr"
    endpoint = "/select"
    offset_key = "start"
    takes_parameters = True
    _handler_has_fields = False
    _handler_sorts = True  # unless it is seen not to
    _unread_shard: str | None = None  # one whose fields could not be listed, though those of others could
    _cores: Sequence[str] = ()  # the URL of one for each shard

    def split(self, path: str) -> tuple[str, str]:
        """What follows the collection is the user's own request handler."""
        prefix, found, rest = f"{path}/".partition("/solr/")
        name, _, handler = (rest if found else path).strip("/").partition("/")
        self._handler = f"/{handler}" if handler else self.endpoint
        return prefix if found else "", name

    def inspect(self) -> Schema | None:
        if (key := self.find(f"{self.collection_url}/schema/uniquekey")) is None:
            return None
        self._inspect_handler()
        fields = self._fields_in_use()
        texts = sorted(name for name, field in fields.items() if field.get("schema", "").startswith("IT"))
        return Schema(key["uniqueKey"], texts, fields=set(fields) if fields and not self._unread_shard else None)

    def inspect_by_searching(self) -> Schema:
        """Solr explains each hit under its unique key, which shows the field that holds it."""
        self.id_doubt = "its login may not read the schema's uniqueKey"
        self._inspect_handler()
        if "id" in self.options.fields:
            return Schema()
        reply = self.call("GET", f"{self.collection_url}{self._handler}?{_EXPLAIN_ANY}")
        rows, keys = _rows(reply), reply["debug"]["explain"].keys()
        for name in rows[0] if rows else ():
            if {as_text(row.get(name)) for row in rows} == keys:
                self.id_doubt = None
                return Schema(name)
        return Schema()

    def _inspect_handler(self) -> None:
        echo = self.find(f"{self.collection_url}{self._handler}?rows=0&echoParams=all&wt=json") or {}
        defaults = echo.get("responseHeader", {}).get("params", ())
        self._handler_has_fields = "qf" in defaults
        self._handler_sorts = not defaults or "sort" in defaults

    def _fields_in_use(self) -> dict[str, Any]:
        """`/admin/luke` lists the fields in use, but only those of one core. So each shard's core is asked."""
        shards = self.find(f"{self.collection_url}{self.endpoint}?{_LIST_SHARDS}") or {}
        cores = [
            shard["shardAddress"].rstrip("/").rpartition("/")[2] for shard in shards.get("shards.info", {}).values()
        ]
        self._cores = homes = [f"{self.server_url}{self.folder}/{core}" for core in cores] or [self.collection_url]
        found, unread = dict[str, Any](), []
        for home in homes:
            response = self.send(Request("GET", f"{home}/admin/luke?numTerms=0&wt=json"), self.options.timeout_s)
            if response.ok:
                found.update(response.json().get("fields", {}))
            else:
                unread.append(home.rpartition("/")[2])
        self._unread_shard = unread[0] if unread and len(unread) < len(homes) else None
        return found

    def index_size(self) -> IndexSize | None:
        cores = [self.statistics(f"{core}/admin/segments?wt=json") for core in self._cores]
        if not cores or None in cores:
            return None
        with self.expecting_documented_shape():
            size = sum(segment["sizeInBytes"] for core in cores for segment in core["segments"].values())
        return IndexSize(size, "one replica of each shard on disk, with its documents")

    def _query_fields(self) -> Sequence[str]:
        if self._unread_shard and not self.options.search_fields and "qf" not in self.url_parameters:
            raise InputError(
                f"the text fields of {self.name} are not all known, since {self._unread_shard} did not list its own.",
                'Name those to search with search_fields = ["..."] in the target\'s table.',
            )
        return self.options.search_fields or self.schema.text_fields or [self.corpus_text_field]

    def overrides_search_fields(self) -> str | None:
        return "qf in its URL" if "qf" in self.url_parameters else super().overrides_search_fields()

    def knows_sort_key(self) -> bool:
        """Solr returns no sort values, so its ties are known to be true only where nothing asks for a sort."""
        body = self.template or {}
        return not self._handler_sorts and "sort" not in {*self.url_parameters, *body, *body.get("params", ())}

    def text_body(self, query: Query) -> dict[str, Any]:
        body: dict[str, Any] = {"q": "*:*" if query.browses else lucene_words(query.text), "defType": "edismax"}
        if self.options.search_fields or not self._handler_has_fields:
            body["qf"] = " ".join(self._query_fields())
        own = self.url_parameters.get("fq", [])
        filters = [_condition(name, value) for name, value in (query.params or {}).items()]
        return body | self.url_parameters | {"fq": filters + ([own] if isinstance(own, str) else own)}

    def fill_string(self, text: str, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        if path[-1] == "sort":  # it is no query, so Solr would not take an escape out of it
            return fill_json(text, values)
        if re.match(_VERBATIM + r"\}", text) or re.search(rf"{_VERBATIM}\${re.escape(path[-1])}\b", str(self.template)):
            return fill_json(text, values)

        def escape(value: str) -> str:
            if re.match(_VERBATIM, text):
                once = value
            else:  # dismax takes even an escaped quote for the start of a phrase
                once = lucene_words(value.replace('"', " ")) if value is values["query"] else lucene_term(value)
            return re.sub(r"""[\\'"]""", r"\\\g<0>", once) if _QUOTED_PLACEHOLDER.search(text) else once

        return escaped(text, values, escape)

    def request(self, body: dict[str, Any], k: int) -> Request:
        json_api = {key: part for key, part in body.items() if key in _JSON_API}
        if not isinstance(json_api.get("facet", {}), dict):  # `facet = true` is the plain parameter
            del json_api["facet"]
        params = {key: part for key, part in body.items() if key not in json_api}
        needed = {"rows": k, "fl": "*,score", "wt": "json", "omitHeader": "false"}  # the header says what is partial
        if "fields" in body:
            del needed["fl"]
        json_api["params"] = needed | self.url_parameters | params | body.get("params", {})
        return self._post(self._handler, json_api)

    def _post(self, handler: str, body: object) -> Request:
        # Solr would otherwise read ${...} in a query as a macro.
        return json_request("POST", f"{self.collection_url}{handler}?expandMacros=false", body)

    def outline(self) -> Outline:
        ids = self.id_path(f"$.response.docs[*][{self.schema.id_field!r}]", "$.response.docs[*]")
        return Outline(ids, ["$.responseHeader.partialResults"])

    def read(self, response: Response) -> Answer:
        reply, key = response.json(), self.schema.id_field
        if rows := _rows(reply):
            self.require_ids()
        found = ((row.get(key), row.get("score"), _document(row)) for row in rows)
        return self.counts.added_to(Answer(self.hits(found), _why_partial(reply)), reply, _total(reply))

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        key, cursor = self.schema.id_field, "*"
        while True:
            params = {"q": "*:*", "defType": "lucene", "fl": "*", "rows": PAGE, "sort": f"{key} asc", "wt": "json"}
            reply = self.send(self._post(self.endpoint, {"params": params | {"cursorMark": cursor}})).json()
            if reason := _why_partial(reply):
                raise self.incomplete_read(reason)
            yield [StoredRow(row[key], _document(row)) for row in reply["response"]["docs"]]
            if cursor == reply["nextCursorMark"]:
                return
            cursor = reply["nextCursorMark"]


def _condition(name: str, value: Any) -> str:
    if is_range(value):
        ends = {"gt": "{{{} TO *]", "gte": "[{} TO *]", "lt": "[* TO {}}}", "lte": "[* TO {}]"}
        ranges = (ends[end].format(lucene_term(as_text(limit))) for end, limit in value.items())
        return " AND ".join(f"{lucene_term(name)}:{bounded}" for bounded in ranges)
    return " OR ".join(f"{lucene_term(name)}:{lucene_term(as_text(member))}" for member in members(value)) or "-*:*"


def _rows(reply: Mapping[str, Any]) -> Any:
    """Returns the documents of a reply. A group stands in the ranking as its first document."""
    if "grouped" not in reply:
        return reply["response"]["docs"]
    [grouped] = reply["grouped"].values()  # several groupings are no one ranking
    if "groups" not in grouped:  # group.format=simple, or group.query
        return grouped["doclist"]["docs"]
    return [group["doclist"]["docs"][0] for group in grouped["groups"]]


def _total(reply: Mapping[str, Any]) -> Total | None:
    """Groups are counted only if `group.ngroups` asks for that."""
    [found] = reply["grouped"].values() if "grouped" in reply else [reply["response"]]
    if "numFound" in found:
        return Total(found["numFound"], "exact" if found.get("numFoundExact", True) else "at-least")
    if "ngroups" in found:
        return Total(found["ngroups"])
    return Total(found["matches"], "at-most") if "matches" in found else None


def _document(row: Mapping[str, Any]) -> dict[str, Any]:
    """Without Solr's own fields, and without the lists that a schemaless core puts around single values."""
    own = ("_version_", "_root_", "score")
    return {
        name: value[0] if type(value) is list and len(value) == 1 else value
        for name, value in row.items()
        if name not in own
    }


def _why_partial(reply: Mapping[str, Any]) -> str | None:
    partial = reply.get("responseHeader", {}).get("partialResults")
    return "Solr marked the reply partialResults: a limit was met, or a shard did not answer" if partial else None
