"""What the engines with an HTTP API share: their URL, their key, users' templates, and retried requests."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, ClassVar, Generic, TypeVar
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from msgspec import structs

from searchproof.config.values import Count
from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Answer, Query, VectorQuery
from searchproof.core.secrets import from_environment
from searchproof.core.templates import fill_json, fill_url, json_without, placeholders
from searchproof.targets.counts import CountsReader
from searchproof.targets.engines.base.engine import SLOW_S, Engine
from searchproof.targets.engines.base.vectors import VectorEngine
from searchproof.targets.http.batches import send_in_parts
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.outline import Outline
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.options import refuse_second_key
from searchproof.targets.placeholders import Placeholders, read_template
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

_LONGEST_PAUSE_S = 10.0
_INDEXING_S = 3600.0
_PAGING_KEYS = {"from", "start", "offset", "page", "hitsPerPage", "search_after", "cursorMark"}


class RestOptions(HttpOptions, frozen=True, kw_only=True):
    body: Any = None  # the user's own search request
    api_key: str | None = None


class TextOptions(RestOptions, frozen=True, kw_only=True):
    search_fields: list[str] = []


class VectorOptions(RestOptions, frozen=True, kw_only=True):
    vector_field: str | None = None
    ef_search: Count | None = None
    hnsw: dict[str, Any] = {}  # for a collection that we create, in the engine's own words


Options = TypeVar("Options", bound=RestOptions)


class RestEngine(Engine, Generic[Options]):
    """An engine whose search is one HTTP request. A subclass builds the body, wraps it, and reads the reply."""

    options_type: type[Options]
    folder: ClassVar[str] = ""  # what comes before a collection's name in a path
    endpoint: ClassVar[str]  # what comes after it, for a search
    offset_key: ClassVar[str] = "offset"  # in the body of a text search
    searches_text: ClassVar[bool] = True
    key_in: ClassVar[tuple[str, str]] = ("Authorization", "Bearer ")  # the header, and what comes before the key
    takes_parameters: ClassVar[bool] = False  # a search is flat parameters, so a URL can be its template
    url_names: ClassVar[tuple[str, ...] | None] = None  # the only URL parameters that a search reads; None for any
    under_load: ClassVar[Mapping[str, Any]] = {}  # turns off costly defaults of ours, where only ids are scored
    id_doubt: str | None = None  # why it is not known which field of a hit is its id

    def __init__(self, spec: TargetSpec) -> None:
        self.options = options = spec.options(self.options_type)
        super().__init__(spec, options)
        self.counts = CountsReader(options)
        refuse_second_key(options.api_key, options.headers, self.key_in[0])
        self.client = self.closing.enter_context(HttpClient(options, self.key_header(spec.kind, options.api_key)))
        address, _, query = self.client.url.partition("?")
        parts = urlsplit(address if placeholders(address) else fill_url(address, {}))
        prefix, name = self.split(parts.path.rstrip("/"))
        given = {
            key: values[0] if len(values) == 1 else values
            for key, values in parse_qs(query, keep_blank_values=True).items()
        }
        is_template = self.takes_parameters and options.body is None and "query" in placeholders(query)
        if not name or placeholders(address) or ((placeholders(query) or "q" in given) and not is_template):
            raise InputError(
                f"the URL of {spec.name} must end in the name of an index or collection, and hold no query.",
                f"Write it like {spec.kind}+{parts.scheme}://{parts.netloc}/books; a query of your own goes in body.",
            )
        self.collection = unquote(name)
        self.server_url = f"{parts.scheme}://{parts.netloc}{prefix}"
        self.collection_url = f"{self.server_url}{self.folder}/{name}"
        self.url_parameters: dict[str, Any] = {} if is_template else given
        self.template = given if is_template else read_template(options.body, spec.name)
        optional = set(spec.optional) - placeholders(json_without(self.template, spec.optional))
        self.placeholders = None if self.template is None else Placeholders(self.template, spec.name, optional)
        if self.placeholders and not isinstance(self.template, dict):
            raise InputError(f"the body of the target {spec.name} is not an object.", "Give the whole request.")
        self._refuse_unused_keys()
        self._refuse_unused_parameters()

    def overrides_search_fields(self) -> str | None:
        """Names what the user wrote that decides which fields a text query searches, if anything."""
        return "a query of your own" if self.placeholders else None

    def _refuse_unused_keys(self) -> None:
        if other := "embed" if self.options.embed else self.overrides_search_fields():
            self.refuse_keys(["search_fields"], other, "Remove one of the two.")
        if self.placeholders and not self.placeholders.vector:
            self.refuse_keys(["vector_field", "ef_search", "hnsw"], "a body with no {vector}", "Remove it.")
        if self.placeholders and "ef_search" not in placeholders(self.template):
            remedy = 'Put "{ef_search}" where its value belongs, or remove it.'
            self.refuse_keys(["ef_search"], "a body with no {ef_search}", remedy)

    def _refuse_unused_parameters(self) -> None:
        names = self.url_parameters.keys()
        if self.url_names is not None and (ignored := names - self.url_names):
            raise InputError(
                f"the URL of {self.name} has the parameter {min(ignored)}, which this engine's search does not read.",
                "Take it out of the URL. A search option goes in body, and any other in the target's table.",
            )
        if self.takes_parameters and self.template:
            nested = self.template.get("params", ())  # as in Solr's JSON requests
            if twice := names & {*self.template, *nested}:
                raise InputError(
                    f"the target {self.name} has {min(twice)} in its URL and in its body, and only one can be sent.",
                    "Give it in the body alone.",
                )

    @classmethod
    def key_header(cls, kind: str, key: str | None = None) -> dict[str, str]:
        """The header that carries the API key, which by default is in KIND_API_KEY."""
        key = key or from_environment(f"{kind.upper()}_API_KEY")
        name, scheme = cls.key_in
        return {name: scheme + key} if key else {}

    def split(self, path: str) -> tuple[str, str]:
        """Returns a gateway's prefix, if any, and the collection. Users may paste a whole search URL."""
        if path.removesuffix(self.endpoint).removesuffix(self.folder):
            path = path.removesuffix(self.endpoint)
        prefix, _, name = path.rpartition("/")
        return prefix.removesuffix(self.folder), name

    def target(self) -> Target:
        store = self if isinstance(self, VectorEngine) else None
        text = self.searches_text and not (self.placeholders and self.placeholders.vector)
        vectors = store is not None and (self.placeholders is None or self.placeholders.vector)
        if not text and not vectors:
            raise InputError(
                f"the body of the target {self.name} asks for what this engine is not searched by here.",
                f"Use {'{query}' if self.searches_text else '{vector}'} in it, or make the target's kind http.",
            )
        outline = None if self.is_down else self.outline()
        return Target(
            self.name,
            self.options,
            HttpSearch(self.client, self._build, self.read, outline, self._build_for_load) if text else None,
            HttpSearch(self.client, self._build, self.read_nearest, outline, self._build_for_load) if vectors else None,
            store,
            self,
            placeholders=self.placeholders,
            pages=self._pages(),
            true_ties=self.knows_sort_key(),
            has_counts=text,
        )

    def knows_sort_key(self) -> bool:
        """Returns whether each hit's score and sort values are all that the engine orders it by."""
        return False

    def _pages(self) -> bool:
        """A request that names a page of its own can be moved only by an `{offset}` in it."""
        if self.placeholders and self.placeholders.pages:
            return True
        return _PAGING_KEYS.isdisjoint([*self.url_parameters, *(self.template or ())])

    def _build(self, query: Query | VectorQuery) -> Request:
        return self.request(self._body(query), query.k)

    def _build_for_load(self, query: Query | VectorQuery) -> Request:
        return self.request({**self.under_load, **self._body(query)}, query.k)

    def _body(self, query: Query | VectorQuery) -> dict[str, Any]:
        self.schema  # noqa: B018 (it raises if the engine could not be reached)
        if isinstance(query, VectorQuery) and query.ef_search is None:
            query = structs.replace(query, ef_search=getattr(self.options, "ef_search", None))
        if self.placeholders:
            values = self.placeholders.values(query)
            left_out = self.placeholders.left_out(values)
            body: dict[str, Any] = self._fill(
                json_without(self.template, left_out) if left_out else self.template, values, ()
            )
        else:
            if self.schema.fields is not None:  # no request can be sent from here, so the rows cannot be asked
                self.require_fields((query.params if isinstance(query, Query) else query.filter) or ())
            body = self.text_body(query) if isinstance(query, Query) else self.vector_body(query)
        if isinstance(query, Query) and query.offset and not (self.placeholders and self.placeholders.pages):
            body[self.offset_key] = query.offset
        return body

    def _fill(self, part: Any, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        if isinstance(part, dict):
            return {key: self._fill(inner, values, (*path, key)) for key, inner in part.items()}
        if isinstance(part, list):
            return [self._fill(inner, values, path) for inner in part]
        return self.fill_string(part, values, path) if isinstance(part, str) and placeholders(part) else part

    def fill_string(self, text: str, values: Mapping[str, Any], path: tuple[str, ...]) -> Any:
        """Fill one string of a template. Where the engine would parse it, the values are escaped first."""
        return fill_json(text, values)

    def text_body(self, query: Query) -> dict[str, Any]:
        raise NotImplementedError

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        raise NotImplementedError

    @abstractmethod
    def request(self, body: dict[str, Any], k: int) -> Request:
        """Returns the request for a body, with the defaults that are needed to read its reply."""

    @abstractmethod
    def read(self, response: Response) -> Answer: ...

    def outline(self) -> Outline | None:
        """Returns where a reply keeps its ids, and every flag that `read` looks at to call it whole.

        Without one, the load generator reads every reply in full.
        """
        return None

    def id_path(self, own: str, documents: str) -> str:
        """Returns the path of the engine's own ids, unless the user named a field of its documents instead."""
        return documents + self._reader.id_path().removeprefix("$") if "id" in self.options.fields else own

    def require_ids(self) -> None:
        """Raises unless hits can be known by their ids. A field that is only called `id` may be another number."""
        if self.id_doubt and "id" not in self.options.fields:
            raise InputError(
                f"it is not known which field is the id of a hit from {self.name}: {self.id_doubt}.",
                'Name it with fields = { id = "..." } in the target\'s table, or use a key that may read the schema.',
            )

    def read_nearest(self, response: Response) -> Answer:
        """As `read`, but a score is the cosine, the dot product, or minus the L2 distance."""
        return self.read(response)

    def post_search(self, body: object, **defaults: str) -> Request:
        parameters = defaults | self.url_parameters
        query = f"?{urlencode(parameters, doseq=True)}" if parameters else ""
        return json_request("POST", f"{self.collection_url}{self.endpoint}{query}", body)

    def send(self, request: Request, timeout_s: float | None = SLOW_S) -> Response:
        """Sends a request that is not a search, and tries it again after an outage."""
        for attempt in count():
            try:
                response = self.client.fetch(request, timeout_s)
                if response.outage:
                    raise response.error()
                break
            except TargetError as error:
                pause = error.retry_after_s or 0.2 * 2**attempt
                hopeless = not error.outage or error.kind == "timeout" or pause > _LONGEST_PAUSE_S
                if hopeless or attempt >= self.options.retries:
                    raise
                time.sleep(pause)
        return response

    def call(self, method: str, url: str, body: object = None) -> Any:
        return self.send(Request(method, url) if body is None else json_request(method, url, body)).json()

    def write_rows(self, method: str, url: str, rows: Sequence[Any], body: Callable[[Any], object]) -> list[Response]:
        """Sends the rows in as many requests as their size needs. `body` makes one of some of them."""
        return send_in_parts(rows, lambda part: json_request(method, url, body(part)), self.send)

    def find(self, url: str) -> Any:
        """Returns the JSON at the URL, or None if there is nothing there."""
        response = self.send(Request("GET", url), self.options.timeout_s)
        return None if response.status == 404 else response.json()

    def statistics(self, url: str) -> Any:
        """Returns the JSON at the URL, or None: a key may not be allowed to read it, and a service may hide it."""
        if self.is_down:
            return None
        response = self.send(Request("GET", url), self.options.timeout_s)
        return response.json() if response.ok else None

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline, pause = time.monotonic() + _INDEXING_S, 0.02
        while not ready():
            if time.monotonic() > deadline:
                raise TargetError("timeout", f"{self.name} was still indexing after an hour.", outage=True)
            time.sleep(pause)
            pause = min(1.0, pause * 2)
