"""Finds the ranking in an answer, by the suite's rule."""

from collections.abc import Sequence
from typing import Any

from searchproof.analysis.ranking import Entry, entries_of
from searchproof.config.contract import RankingRule
from searchproof.core.jsonpath import finder
from searchproof.core.search import as_text
from searchproof.proofs.contract.canonical import is_number


def hit_lists(result: Any, rule: RankingRule) -> list[list[Any]]:
    if not isinstance(result, dict | list):
        return []
    return [found for found in finder(rule.hits.removesuffix("[*]"))(result) if isinstance(found, list)]


def entries(hits: Sequence[Any], rule: RankingRule) -> list[Entry] | None:
    """Hits may be objects, (id, score) pairs or bare ids. None if one of them has no id."""
    read = []
    for hit in hits:
        if isinstance(hit, dict):
            name, score = _field(hit, rule.id), _field(hit, rule.score)
        else:
            name, score = [*hit, None, None][:2] if isinstance(hit, list) else (hit, None)
        if name is None or isinstance(name, dict | list):
            return None
        read.append((as_text(name), score if is_number(score) else None, hit))
    return entries_of(read)


def score_path(hit: Any, rule: RankingRule) -> str:
    """Where the score is, from the hit."""
    if isinstance(hit, list):
        return "[1]"
    return rule.score[1:] if rule.score.startswith("$") else f".{rule.score}"


def _field(hit: dict[str, Any], name: str) -> Any:
    """By its key, a dotted path or a JSONPath."""
    if name in hit:
        return hit[name]
    if name.startswith("$"):
        return next(iter(finder(name)(hit)), None)
    head, _, rest = name.partition(".")
    return _field(hit[head], rest) if isinstance(hit.get(head), dict) else None
