"""A small search system to hold to a contract, as a function and as a deploy."""

import json
from pathlib import Path

from searchproof.api.execute import execute, prepare
from tests.support.files import write_jsonl

CASES = [{"q": "shoes", "k": 4}, {"q": "ਸਚੁ", "k": 2}, {"q": "", "k": 4}]
SCORES = [9.5, 8.0, 8.0, 5.25, 5.25, 5.25, 1.0]


def search(q, k=4):
    if not q:
        raise ValueError("the query is empty")
    hits = [{"id": f"a{n}", "score": score, "text": f"{q} number {n}"} for n, score in enumerate(SCORES, 1)]
    return {"tier": "exact", "results": hits[:k]}


def served(seen, function=search):
    """The function as `web_server` wants it."""
    try:
        return function(seen.query["q"], int(seen.query.get("k", 4)))
    except ValueError as error:
        return 400, {"error": str(error)}


def altered(change):
    """`search`, with `change(answer)` applied in place."""

    def function(q, k=4):
        answer = search(q, k)
        change(answer)
        return answer

    return function


def contract(command, /, **given):
    name = f"contract.{command}"
    return execute(name, prepare(name, given))


def suite(call=search, cases=CASES, name="search", **table):
    """The `suites` setting, for one suite."""
    return {name: {"cases": write_jsonl(f"{name}.jsonl", cases), "call": call, **table}}


def golden(name="search"):
    return [json.loads(line) for line in Path(f"contract/golden_{name}.ndjson").read_bytes().splitlines()]


def files(folder="contract"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*") if path.is_file()}


def counts(report):
    return tuple(report.metrics[name] for name in ("identical", "equivalent", "changed", "errors"))


def kinds(report):
    return [finding.kind for finding in report.findings]


def has_data(finding, **expected):
    """Returns whether the finding's data has these values, whatever else it has."""
    return {key: finding.data[key] for key in expected if key in finding.data} == expected
