"""Pass rates by field, section, length and behaviour, and the buckets that are weaker than chance explains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from searchproof.analysis.matching import TOP
from searchproof.core.report import Finding
from searchproof.core.stats import share_interval
from searchproof.core.wording import clip, percent
from searchproof.diagnosis.slices import NO_VALUE, Numbers, stands_out
from searchproof.proofs.recall.explain.misses import Misses, case_numbers

BEHAVIOR = "behavior"
_SECTIONS_IN_A_BUCKET = 100
_LENGTH_STEPS = (1, 4, 7, 13, 25, 50, 100, 200)


@dataclass(frozen=True)
class Bucket:
    """The cases that share one label, and how many of them came first, came in the top three, or erred."""

    label: str
    numbers: Numbers
    at_1: int
    at_3: int
    erred: int

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True)
class Breakdown:
    name: str
    buckets: list[Bucket]
    requested: bool  # by `--by`, or as the behaviours of an attack run


def breakdowns(misses: Misses, fields: Sequence[str]) -> list[Breakdown]:
    """Returns the breakdowns by behaviour, by each `--by` field, by section and by length."""
    behaviors = _by_behavior(misses)
    columns = {name: _grouped(_values(misses, name)) for name in fields if name != BEHAVIOR or not behaviors}
    requested = {BEHAVIOR: behaviors} | columns
    # A user's column may have the name of a built-in breakdown, which then takes a longer one.
    section = "range of sections" if "section" in requested else "section"
    length = "number of words" if "length" in requested else "length"
    built_in = {section: _by_section(misses), length: _by_length(misses)}
    masks = misses.results.within(1), misses.results.within(TOP), ~misses.answered

    def bucket(label: str, numbers: Numbers) -> Bucket:
        at_1, at_3, erred = (int(mask[numbers].sum()) for mask in masks)
        return Bucket(label, numbers, at_1, at_3, erred)

    return [
        Breakdown(name, [bucket(label, numbers) for label, numbers in groups.items()], requested=name in requested)
        for name, groups in (requested | built_in).items()
        if groups
    ]


def weak_buckets(misses: Misses, all_breakdowns: Sequence[Breakdown]) -> dict[str, Finding]:
    """Returns each breakdown's weakest bucket, if it stands out even after allowing for the number of buckets."""
    if not len(misses):
        return {}
    answered, tests = int(misses.answered.sum()), sum(len(breakdown.buckets) for breakdown in all_breakdowns)
    findings: dict[str, Finding] = {}
    for breakdown in all_breakdowns:
        tallies = [
            (bucket, len(bucket) - bucket.erred, int(misses.mask[bucket.numbers].sum())) for bucket in breakdown.buckets
        ]
        _, sizes, failed = zip(*tallies, strict=True)
        weak = list(compress(tallies, stands_out(failed, sizes, all_failed=len(misses), cases=answered, tried=tests)))
        if not weak:
            continue
        bucket, size, missed = max(weak, key=lambda tally: (tally[2] / tally[1], tally[2]))
        group = bucket.numbers[misses.mask[bucket.numbers]]
        message = (
            f"By {breakdown.name}, the weakest is {clip(bucket.label, 80)}: {missed:,} of its {size:,} cases missed "
            f"({percent(missed / size)}), against {percent((len(misses) - missed) / (answered - size))} of the rest."
        )
        facts = {"by": breakdown.name, "value": bucket.label, "failed": missed, "cases": size}
        facts |= {"other_failed": len(misses) - missed, "others": answered - size}
        ids, cases = misses.results.names(group), case_numbers(group)
        findings[breakdown.name] = Finding("weak-bucket", message, ids, data=facts, cases=cases)
    return findings


def weakest(buckets: Sequence[Bucket], most: int) -> list[Bucket]:
    """Returns at most that many buckets, in their own order. Those most surely weak are kept."""

    def weakness(n: int) -> tuple[float, int]:
        return share_interval(buckets[n].at_1, len(buckets[n])).high, -len(buckets[n])

    if len(buckets) <= most:
        return list(buckets)
    with_misses = [n for n, bucket in enumerate(buckets) if bucket.at_1 < len(bucket)]
    perfect = [n for n, bucket in enumerate(buckets) if bucket.at_1 == len(bucket)]
    kept = (sorted(with_misses, key=weakness) + perfect)[:most]
    return [buckets[n] for n in sorted(kept)]


def _values(misses: Misses, name: str) -> list[str]:
    """Returns each case's value of a column: from its attack file if that has one, or else from its corpus row."""
    corpus = misses.results.index.corpus
    column = corpus.column(name) if corpus else None
    cases = misses.results.cases
    return [
        (case.tags and case.tags.get(name)) or (column.texts[row] if column and row != NO_VALUE else "") or "(none)"
        for case, row in zip(cases, misses.rows.tolist(), strict=True)
    ]


def _grouped(labels: Iterable[str]) -> dict[str, Numbers]:
    codes: dict[str, int] = {}
    groups = _split(np.fromiter((codes.setdefault(label, len(codes)) for label in labels), np.int64))
    return {label: groups[code] for label, code in codes.items()}


def _split(codes: Numbers) -> dict[int, Numbers]:
    """Returns the numbers of the cases that have each code."""
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def _by_behavior(misses: Misses) -> dict[str, Numbers]:
    """Groups the cases by behaviour. A case with several behaviours counts under each."""
    groups: dict[str, list[int]] = {}
    for n, case in enumerate(misses.results.cases):
        for name in case.behaviors:
            groups.setdefault(name, []).append(n)
    return {name: np.array(groups[name]) for name in sorted(groups)}


def _by_section(misses: Misses) -> dict[str, Numbers]:
    size, sections = _SECTIONS_IN_A_BUCKET, misses.results.index.sections
    if not sections.are_ordered:
        return {}
    hundreds = np.where(
        misses.by_row.section_numbers == NO_VALUE, NO_VALUE, (misses.by_row.section_numbers - 1) // size
    )
    return {
        sections.cite_range(hundred * size + 1, (hundred + 1) * size): numbers
        for hundred, numbers in _split(hundreds).items()
        if hundred != NO_VALUE
    }


def _by_length(misses: Misses) -> dict[str, Numbers]:
    steps = _LENGTH_STEPS
    labels = [f"{low}-{high - 1} words" for low, high in pairwise(steps)] + [f"{steps[-1]}+ words"]
    groups = _split(np.searchsorted(steps[1:], misses.lengths, side="right"))
    return {labels[step]: numbers for step, numbers in groups.items()}
