"""A target's answer as the result of a record, for a suite in the short form."""

from typing import Any

from searchproof.config.rules import SORT as SORT_PARAMETER
from searchproof.core.filters import is_number
from searchproof.core.search import Answer, Hit, as_text
from searchproof.proofs.contract.store.canonical import as_json, decode
from searchproof.proofs.contract.suites.answers import SORT
from searchproof.proofs.contract.suites.suite import Suite

_PLAIN = (str, int, float, bool, type(None))
_SHORTEST_EMBEDDING = 32


def ranking_only(answer: Answer) -> Any:
    return as_json({"results": list(map(_ranked, answer.hits))})


def whole_reply(answer: Answer, case: bytes, suite: Suite) -> Any:
    """Under a sort whose column is known, hits with one value in it tie, whatever their scores."""
    sort = (decode(case).get("params") or {}).get(SORT_PARAMETER) if suite.sort_values else None
    value_of = suite.sort_values.get(as_text(sort))
    hits = [_fields(hit) | _ranked(hit) for hit in answer.hits]
    if value_of:
        hits = [own | {"score": None, SORT: [value_of(hit.id)]} for hit, own in zip(answer.hits, hits, strict=True)]
    counts = {"total": answer.total, "facets": answer.facets}
    return as_json({"results": hits} | {name: part for name, part in counts.items() if part is not None})


def _ranked(hit: Hit) -> dict[str, Any]:
    return {"id": hit.id, "score": hit.score} | ({SORT: hit.sort} if hit.sort else {})


def _fields(hit: Hit) -> dict[str, Any]:
    """Leaves out the score under another name, `text` where it only repeats a field, and what JSON cannot hold."""
    fields = {str(name): value for name, value in hit.fields.items() if _is_data(value)}
    if "text" in fields and list(fields.values()).count(fields["text"]) > 1:
        del fields["text"]
    return {name: value for name, value in fields.items() if not (is_number(value) and value == hit.score)}


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple):
        is_an_embedding = len(value) >= _SHORTEST_EMBEDDING and isinstance(value[0], float)
        return not is_an_embedding and all(map(_is_data, value))
    return all(map(_is_data, value.values())) if isinstance(value, dict) else isinstance(value, _PLAIN)
