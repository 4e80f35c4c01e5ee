"""The table of what an engine can do."""

from collections.abc import Collection, Mapping
from typing import Any

from rapidfuzz.distance import Prefix

from searchproof.analysis.titles import Titles
from searchproof.core.evidence import Axis, Cell, Chart, Column, Estimate, Point, Series, Table
from searchproof.core.report import Finding
from searchproof.core.stats import share_interval
from searchproof.core.wording import SEARCHABLE, clip, count, listed, one_line
from searchproof.proofs.recall.capabilities.baseline import CapabilityBaseline
from searchproof.proofs.recall.capabilities.columns import FIELD
from searchproof.proofs.recall.capabilities.limits import LONG_QUERY
from searchproof.proofs.recall.capabilities.measure import Measured
from searchproof.proofs.recall.capabilities.pairs import Pair

MEANINGS = {
    "case": "a word in other case",
    "accents": "a word without its accents",
    "stemming": "a word with another ending",
    "typos": "a word with one typo",
    "prefixes": "the start of a word",
    "word-order": "words in another order",
    "extra-words": "a query with an extra word",
    "all-words": "only the query with no extra word",
    "stop-words": "a query with a stop word, or of one common word,",
    "phrases": "only the phrase in its own order",
    "symbols": "a name with its symbol, such as C++,",
    "punctuation": "a word in punctuation",
    "digits": "a number",
    "model-numbers": "a model number joined or split",
    "unspaced-text": "part of a clause with no spaces",
    "synonyms": "a synonym",
    "long-queries": "a word at the end of a long query",
    "long-texts": "a word from the end of a long text",
}
FEWEST_PAIRS = 5  # three pairs prove nothing
REQUIRED, YES, NO = 0.5, 0.85, 0.15


def is_told(name: str, measured: Measured) -> bool:
    """The synonyms are all of the user's own, and no sample, so any number of them will do."""
    return measured.pairs >= (1 if name == "synonyms" else FEWEST_PAIRS)


def metrics(measured: Mapping[str, Measured]) -> dict[str, Any]:
    return {
        name: {"pairs": found.pairs, "rate": found.rate} | ({"limit": found.limit} if name.startswith("long-") else {})
        for name, found in measured.items()
    }


def meaning_of(name: str) -> str:
    return MEANINGS.get(name) or f"a word of the {name.removeprefix(FIELD)} column"


def table(measured: Mapping[str, Measured], words: Collection[str], titles: Titles, *, sentences: bool) -> Table:
    """`words` are those of the corpus."""
    rows: list[list[Cell]] = []
    for name, found in measured.items():
        if is_told(name, found):
            estimate = Estimate(found.rate or 0, share_interval(len(found.working), found.pairs))
            pairs = found.working if (found.rate or 0) >= REQUIRED else found.failing
            example = max(pairs, key=lambda pair: _has_a_real_stem(pair, words)) if name == "stemming" else pairs[0]
            tried = meaning_of(name).rstrip(",") + ("" if name == "long-queries" else f": {_shown(example)}")
            row = clip(titles.of(example.wanted.row or ""), 40) or example.wanted.row
            rows.append([name, _answer(name, found), estimate, found.pairs, tried, row])
    unmade = [name for name, found in measured.items() if not found.made and name != "synonyms"]
    untold = [name for name, found in measured.items() if found.made and not is_told(name, found)]
    notes = ["A pair is a query that finds a row, and the same query with one change."]
    notes += ["Each query is a sentence, since the target does not find a row by one word."] if sentences else []
    notes += [f"The corpus gives no pairs for: {listed(unmade, 30)}."] if unmade else []
    notes += [f"Too few pairs to tell: {listed(untold, 30)}."] if untold else []
    notes += [] if "synonyms" not in measured or measured["synonyms"].made else ["Give --synonyms to try those."]
    return Table(
        "What it can do",
        ["capability", "works", Column("rate", "share"), "pairs", "what was tried", "to find"],
        rows,
        " ".join(notes),
    )


