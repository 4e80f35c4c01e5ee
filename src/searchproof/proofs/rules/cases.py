"""Single queries with what their answers must have: pins, bans, counts and an order."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from searchproof.analysis.corpus import CorpusIndex
from searchproof.config.rules import EXPECTATIONS
from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.core.limits import MAX_K
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Query, as_text
from searchproof.core.wording import clip, count, listed
from searchproof.files.queries import PARAMETER_WORDS, listed_queries, query_rows
from searchproof.files.rows import Row, without_unread_columns
from searchproof.proofs.rules.tally import Violation

DEMANDS = {
    "first": "a pinned hit comes first",
    "include": "the hits that a query must have are there",
    "never": "a banned hit is not returned",
    "min_hits": "a query gets enough hits",
    "max_hits": "a query does not get too many hits",
}
# In the name of a column that was meant as an expectation.
_TELLING_WORDS = (
    *PARAMETER_WORDS,
    *("first", "pin", "pinned", "include", "includes", "must", "expect", "expected"),
    *("never", "exclude", "excludes", "forbidden", "ban", "banned"),
    *("min", "max", "hits", "sort", "sorted"),
)


@dataclass(frozen=True)
class RuleCase:
    query: Query
    first: list[str]  # any one of them
    include: list[str]
    never: list[str]
    min_hits: int | None
    max_hits: int | None
    sorted_by: str | None

    @property
    def rules(self) -> list[str]:
        """The rules that `violations` holds this case to."""
        return [name for name in DEMANDS if getattr(self, name) not in (None, [])]

    def lacks(self, answer: Answer, index: CorpusIndex) -> Iterator[tuple[str, Violation]]:
        """Any row of its family stands for a row that must be there. A ban is of the row alone."""
        query, ids = self.query, [hit.id for hit in answer.hits[: self.query.k]]
        families, pinned = list(map(index.family_of, ids)), set(map(index.family_of, self.first))
        if self.first and not (ids and families[0] in pinned):
            wanted = " or ".join(self.first)
            rank = next((rank for rank, hit in enumerate(families, 1) if hit in pinned), None)
            found = f"is at {rank}" if rank else "was not returned"
            detail = f"{wanted} must be first, and {found}"
            yield "first", Violation(query, ids[0], f"is first; {detail}") if ids else Violation(query, None, detail)
        for hit in self.include:
            if index.family_of(hit) not in families:
                yield "include", Violation(query, hit, f"is not in the top {query.k}")
        distinct = len(set(ids))
        if self.min_hits is not None and distinct < self.min_hits:
            yield "min_hits", Violation(query, None, f"{count(distinct, 'hit')}, of at least {self.min_hits:,}")

    def unwanted(self, answer: Answer) -> Iterator[tuple[str, Violation]]:
        query, ids = self.query, [hit.id for hit in answer.hits[: self.query.k]]
        for hit in self.never:
            if hit in ids:
                yield "never", Violation(query, hit, f"is at {ids.index(hit) + 1}")
        if self.max_hits is not None and len(ids) > self.max_hits:
            for hit in ids[self.max_hits :]:
                yield "max_hits", Violation(query, hit, f"is past the {count(self.max_hits, 'hit')} allowed")


def read_cases(path: Path, k: int) -> list[RuleCase]:
    rows = list(without_unread_columns(query_rows(path, EXPECTATIONS), ["params", *EXPECTATIONS], _TELLING_WORDS))
    queries = listed_queries(path, rows)
    return [_case(row, listed.asking_for(k)) for row, listed in zip(rows, queries, strict=True)]


def ids_in_no_row(cases: Sequence[RuleCase], rows: Container[str]) -> Iterator[Finding]:
    """A ban of such an id guards nothing, and a pin of one cannot hold. It is no error, since rows come and go."""
    unknown = {hit: case for case in cases for hit in (*case.first, *case.include, *case.never) if hit not in rows}
    for hit, case in unknown.items():
        if len(parts := re.split(r"\s*[,;\s]\s*", hit)) > 1 and any(part in rows for part in parts):
            raise InputError(
                f'"{clip(hit, 80)}", in the case "{clip(case.query.text, 80)}", is no id, but it lists some.',
                f"Put | between the ids: {clip('|'.join(parts), 80)}",
            )
    if unknown:
        message = f"The cases name {count(len(unknown), 'id')} that no row of the corpus has: {listed(unknown)}."
        examples = [f'{hit}, for "{clip(case.query.text, 80)}"' for hit, case in unknown.items()]
        yield Finding("no-such-row", message, list(unknown), examples[:3], {"ids": len(unknown)})


def _case(row: Row, query: Query) -> RuleCase:
    first, include, never = (_ids(row, name) for name in ("first", "include", "never"))
    least, most = _count(row, "min_hits"), _count(row, "max_hits")
    depth = max(query.k, least or 0, 0 if most is None else most + 1)  # one more than the most would show a violation
    sorted_by = row.text("sorted_by").strip() or None
    case = RuleCase(Query(query.text, depth, query.params), first, include, never, least or None, most, sorted_by)
    if not case.rules and not sorted_by:
        raise InputError(f"{row.where} expects nothing of its query.", f"Give it one of: {listed(EXPECTATIONS, 6)}.")
    if both := set(never).intersection(first + include):
        raise InputError(f"{row.where} both wants and bans {listed(sorted(both))}.", "Take it out of one list.")
    if len(include) > depth:
        raise InputError(f"{row.where} must include {len(include)} ids, and {depth} are asked for.", "Raise --k.")
    if most is not None and max(least or 0, len(include), bool(first)) > most:
        raise InputError(f"{row.where} wants more hits than its max_hits allows.", "Correct one of them.")
    return case


def _ids(row: Row, name: str) -> list[str]:
    """Reads a list in JSON, or ids with `|` between them."""
    value, text = row.values.get(name), row.text(name).strip()
    if not isinstance(value, list):
        try:
            value = parse_json(text) if text.startswith("[") else text.split("|")
        except ValueError:
            value = [None]
    if not all(isinstance(hit, str | int | float) for hit in value):
        raise InputError(f"{row.where}: {name} is not a list of ids.", 'Write it like a7|b2, or like ["a7", "b2"].')
    return list(dict.fromkeys(filter(None, (as_text(hit).strip() for hit in value))))


def _count(row: Row, name: str) -> int | None:
    text = row.text(name).strip().removesuffix(".0")
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 9 and int(text) < MAX_K):
        raise InputError(f'{row.where}: {name} is "{clip(text, 30)}".', f"Give a whole number under {MAX_K:,}.")
    return int(text)
