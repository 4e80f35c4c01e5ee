"""Today's corpus, as judgments and runs must meet it.

On live data, a row that has left counts for neither side, and one that has moved to another id takes its judgments
along. Where the target collapses, a judgment of any row is one of its family.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from searchproof.analysis.churn import Churn, recorded_snapshot
from searchproof.analysis.corpus import index_of
from searchproof.analysis.titles import with_titles
from searchproof.analysis.whole_export import ExportCheck, check_export, check_size
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed
from searchproof.files.corpus import read_corpus
from searchproof.files.trec.tables import Pairs


@dataclass(frozen=True)
class KeptRows:
    family_of: Callable[[str], str]
    ids: pl.Series | None = None  # if the data is live: the families of the rows that `--where` keeps today
    churn: Churn | None = None  # if there is a recording

    def of_todays_run(self, run: Pairs) -> Pairs:
        return _renamed(run, self.family_of)

    def of_run(self, run: Pairs) -> Pairs:
        """A row that is gone gives up its place in a stored run, as it has in today's."""
        run = _renamed(run, self._name_today)
        return run if self.ids is None else replace(run, frame=run.frame.filter(self._is_kept))

    def of_judgments(self, qrels: Pairs, max_retired: float, texts: Mapping[str, str]) -> tuple[Pairs, ExportCheck]:
        """Returns the judgments that are left. A query that has lost every relevant row leaves too."""
        named = _renamed(qrels, self._name_today)
        if named is not qrels:
            best = named.frame.group_by("query", "doc", maintain_order=True).agg(pl.col("value").max())
            qrels = replace(qrels, frame=best)
        if self.ids is None:
            return qrels, ExportCheck([], [])
        is_kept, is_relevant = self._is_kept, pl.col("value") > 0
        has_an_answer = (is_kept & is_relevant).any().over("query") | ~is_relevant.any().over("query")
        left, gone = qrels.frame.filter(is_kept & has_an_answer), qrels.frame.filter(~is_kept)
        if not left.height:
            raise InputError(
                f"no relevant document of the judgments is a row of the corpus: they have {listed(gone['doc'][:3])}, "
                f"and it has {listed(self.ids[:3])}.",
                "Name the corpus's column of those ids with --id-field, and check that it is a whole export.",
            )
        judged = qrels.frame["doc"].n_unique()
        export = check_size(judged - gone["doc"].n_unique(), judged, "rows that were judged", max_retired)
        export = check_export(self.churn, max_retired, ()) if self.churn else export
        if not gone.height:
            return qrels, export
        dropped = sorted(set(qrels.frame["query"]) - set(left["query"]))
        finding = Finding(
            "gone-judgments",
            f"{count(gone.height, 'judgment')} left both sides, since the rows are gone. So did "
            f"{count(len(dropped), 'query')} with nothing left to find.",
            gone["doc"].unique(maintain_order=True).to_list(),
            data={"judgments": gone.height, "queries": len(dropped)},
        )
        # A row that is gone has no title, so it is known by its query.
        titles = {doc: f'judged for "{texts.get(query, query)}"' for query, doc in gone.select("query", "doc").rows()}
        finding = with_titles(finding, titles.get)
        return replace(qrels, frame=left), ExportCheck(export.gates, [*export.findings, finding])

    def _name_today(self, doc: str) -> str:
        return self.family_of((self.churn and self.churn.moved_to(doc)) or doc)

    @property
    def _is_kept(self) -> pl.Expr:
        assert self.ids is not None
        return pl.col("doc").is_in(self.ids.implode())


def _renamed(pairs: Pairs, name_of: Callable[[str], str]) -> Pairs:
    names = {doc: name for doc in pairs.frame["doc"].unique() if (name := name_of(doc)) != doc}
    return replace(pairs, frame=pairs.frame.with_columns(pl.col("doc").replace(names))) if names else pairs


def kept_rows(settings: EvalSettings) -> KeptRows | None:
    source = settings.corpus_source() if settings.live or settings.collapse else None
    if source is None:
        return None
    corpus = read_corpus(source)
    family_of = index_of(corpus).family_of if source.collapse else str
    if not settings.live:
        return KeptRows(family_of)
    snapshot = recorded_snapshot(settings.recording) if settings.baseline is not None else None
    ids = pl.Series([family_of(corpus.ids[row]) for row in corpus.probed])
    return KeptRows(family_of, ids, Churn(corpus, snapshot) if snapshot else None)
