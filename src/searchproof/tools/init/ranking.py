"""Asks the corpus's common words, and sees whether the target collapses its hits, and what its ranking follows."""

from contextlib import closing
from typing import NamedTuple

from searchproof.analysis.collapse import LeftOut, collapsing_column
from searchproof.analysis.corpus import index_of
from searchproof.analysis.features import FeatureReader, features_of
from searchproof.analysis.ranking import ranking_of
from searchproof.analysis.ties import Ties
from searchproof.analysis.vocabulary import vocabulary_of
from searchproof.analysis.weight_probes import DEPTH, common_words, ranked_list
from searchproof.analysis.weights import Fit, first_fit
from searchproof.core.rng import sample
from searchproof.core.search import Hit, Query
from searchproof.core.words import lower, words
from searchproof.files.corpus import Corpus
from searchproof.runner.sessions import TargetSession

_ROWS_TRIED = 100


class RankingFacts(NamedTuple):
    collapse: str | None
    fit: Fit | None


def look_at_the_ranking(session: TargetSession, corpus: Corpus) -> RankingFacts:
    index, ties = index_of(corpus), Ties(true_ties=session.traits.true_ties)
    answers = _answers(
        session, [Query(word, DEPTH, corpus.params_of(row) or None) for word, row in common_words(corpus)]
    )
    lists = [ranked_list(query.text, ranking_of(hits), ties, index.row_of) for query, hits in answers if hits]
    fit = first_fit(FeatureReader(corpus, features_of(corpus)), lists)
    if corpus.source.collapse:
        return RankingFacts(None, fit)
    rows = sample(corpus.probed, _ROWS_TRIED, "collapse", corpus.ids.__getitem__)
    by_row = _answers(
        session, [Query(_shared_words(corpus, row), DEPTH, corpus.params_of(row) or None) for row in rows]
    )
    seen = [[hit.id for hit in hits] for _, hits in by_row]
    left_out = [LeftOut(corpus.ids[row], hits) for row, hits in zip(rows, seen, strict=True) if hits]
    every = [*seen, *([hit.id for hit in hits] for _, hits in answers)]
    return RankingFacts(collapsing_column(index, every, [one for one in left_out if one.row not in one.hits]), fit)


def _shared_words(corpus: Corpus, row: int) -> str:
    """Returns the rarest words of the row that other rows have too, as its variants would."""
    vocabulary, held = vocabulary_of(corpus), dict.fromkeys(words(lower(corpus.texts[row][:300])))
    shared = [word for word in held if vocabulary.holders(word) > 1] or list(held)
    return " ".join(sorted(shared, key=vocabulary.holders)[:2])


def _answers(session: TargetSession, queries: list[Query]) -> list[tuple[Query, list[Hit]]]:
    with closing(session.experiment(queries, lambda query: query)) as answered:
        return [(query, answer.hits) for query, answer in answered]
