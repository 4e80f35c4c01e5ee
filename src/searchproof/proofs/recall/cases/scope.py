"""Which rows a run probes: those that `--where` and `--sections` select, or a sample of them."""

from array import array
from collections.abc import Collection, Sequence, Set

from searchproof.analysis.corpus import CorpusIndex, index_of
from searchproof.config.recall import RecallSettings
from searchproof.core.errors import InputError
from searchproof.core.rng import sample
from searchproof.files.corpus import CorpusSource, read_corpus


def rows_in_scope(index: CorpusIndex, settings: RecallSettings) -> Sequence[int]:
    """Returns the rows that `--where` and `--sections` select."""
    assert index.corpus
    rows = index.corpus.probed
    if not settings.sections:
        return rows
    if index.row_sections is None:
        raise InputError("--sections was given, but the corpus has none.", "Name their column with --section-field.")
    inside = set(filter(index.sections.within(settings.sections), set(index.row_sections)))
    if rows := [row for row in rows if index.row_sections[row] in inside]:
        return rows
    raise InputError(f"no row to probe lies in --sections {','.join(settings.sections)}.", "Widen the range.")


def rows_to_probe(index: CorpusIndex, settings: RecallSettings, most: int | None) -> tuple[Sequence[int], int]:
    """Returns a seeded sample of the rows in scope, and how many rows were left out for having no words."""
    scope = rows_in_scope(index, settings)
    rows = array("i", filter(index.lengths.__getitem__, scope))
    if not rows:
        raise InputError("no row to probe has a word in it.", "Name another column with --text-field.")
    wordless = len(scope) - len(rows)
    if most is None or most >= len(rows):
        return rows, wordless
    return sample(rows, most, settings.seed, index.ids.__getitem__), wordless


def chosen_among(ids: Set[str], index: CorpusIndex, settings: RecallSettings, most: int | None) -> list[int]:
    """Returns a seeded sample of those of these rows that are in scope."""
    rows = [row for row in sorted(index.row_of[one] for one in ids if index.is_kept(one)) if index.lengths[row]]
    if settings.sections and rows:
        rows = sorted(set(rows).intersection(rows_in_scope(index, settings)))
    return rows if most is None else sample(rows, most, settings.seed, index.ids.__getitem__)


def open_index(source: CorpusSource, by: Collection[str]) -> CorpusIndex:
    corpus = read_corpus(source)
    for name in by:
        corpus.required(name, "--by")
    return index_of(corpus)
