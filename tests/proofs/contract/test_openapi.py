"""The inferred document is valid, and fits every answer that was recorded."""

import json
from pathlib import Path

import jsonschema
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from searchproof import InputError
from tests.support.contracts import contract, golden, suite
from tests.support.web import web_server

ANSWERS = {
    "a": {"results": [{"id": "x", "score": 1, "note": None}], "next": 2},
    "b": {"results": [{"id": "y", "score": 0.5, "note": "sale"}]},
    "c": {"results": []},
    "": (400, {"error": "empty"}),
}


def inferred(suites):
    contract("openapi", suites=suites)
    document = json.loads(Path("contract/openapi.json").read_bytes())
    OpenAPIV31SpecValidator(document).validate()
    return document["paths"]


def schema(part):
    return part["content"]["application/json"]["schema"]


def test_parameters_statuses_and_optional_and_nullable_fields_come_from_all_answers():
    cases = [{"q": "a", "k": 1}, {"q": "b"}, {"q": "c"}, {"q": "", "k": "wrong"}]
    suites = suite(None, cases, http="GET /search?q={q}&limit={k}")
    with web_server(lambda seen: ANSWERS[seen.query["q"]]) as url:
        contract("record", suites=suites, base=url)
    operation = inferred(suites)["/search"]["get"]
    assert operation["parameters"] == [
        {"name": "q", "in": "query", "required": True, "schema": {"type": "string"}},
        {"name": "limit", "in": "query", "required": False, "schema": {"type": "integer"}},
    ]
    assert list(operation["responses"]) == ["200", "400"]
    body = schema(operation["responses"]["200"])
    assert body["required"] == ["results"]
    hit = body["properties"]["results"]["items"]["properties"]
    assert (hit["score"], hit["note"]) == ({"type": "number"}, {"type": ["null", "string"]})
    for record in golden():
        jsonschema.validate(record["result"], schema(operation["responses"][str(record["status"])]))


def test_paths_bodies_and_selections_are_described():
    suites = (
        suite(name="one", http="GET /doc/{q}", http_select="$.data.found")
        | suite(lambda n: n, [{"n": 1}], "two", http="DELETE /doc/{n}")
        | suite(name="three", http="POST /search", body={"text": "{q}", "size": "{k}"})
        | suite(cases=[{"q": ""}], name="four", http="GET /refused/{q}")
    )
    contract("record", suites=suites)
    paths = inferred(suites)
    assert {path: list(methods) for path, methods in paths.items()} == {
        "/doc/{q}": ["delete", "get"],
        "/refused/{q}": ["get"],
        "/search": ["post"],
    }
    assert list(paths["/doc/{q}"]["get"]["responses"]) == ["200", "4XX"]
    assert schema(paths["/doc/{q}"]["get"]["responses"]["200"])["properties"]["data"]["required"] == ["found"]
    assert schema(paths["/search"]["post"]["requestBody"])["properties"]["size"] == {"type": "integer"}


def test_a_contract_with_no_route_has_no_document():
    contract("record", suites=suite())
    with pytest.raises(InputError, match="no recorded suite has an http route"):
        contract("openapi", suites=suite())
