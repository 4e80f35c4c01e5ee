"""Redis vector sets, which always search by cosine. `--ef-search` sets `EF`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from searchproof.config.values import Count
from searchproof.core.errors import InputError, TargetError
from searchproof.core.filters import BOUNDS, is_range
from searchproof.core.imports import import_extra
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Answer, Distance, VectorQuery
from searchproof.core.templates import fill_json, placeholders
from searchproof.targets.connections import SERVER_FULL, ConnectionCap, server_cap
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.syntax import refuse_range
from searchproof.targets.engines.base.vectors import VectorEngine, records
from searchproof.targets.options import TargetOptions
from searchproof.targets.protocols import IndexSize, Items, Target
from searchproof.targets.spec import TargetSpec

_PATH = re.compile(r"/(?:(\d+)/)?(?!\d*/?$)(.+)")  # /KEY or /DATABASE/KEY
_STRING_OR_ATTRIBUTE = re.compile(r"""(["'])(?:\\.|(?!\1).)*\1|(?<![\w.])\.([A-Za-z_][\w-]*)""")


class RedisOptions(TargetOptions, frozen=True, kw_only=True):
    url: str
    filter: str | None = None  # the user's own FILTER expression
    ef_search: Count | None = None
    hnsw: dict[str, Any] = {}  # arguments of VADD, such as M = 32 or NOQUANT = true


class Redis(VectorEngine):
    distances = ("cosine",)
    filters_lists = False

    def __init__(self, spec: TargetSpec) -> None:
        self.options = options = spec.options(RedisOptions)
        super().__init__(spec, options)
        self._driver = driver = import_extra("redis", "redis")
        try:
            parts = urlsplit(options.url)
            if not (path := _PATH.fullmatch(parts.path)):
                raise ValueError("it names no key")
            self._redis = driver.Redis.from_url(
                parts._replace(path=f"/{path[1] or 0}").geturl(),
                protocol=2,
                socket_timeout=options.timeout_s,
                socket_connect_timeout=options.timeout_s,
                max_connections=1 << 16,
                retry=driver.retry.Retry(driver.backoff.NoBackoff(), 0),  # a retry of its own would hide an outage
            )
        except ValueError as error:
            raise InputError(
                f"the URL of {spec.name} cannot be used: {error}.", "Write it like redis+redis://host:6379/0/KEY."
            ) from None
        self.closing.callback(self._redis.close)
        self._key = unquote(path[2])
        self._quantised = False

    def target(self) -> Target:
        caps, disconnect = self.connection_caps(self._caps), self._redis.connection_pool.disconnect
        return Target(
            self.name, self.options, vectors=self.search, store=self, contents=self, caps=caps, disconnect=disconnect
        )

    def _caps(self) -> list[ConnectionCap]:
        with self._errors():
            clients = self._redis.info("clients")
        most, others = clients["maxclients"], clients["connected_clients"] - 1
        return [server_cap("maxclients", most, most - others)]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        errors = self._driver.exceptions
        try:
            with self.expecting_documented_shape():
                yield
        except errors.AuthenticationError as error:
            raise TargetError("denied", f"Redis refused the login: {error}", fatal=True) from None
        except errors.TimeoutError:
            raise TargetError("timeout", f"Redis gave no answer in {self.options.timeout_s:g} s.", True) from None
        except errors.ConnectionError as error:
            if "max number of clients" in str(error):
                raise TargetError(SERVER_FULL, f"Redis answered: {error}.", True) from None
            raise TargetError("refused", f"could not reach Redis: {error} Is it running?", True) from None
        except errors.RedisError as error:
            hint = " Vector sets need Redis 8." if "unknown command" in str(error) else ""
            raise TargetError("rejected", f"Redis answered: {error}.{hint}") from None

    def _call(self, command: str, *arguments: Any) -> Any:
        with self._errors():
            return self._redis.execute_command(command, self._key, *arguments)

    def _call_each(self, command: str, calls: Sequence[Sequence[Any]]) -> Any:
        with self._errors(), self._redis.pipeline(transaction=False) as pipeline:
            for arguments in calls:
                pipeline.execute_command(command, self._key, *arguments)
            return pipeline.execute()

    def inspect(self) -> Schema | None:
        if not (pairs := self._call("VINFO")):
            return None
        info = dict(zip(pairs[::2], pairs[1::2], strict=True))
        self._quantised = info[b"quant-type"] != b"f32"
        dim, given_dim = info[b"vector-dim"], info.get(b"projection-input-dim")
        reduced = f"the set was made with REDUCE, so it keeps only {dim} of their {given_dim} dimensions"
        return Schema(dim=given_dim or dim, distance="cosine", unmeasurable=reduced if given_dim else None)

    def search(self, query: VectorQuery) -> Answer:
        arguments: list[Any] = ["FP32", query.vector.astype("<f4").tobytes(), "WITHSCORES", "COUNT", query.k]
        if ef_search := query.ef_search or self.options.ef_search:
            arguments += ["EF", ef_search]
        if expression := self._expression(query.filter or {}):
            arguments += ["FILTER", expression]
        reply = self._call("VSIM", *arguments)
        if not reply and not self._call("EXISTS"):  # a missing key answers as an empty set does
            raise TargetError("missing", f'Redis has no key "{self._key}".', fatal=True)
        ids = reply[::2]
        documents = self._documents(ids) if self.wants_documents else [{}] * len(ids)
        cosines = [2 * float(score) - 1 for score in reply[1::2]]
        return Answer(self.hits(zip(ids, cosines, documents, strict=True)))

    def _expression(self, wanted: Mapping[str, Any]) -> str:
        """The user's expression, and a condition for each field that it has no place for."""
        own = re.sub(r"""(["'])(\{\w+\})\1""", r"\2", self.options.filter or "")
        literals = {name: _literal(wanted[name]) for name in wanted.keys() & placeholders(own)}
        conditions = [f"({fill_json(own, literals)})"] if own else []
        for name in sorted(wanted.keys() - literals.keys()):
            value, attribute = wanted[name], _attribute(name)
            if is_range(value):
                conditions += [f"{attribute} {BOUNDS[bound]} {_literal(limit)}" for bound, limit in value.items()]
            else:
                conditions.append(f"{attribute} {'in' if isinstance(value, list) else '=='} {_literal(value)}")
        return " and ".join(conditions)

    def fields_read_by(self, names: set[str]) -> set[str]:
        own = {attribute for _, attribute in _STRING_OR_ATTRIBUTE.findall(self.options.filter or "") if attribute}
        return own | (names - placeholders(self.options.filter))

    def _documents(self, ids: Sequence[bytes]) -> list[dict[str, Any]]:
        with self.expecting_documented_shape():
            return [
                dict(parse_json(member or "{}")) for member in self._call_each("VGETATTR", [[member] for member in ids])
            ]

    def count(self) -> int:
        return int(self._call("VCARD"))

    def index_size(self) -> IndexSize | None:
        with self._errors():
            size = self._redis.memory_usage(self._key)
        return IndexSize(size, "the set in memory, with its vectors and attributes") if size else None

    def caveat(self) -> str | None:
        if self._quantised:
            return "Redis keeps these vectors quantised; --existing sees only those, and not what quantising lost."
        return None

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        """A vector set comes into being with its first vector."""
        for name in fields:
            _attribute(name)

    def insert(self, items: Items) -> None:
        given = [(name, value) for name, value in self.options.hnsw.items() if value is not False]
        graph = [word for name, value in given for word in ([name] if value is True else [name, value])]
        calls = [
            ["FP32", vector.tobytes(), row_id, *graph, "SETATTR", json.dumps(fields, ensure_ascii=False)]
            for vector, (row_id, _, fields) in zip(items.vectors.astype("<f4"), records(items), strict=True)
        ]
        self._call_each("VADD", calls)

    def delete(self, ids: Sequence[int]) -> None:
        self._call_each("VREM", [[row_id] for row_id in ids])

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        for ids in self._members():
            held = self._call_each("VEMB", [[member] for member in ids]) if vectors else [None] * len(ids)
            rows = zip(ids, self._documents(ids), held, strict=True)
            yield [StoredRow(row_id, fields, vector and list(map(float, vector))) for row_id, fields, vector in rows]

    def _members(self) -> Iterator[list[bytes]]:
        try:
            ids = self._call("VRANGE", "-", "+", PAGE)
        except TargetError as error:
            if error.kind != "rejected":
                raise
            ids = sorted(self._call("VRANDMEMBER", self.count()))  # before 8.4, the only way to list them
            yield from (ids[start : start + PAGE] for start in range(0, len(ids), PAGE))
            return
        while ids:
            yield ids
            ids = self._call("VRANGE", b"(" + ids[-1], "+", PAGE)


def _attribute(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise InputError(f'Redis cannot filter on "{name}".', "Name an attribute at the top level.")
    return f".{name}"


def _literal(value: Any) -> str:
    refuse_range(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, str):
        return json.dumps(int(value) if isinstance(value, bool) else value)
    # A backslash shields the next character, but stays in the string: so nothing can be escaped.
    for quote in "\"'":
        if re.fullmatch(rf"(?:[^{quote}\\]|\\.)*", value, re.DOTALL):
            return f"{quote}{value}{quote}"
    raise TargetError("unsendable", f"a Redis filter has no way to hold the quotes in {value!r}.")
