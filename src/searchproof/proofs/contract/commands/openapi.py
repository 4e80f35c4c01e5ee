"""`contract openapi` infers an OpenAPI document for the HTTP routes from all their recorded answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from genson import SchemaBuilder
from msgspec import UNSET

from searchproof.config.contract import OpenapiSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.jsonpath import DOTTED
from searchproof.core.report import Report, Verdict
from searchproof.core.secrets import is_credential
from searchproof.core.templates import fill_json, placeholders
from searchproof.core.wording import count
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.writing import write_json
from searchproof.proofs.contract.store.canonical import decode
from searchproof.proofs.contract.store.commit import writing
from searchproof.proofs.contract.store.golden import GoldenRecord, open_golden, read_meta
from searchproof.proofs.contract.suites.route import Route
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TITLE = "Recorded contract"
_JSON, _TEXT = "application/json", "text/plain"


class _Operation:
    """One method on one path. Its request schema comes from accepted cases, since the others are wrong on purpose."""

    def __init__(self, path_names: list[str]) -> None:
        self.answers = 0
        self._path_names = path_names
        self._accepted = 0
        self._parameters: defaultdict[tuple[str, str], Any] = defaultdict(_builder)
        self._given: Counter[tuple[str, str]] = Counter()
        self._body: Any = None
        self._responses: defaultdict[str, defaultdict[str, Any]] = defaultdict(lambda: defaultdict(_builder))

    def add(self, suite: Suite, route: Route, record: GoldenRecord) -> None:
        self.answers += 1
        self._add_response(suite, record)
        if record.refused:
            return
        args = decode(record.args)
        self._accepted += 1
        for location, value in self._values(route, args):
            self._parameters[location].add_object(value)
            self._given[location] += 1
        if (payload := route.payload(args)) is not None:
            self._body = self._body or _builder()
            self._body.add_object(payload)

    def described(self) -> dict[str, Any]:
        locations = dict.fromkeys([*(("path", name) for name in self._path_names), *self._parameters])
        parameters = [
            {
                "name": name,
                "in": where,
                "required": where == "path" or self._given[where, name] >= self._accepted,
                "schema": self._parameters[where, name].to_schema(),
            }
            for where, name in locations
        ]
        body = self._body and {"required": True, "content": _content({_JSON: self._body})}
        responses = {
            status: {"description": f"As recorded, with status {status}."}
            | ({"content": _content(media_types)} if media_types else {})
            for status, media_types in sorted(self._responses.items())
        }
        parts = {"parameters": parameters, "requestBody": body, "responses": responses}
        return {name: part for name, part in parts.items() if part}

    def _values(self, route: Route, args: dict[str, Any]) -> Iterator[tuple[tuple[str, str], Any]]:
        for name, placeholder in zip(self._path_names, _PLACEHOLDER.findall(_public_path(route)), strict=True):
            yield ("path", name), args.get(placeholder, "")
        for parameter in route.parameters:
            name, _, template = parameter.partition("=")
            if "${" in template or (is_credential(name) and not placeholders(template)):
                yield ("query", unquote(name)), ""
            elif all(args.get(placeholder) is not None for placeholder in placeholders(template)):
                value = fill_json(template, args)
                yield ("query", unquote(name)), "" if isinstance(value, dict | list) else value

    def _add_response(self, suite: Suite, record: GoldenRecord) -> None:
        """A record made in-process stands for a 200, or for an error whose status and body are not known."""
        media_types = self._responses[str(record.status or ("4XX" if record.refused else 200))]
        if record.text:
            media_types[_TEXT].add_object("")
        elif record.result is not UNSET:
            path = "$" if record.refused else suite.http_select or "$"
            builder = media_types[_JSON]
            if DOTTED.fullmatch(path):  # the body cannot be rebuilt from any other kind of selection
                builder.add_object(_wrapped(record.result, path))


def openapi(settings: OpenapiSettings) -> Report:
    suites = chosen_suites(settings)
    # `/a/{x}` and `/a/{y}` are one path, which goes by the first of its spellings.
    spellings: dict[str, str] = {}
    operations: dict[tuple[str, str], _Operation] = {}
    with writing(settings.root, settings.dir):
        read_meta(settings.dir)
        for suite in suites:
            if route := suite.route:
                path = spellings.setdefault(_PLACEHOLDER.sub("{}", _public_path(route)), _public_path(route))
                with open_golden(settings.dir, suite.name) as golden:
                    for record in golden:
                        if (path, route.method) not in operations:
                            operations[path, route.method] = _Operation(_PLACEHOLDER.findall(path))
                        operations[path, route.method].add(suite, route, record)
        if not operations:
            raise InputError("no recorded suite has an http route.", 'Add http = "GET /path" to one, and record it.')
        if not may_replace(settings.dir / "openapi.json", _TITLE):
            raise not_ours(settings.dir / "openapi.json", "Move it out of the contract's folder.")
        write_json(settings.dir / "openapi.json", _document(operations))
    answers = sum(operation.answers for operation in operations.values())
    rows: list[list[Cell]] = [
        [f"{method} {path}", operation.answers, ", ".join(operation.described()["responses"])]
        for (path, method), operation in operations.items()
    ]
    return Report(
        proof="contract.openapi",
        target=str(settings.dir),
        verdict=Verdict.PASS,
        headline=f"{count(len(rows), 'route')} from {count(answers, 'answer')}, in {settings.dir / 'openapi.json'}",
        metrics={"routes": len(rows), "records": answers},
        tables=[Table("Routes", ["route", "answers", "statuses"], rows)],
    )


def _document(operations: dict[tuple[str, str], _Operation]) -> dict[str, Any]:
    paths: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for path, method in sorted(operations):
        paths[path][method.lower()] = operations[path, method].described()
    info = {"title": _TITLE, "version": "1", "description": "Inferred from recorded answers."}
    return {"openapi": "3.1.0", "info": info, "paths": paths}


def _public_path(route: Route) -> str:
    """Returns the path with each `${NAME}` as a parameter, since the caller must supply it."""
    return route.path.replace("${", "{")


def _builder() -> Any:
    return SchemaBuilder(schema_uri=None)


def _content(builders: dict[str, Any]) -> dict[str, Any]:
    return {media: {"schema": builder.to_schema()} for media, builder in sorted(builders.items())}


def _wrapped(value: Any, path: str) -> Any:
    for key in reversed(path.split(".")[1:]):
        value = {key: value}
    return value
