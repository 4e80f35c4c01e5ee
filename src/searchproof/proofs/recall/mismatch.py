"""Stops a run whose hits cannot be matched to what is wanted, before that is reported as 0%."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from searchproof.analysis.matching import Matcher
from searchproof.core.errors import InputError
from searchproof.proofs.recall.cases import Case
from searchproof.proofs.recall.probe import Probe
from searchproof.proofs.recall.records import Record
from searchproof.runner.asker import Asker

_LOOKS = 20  # answers with hits, none of which fits, after which the mapping is held to be wrong


def spread_first(size: int) -> Iterator[int]:
    """Every case number. The first few span the corpus, so that one missing part is not taken for the whole."""
    step = max(1, size // _LOOKS)
    return chain(range(0, size, step), (n for n in range(size) if n % step))


def checked(records: Iterator[Record], matcher: Matcher, target: str) -> Iterator[Record]:
    """The same records, unless the first hits show that the target and the corpus do not meet."""
    strangers: list[Record] = []
    for record in records:
        if record.hits.ids and _fits(record, matcher):
            yield record
            yield from records
            return
        strangers += [record] if record.hits.ids and not record.failure else []
        if len(strangers) == _LOOKS:
            break
        yield record
    if strangers:
        raise _mismatch(strangers[0], matcher, target)


def finds_anything(asker: Asker, probe: Probe, target: str) -> bool:
    """After a run without one hit: whether the target has any even for rows typed as they stand."""
    catalog = probe.matcher.catalog
    some = probe.cases[:: max(1, len(probe.cases) // _LOOKS)]
    texts = [(case, catalog.text_of(case.row) or case.text) for case in some]
    plain = [Case(text, case.row, text, params=case.params) for case, text in texts if text and text != case.query]
    records = replace(probe, cases=plain, alike=[1] * len(plain), guarded=bytes(len(plain))).records(
        asker, range(len(plain))
    )
    return _any_hits(checked(records, probe.matcher, target))


def _any_hits(records: Iterable[Record]) -> bool:
    return sum(len(record.hits.ids) for record in records) > 0


def _fits(record: Record, matcher: Matcher) -> bool:
    case, hits, catalog = record.case, record.hits, matcher.catalog
    if _only_by_section(case):
        return any(matcher.section_of(hits, hit) for hit in hits.ids)
    if catalog.corpus is None:
        return case.row is not None or hits.texts is not None
    return matcher.meets_corpus(hits) or matcher.rank(case, hits) > 0


def _only_by_section(case: Case) -> bool:
    return case.row is None and case.text is None


def _mismatch(record: Record, matcher: Matcher, target: str) -> InputError:
    catalog, hits = matcher.catalog, record.hits
    if _only_by_section(record.case):
        return InputError(
            f"{record.case.origin} expects a section, but the hits of {target} have none.",
            'Give --corpus with --section-field, or name the hits\' field in the config: fields = { section = "..." }.',
        )
    if catalog.corpus is None:
        return InputError(
            f"{record.case.origin} expects certain words, but the hits of {target} carry no text.",
            'Give --corpus, or name the hits\' field in the config: fields = { text = "..." }.',
        )
    return matcher.foreign_ids(hits, target)