def chart(measured: Mapping[str, Measured], baseline: CapabilityBaseline | None) -> list[Chart]:
    def bar(name: str, working: int, pairs: int) -> Point:
        interval = share_interval(working, pairs)
        return Point(name, working / pairs, interval.low, interval.high)

    told = {name: found for name, found in measured.items() if is_told(name, found)}
    series = [Series("now", [bar(name, len(found.working), found.pairs) for name, found in told.items()])]
    if baseline:
        earlier = {name: before for name, before in baseline.capabilities.items() if name in told and before.pairs}
        series.append(Series("baseline", [bar(name, before.working, before.pairs) for name, before in earlier.items()]))
    return [Chart("What it can do", "bars", series, y=Axis("pairs that work", "share"))] if told else []


def failing_pairs(measured: Mapping[str, Measured]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            name,
            clip(pair.control, SEARCHABLE),
            clip(_shown(pair) if pair.excluded or pair.unlike else pair.variant, SEARCHABLE),
            pair.wanted.row,
            one_line(pair.wanted.text or "", 300),
        ]
        for name, found in measured.items()
        for pair in found.failing
    ]
    columns = ["capability", "this finds the row", "this does not", "id", "row"]
    return [Table("Pairs that fail", columns, rows, detail=True)] if rows else []


def headline(measured: Mapping[str, Measured]) -> str:
    told = {name: found.rate or 0 for name, found in measured.items() if is_told(name, found)}
    lacking = [name for name, rate in told.items() if rate < REQUIRED]
    if not told:
        return "Too few rows were found to tell anything"
    return f"{len(told) - len(lacking)} of {count(len(told), 'capability')} work" + (
        f"; weak or missing: {listed(lacking, 6)}" if lacking else ""
    )


def untried_synonyms(listed_pairs: Collection[tuple[str, str]], tried: Collection[Pair]) -> list[Finding]:
    untried = sorted({*listed_pairs} - {(pair.variant, pair.control) for pair in tried})
    names = [f"{typed} => {meant}" for typed, meant in untried]
    message = (
        f"{len(untried):,} of {count(len({*listed_pairs}), 'synonym')} were not tried, since no row has the meaning "
        f"and lacks the word: {listed(names)}."
    )
    return [Finding("untried", message, names, data={"synonyms": len(untried)})] if untried else []


def _answer(name: str, measured: Measured) -> str:
    if measured.limit:
        return f"only the first {measured.limit:,} words"
    rate = measured.rate or 0
    if name == "long-queries" and rate >= YES:
        return f"yes, past {LONG_QUERY} words"
    return "yes" if rate >= YES else "no" if rate <= NO else "partly"


def _has_a_real_stem(pair: Pair, words: Collection[str]) -> tuple[bool, bool]:
    """An ending is changed by rule, which makes "flatbing" of "flatbed". The likeliest word is one of two tenses."""
    control, variant = (" ".join(own).lower() for own in _differing(pair))
    stem = control[: Prefix.similarity(control, variant)]
    return stem != control and (stem in words or f"{stem}e" in words), stem != control


def _differing(pair: Pair) -> tuple[list[str], list[str]]:
    control, variant = pair.control.split(), pair.variant.split()
    return [word for word in control if word not in variant], [word for word in variant if word not in control]


def _shown(pair: Pair) -> str:
    """Returns the words in which the two queries differ."""
    if further := pair.excluded or pair.unlike:
        return f'"{clip(pair.variant, 30)}", but not "{clip(further, 30)}"'
    if pair.place:
        return f'"{clip(pair.variant, 40)}", which is word {pair.place:,}'
    old, new = map(" ".join, _differing(pair))
    if old and new and " " not in old:
        return f'"{clip(new, 24)}" for "{clip(old, 24)}"'
    return f'"{clip(pair.variant, 40)}"'
