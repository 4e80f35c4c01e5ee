"""Makes a suite's probes from its own cases, asks them, and fits the weights that a recording keeps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice
from typing import Any

from searchproof.analysis.corpus import index_of
from searchproof.analysis.features import FeatureReader, features_of
from searchproof.analysis.weight_probes import DEPTH, ProbeWord, common_words, ranked_list
from searchproof.analysis.weights import Boosts, RankedList, first_fit
from searchproof.core.search import Failure
from searchproof.files.corpus import Corpus
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.depth import recorded_below
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import ranked, ties_of
from searchproof.proofs.contract.suites.cases import is_by_relevance, is_first_page, params_of, query_arg, query_of
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.proofs.contract.weights.store import SuiteWeights

_OWN_CASES = 100  # of one word; a list of suggestions may answer only what its users type
_PILOT = 5  # probes that show whether the target takes their depth


def record_weights(
    caller: Caller, cases: Sequence[bytes], records: Iterable[GoldenRecord], corpus: Corpus, most: int | None = None
) -> SuiteWeights:
    rule = caller.suite.ranking
    assert rule
    own = islice((case for case in _plainest(cases) if len(query_of(case).split()) == 1), _OWN_CASES)
    probes = list(dict.fromkeys([*probes_for(common_words(corpus), cases, corpus), *own]))[:most]
    deep = [_at_depth(probe, caller.suite) for probe in probes]
    answered, _ = ask_probes(caller, deep[:_PILOT], corpus)
    if answered:
        probes = list(dict.fromkeys(deep))
    fit = first_fit(FeatureReader(corpus, features_of(corpus)), ask_probes(caller, probes, corpus)[0])
    if fit is None or not fit.tells:
        return SuiteWeights(fit)
    boosts = Boosts(fit, corpus)
    hits = {hit.id for record in records for hit in (*(ranked(record, rule) or ()), *recorded_below(record, rule))}
    known = sorted(hits & index_of(corpus).row_of.keys()) if boosts.columns else []
    return SuiteWeights(fit, [probe.decode() for probe in probes], {hit: boosts.of(hit) for hit in known})


def probes_for(words: Iterable[ProbeWord], cases: Sequence[bytes], corpus: Corpus) -> Iterator[bytes]:
    """Yields a case for each word. A parameter that is a column has the value of a row that holds the word."""
    for (word, row), case in zip(words, cycle(_plainest(cases))):
        args = decode(case)
        typed = query_arg(args)
        own = args["params"] if isinstance(args.get("params"), dict) else args
        own |= corpus.params_of(row, [name for name in own if name != typed and corpus.column(name)])
        yield canonical(args | {typed: word})


def ask_probes(caller: Caller, probes: Sequence[bytes], corpus: Corpus) -> tuple[list[RankedList], int]:
    """Returns the rankings, and the number of probes that got none."""
    rule = caller.suite.ranking
    assert rule
    ties, rows, lists = ties_of(rule, true_ties=caller.true_ties), index_of(corpus).row_of, []
    with closing(caller.experiment(probes, bytes)) as answers:
        for probe, answer in answers:
            if not isinstance(answer, Failure) and (hits := ranked(answer, rule)) is not None:
                lists.append(ranked_list(query_of(probe), hits, ties, rows))
    return lists, len(probes) - len(lists)


def _plainest(cases: Sequence[bytes]) -> list[bytes]:
    """Returns the searches for a first page by relevance that have the fewest parameters, and the same ones."""
    shapes: dict[bytes, tuple[str, ...]] = {}
    for case in cases:
        args: dict[str, Any] = decode(case)
        if query_of(case) and is_first_page(args) and is_by_relevance(args):
            shapes[case] = tuple(sorted(params_of(args)))
    times = Counter(shapes.values())
    plainest = min(times, key=lambda shape: (len(shape), -times[shape], shape), default=None)
    return sorted(case for case, shape in shapes.items() if shape == plainest)


def _at_depth(case: bytes, suite: Suite) -> bytes:
    args = decode(case)
    return canonical(args | {suite.ranking.depth_arg: DEPTH}) if suite.ranking and suite.page_size(args) else case
