"""When rankings move, compares the hits that rose with those that fell: by column, by length, and by field matched.

Each query gives one pair: the first hit that was overtaken, and the hit that overtook it. A trait is named if nearly
every pair differs in it the same way. Only the clearest is named, since the hit that fell was once the better match,
and so tends to differ a little in everything. It is a correlation, and is worded as one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple, TypeAlias

from searchproof.analysis.corpus import CorpusIndex, index_of
from searchproof.analysis.ordered import EMPTY, labels_of, position_of
from searchproof.analysis.titles import Titles
from searchproof.analysis.vocabulary import text_cells
from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.stats import RARELY_BY_CHANCE, sign_p_value
from searchproof.core.wording import clip, quoted
from searchproof.core.words import stems, words
from searchproof.files.corpus import Corpus

Row: TypeAlias = Mapping[str, Any]

_MOST_PAIRS, _FEWEST_PAIRS = 500, 8
# Of the pairs that differ. A change of one weight moves hits only one way, and only churn moves any the other way. With
# more against it, a trait is just what decides once something else has stopped counting.
_ONE_WAY = 0.95
_MOST_PAIRS_DIFFER = 0.6
_LENGTH_RATIO = 1.5


class Overtaking(NamedTuple):
    query: str
    fell: str
    rose: str


class _RowsThatSwapped(NamedTuple):
    query: str
    fell: Row
    rose: Row


class _Tendency(NamedTuple):
    sentence: str
    facts: dict[str, Any]
    agreeing: int
    opposed: int


def what_rose(overtakings: Iterable[Overtaking], corpus: Corpus | None) -> Finding | None:
    moves = list({move[1:]: move for move in overtakings}.values())  # one swap may show in many forms of a query
    if len(moves) < _FEWEST_PAIRS:
        return None
    label = Titles(corpus).label
    [(hit, times)] = Counter(move.rose for move in moves).most_common(1)
    if times > len(moves) / 2:
        message = f"One hit rose in {times:,} of the {len(moves):,} rankings that moved: {label(hit)}."
        return Finding("dominant-hit", message, [hit], data={"cases": times})
    # A hit that rises for many queries is still one piece of evidence.
    moves = list({move.fell: move for move in {move.rose: move for move in moves}.values()}.values())
    moves = [moves[n] for n in evenly(range(len(moves)), _MOST_PAIRS)]
    index = index_of(corpus) if corpus else CorpusIndex(None)
    rows = {name: index.cells_of(name) for move in moves for name in (move.fell, move.rose) if name in index.row_of}
    moves = [move for move in moves if move.fell in rows and move.rose in rows]
    if corpus is None or len(moves) < _FEWEST_PAIRS:
        return None
    pairs = [_RowsThatSwapped(move.query, rows[move.fell], rows[move.rose]) for move in moves]
    columns = list(dict.fromkeys(name for pair in pairs for name in pair.rose))
    families = [*(_by_column(pairs, name) for name in columns), _by_field(pairs, corpus), _by_length(pairs, corpus)]
    clear = [trait for family in families for trait in family if _is_clear(trait, len(pairs), len(families))]
    if not clear:
        return None
    # Of equals, the first is named: a boost on a column also lifts weak matches, but not the other way round.
    best = max(clear, key=lambda trait: trait.agreeing - trait.opposed)
    return Finding(
        "what-rose",
        f"{best.sentence}. That holds in {best.agreeing:,} of {len(pairs):,} rankings that moved, and the reverse "
        f"in {best.opposed:,}.",
        list(dict.fromkeys(move.rose for move in moves)),
        [f"{quoted(move.query, 80)}: {label(move.rose)} rose above {label(move.fell)}" for move in moves[:3]],
        best.facts | {"pairs": len(pairs), "agreeing": best.agreeing, "opposed": best.opposed},
    )


def _is_clear(trait: _Tendency, pairs: int, tried: int) -> bool:
    is_one_way = trait.agreeing >= max(_ONE_WAY * (trait.agreeing + trait.opposed), _MOST_PAIRS_DIFFER * pairs)
    return is_one_way and sign_p_value(trait.agreeing, trait.opposed) * tried <= 5 * RARELY_BY_CHANCE


def _by_field(pairs: Sequence[_RowsThatSwapped], corpus: Corpus) -> Iterator[_Tendency]:
    """Yields each pair of columns where what rose matches less of the query in one, and more in the other."""
    shifts = Counter[tuple[str, str]]()
    for query, *rows in pairs:
        typed, texts = stems(query), (text_cells(corpus, row) for row in rows)
        fell, rose = (Counter({name: len(typed & stems(text)) for name, text in own.items()}) for own in texts)
        shifts.update((less, more) for less in fell - rose for more in rose - fell)
    for (less, more), times in shifts.most_common(1):
        facts = {"by": "field", "from": less, "to": more}
        yield _Tendency(f"Matches in {less} lost to matches in {more}", facts, times, shifts[more, less])


def _by_column(pairs: Sequence[_RowsThatSwapped], name: str) -> Iterator[_Tendency]:
    values = [(pair.fell.get(name), pair.rose.get(name)) for pair in pairs]
    positions = [(position_of(name, fell), position_of(name, rose)) for fell, rose in values]
    if ordered := [
        (fell, rose)
        for fell, rose in positions
        if None not in (fell, rose) and isinstance(fell, str) == isinstance(rose, str)
    ]:
        yield _by_size(ordered, name, {"by": "column", "field": name})
        return
    gained = Counter(label for fell, rose in values for label in {*labels_of(rose)} - {*labels_of(fell)})
    lost = Counter(label for fell, rose in values for label in {*labels_of(fell)} - {*labels_of(rose)})
    for side, own, other in (("rose", gained, lost), ("fell", lost, gained)):
        for label, times in own.most_common(1):
            what = f"no {name}" if label == EMPTY else f"{name} = {clip(label, 60)}"
            facts = {"by": "column", "field": name, "value": label, "side": side}
            yield _Tendency(f"What {side} has {what}", facts, times, other[label])


def _by_length(pairs: Sequence[_RowsThatSwapped], corpus: Corpus) -> Iterator[_Tendency]:
    for columns in ([corpus.source.text_field], None):
        lengths = [(_length(pair.fell, corpus, columns), _length(pair.rose, corpus, columns)) for pair in pairs]
        trait = _by_size(lengths, "length", {"by": "length"})
        if not 1 / _LENGTH_RATIO < (trait.facts["ratio"] or 1) < _LENGTH_RATIO:
            yield trait


def _length(row: Row, corpus: Corpus, columns: Sequence[str] | None) -> int:
    return sum(len(words(text)) for name, text in text_cells(corpus, row).items() if columns is None or name in columns)


def _by_size(values: Sequence[tuple[Any, Any]], name: str, facts: dict[str, Any]) -> _Tendency:
    up, down = sum(rose > fell for fell, rose in values), sum(rose < fell for fell, rose in values)
    ratios = [rose / fell for fell, rose in values if not isinstance(fell, str) and fell > 0 and rose > 0]
    ratio = float(f"{median(ratios):.2g}") if 2 * len(ratios) > len(values) else None
    direction = "higher" if up >= down else "lower"
    sentence = f"What rose has a {direction} {name} than what fell"
    if ratio and ratio != 1:
        sentence = f"What rose has {ratio:,g} times the {name} of what fell"
    return _Tendency(sentence, facts | {"direction": direction, "ratio": ratio}, max(up, down), min(up, down))
