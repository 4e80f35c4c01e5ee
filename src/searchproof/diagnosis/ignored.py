"""Finds the words and symbols that a target drops from a query. No edit repairs that: it shows as making no difference.

Every engine drops some, such as "the" and a comma, so that alone is no cause. A part is blamed only if the wanted row
holds it and the hit that took its place does not, and if the passing queries hardly have it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.core.report import Finding
from searchproof.core.search import Query
from searchproof.core.stats import is_more_often
from searchproof.core.wording import clip, count, listed
from searchproof.core.words import lower, symbols_in
from searchproof.diagnosis.cases import FailingCase, quoted_query
from searchproof.diagnosis.features import what_all_have
from searchproof.diagnosis.trials import DeepPlace, Trials

_DIGITS = re.compile(r"\d+")
_EDGES = ".,;:!?()[]\"'"


class _Part(NamedTuple):
    by: str  # word or character
    value: str

    def is_in(self, text: str) -> bool:
        return self.value in (text if self.by == "character" else _chunks(text))


class _Shown(NamedTuple):
    number: int
    case: FailingCase
    without: str  # the query that gets the same answer


def ignored_parts(
    trials: Trials, failing: Mapping[int, tuple[FailingCase, DeepPlace]], passing: Sequence[Query]
) -> Iterator[tuple[Finding, list[int]]]:
    """Yields a finding for the words and one for the symbols, each with its cases."""
    suspects: defaultdict[_Part, list[_Shown]] = defaultdict(list)
    for number, (case, standing) in failing.items():
        for part, without in dict(_suspects(trials, case, standing)).items():
            suspects[part].append(_Shown(number, case, without))
    in_passing = {part: sum(part.is_in(query.text) for query in passing) for part in suspects}

    def is_evident(part: _Part) -> bool:
        was_the_whole_query = any(not shown.without for shown in suspects[part])
        return was_the_whole_query or is_more_often(len(suspects[part]), len(failing), in_passing[part], len(passing))

    def shown_for(part: _Part) -> list[_Shown]:
        return [
            one for one in suspects[part] if _makes_no_difference(trials, one.case, one.without, failing[one.number][1])
        ]

    for by in ("word", "character"):
        parts = [part for part in suspects if part.by == by]
        proven = {part: cases for part in parts if is_evident(part) and (cases := shown_for(part))}
        if proven:  # the target drops such things, so a part that no passing query has needs no more evidence
            rest = (part for part in parts if part not in proven and not in_passing[part])
            proven |= {part: cases for part in rest if (cases := shown_for(part))}
            yield _finding(by, proven, trials.titles), [shown.number for cases in proven.values() for shown in cases]


def is_lost_to(lost: Finding, trials: Trials, case: FailingCase, standing: DeepPlace) -> bool:
    """Returns whether a lost capability takes a part out of the query that would have brought the row up."""
    text = case.query.text
    if lost.data["capability"] == "digits":
        without = " ".join(_DIGITS.sub(" ", text).split())
    elif lost.data["capability"] == "long-queries" and "limit" in lost.data:
        without = " ".join(text.split()[: lost.data["limit"]])
    else:
        return False
    is_telling = not set(_telling(trials, case, standing)).issubset(_chunks(without))
    return is_telling and _makes_no_difference(trials, case, without, standing)


def _telling(trials: Trials, case: FailingCase, standing: DeepPlace) -> list[str]:
    """Returns the query's words that tell the wanted row from a hit above it."""
    above = standing.hits[: min(standing.rank - 1 if standing.rank else case.top, case.top)]
    rivals = [_chunks(" ".join(trials.texts_of(hit.id).values())) for hit in above]
    held = _chunks(trials.index.text_of(case.rows[0]) or "")
    own = (chunk for chunk in dict.fromkeys(_chunks(case.query.text)) if chunk in held)
    return [chunk for chunk in own if not rivals or any(chunk not in rival for rival in rivals)]


def _suspects(trials: Trials, case: FailingCase, standing: DeepPlace) -> Iterator[tuple[_Part, str]]:
    """Yields each telling part of the query, with the query that lacks it."""
    typed = _chunks(case.query.text)
    for chunk in _telling(trials, case, standing):
        for symbol in symbols_in(chunk):
            yield _Part("character", symbol), " ".join(case.query.text.replace(symbol, " ").split())
        if not symbols_in(chunk):
            yield _Part("word", chunk), " ".join(other for other in typed if other != chunk)


def _makes_no_difference(trials: Trials, case: FailingCase, without: str, standing: DeepPlace) -> bool:
    if not without or not standing.hits:
        return not without and not standing.hits
    answer, _ = trials.experiments.ask_deeply(structs.replace(case.query, text=without))
    return [(hit.id, hit.score) for hit in answer.hits] == [(hit.id, hit.score) for hit in standing.hits]


def _chunks(text: str) -> list[str]:
    return [chunk.strip(_EDGES) for chunk in lower(text).split()]


def _finding(by: str, proven: Mapping[_Part, list[_Shown]], titles: Titles) -> Finding:
    values = [part.value for part in proven]
    quoted, cases = listed((f'"{clip(value, 30)}"' for value in values), 8), sum(map(len, proven.values()))
    # From outside, a word that is dropped from a query looks the same as one that the index has in another form.
    what = f"These symbols are dropped: {quoted}."
    if by == "word":
        what = (
            f"These words have no effect, as if they were stop words or not indexed: {quoted}.{what_all_have(values)}"
        )
    examples = [_example(shown[0], titles) for shown in proven.values()]
    ids = list(dict.fromkeys(shown.case.rows[0] for all_shown in proven.values() for shown in all_shown))
    message = f"{what} The rows that hold them are lost in {count(cases, 'case')}."
    return Finding("ignored-in-query", message, ids, examples[:3], {"by": by, "values": values, "cases": cases})


def _example(shown: _Shown, titles: Titles) -> str:
    query, row = quoted_query(shown.case.query), titles.label(shown.case.rows[0])
    if shown.without:
        return f'{query} gets the answer to "{clip(shown.without, 80)}", and so loses {row}'
    return f"{query} finds nothing, though {row} has it"
