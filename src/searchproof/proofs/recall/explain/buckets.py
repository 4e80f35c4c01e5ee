"""Pass rates by field, section, length and behaviour, and the buckets that are weaker than chance explains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from searchproof.core.report import Finding
from searchproof.core.stats import share_interval
from searchproof.core.wording import clip, percent
from searchproof.diagnosis.slices import NO_VALUE, Numbers, stands_out
from searchproof.proofs.recall.cases.case import TOP
from searchproof.proofs.recall.explain.misses import Explanation, Misses

BEHAVIOR = "behavior"
_SECTIONS_IN_A_BUCKET = 100
_LENGTH_STEPS = (1, 4, 7, 13, 25, 50, 100, 200)


@dataclass(frozen=True)
class Bucket:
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
    asked_for: bool  # by `--by`, or as the behaviours of an attack run


def breakdowns(misses: Misses, fields: Sequence[str]) -> list[Breakdown]:
    results = misses.results
    behaviors = _by_behavior(misses)
    columns = {name: _grouped(_values(misses, name)) for name in fields if name != BEHAVIOR or not behaviors}
    asked_for = {BEHAVIOR: behaviors} | columns
    ranges = "range of sections" if "section" in asked_for else "section"
    unasked = {
        ranges: _by_section(misses),
        "number of words" if "length" in asked_for else "length": _by_length(misses),
    }
    masks = results.within(1), results.within(TOP), ~misses.answered
    return [
        Breakdown(
            name,
            [
                Bucket(label, numbers, *(int(mask[numbers].sum()) for mask in masks))
                for label, numbers in groups.items()
            ],
            name in asked_for,
        )
        for name, groups in (asked_for | unasked).items()
        if groups
    ]


def weak_buckets(misses: Misses, all_breakdowns: Sequence[Breakdown]) -> dict[str, Explanation]:
    """Each breakdown's weakest bucket, if it stands out once the number of buckets is allowed for."""
    answered, tests = int(misses.answered.sum()), sum(len(each.buckets) for each in all_breakdowns)
    findings: dict[str, Explanation] = {}
    for breakdown in all_breakdowns if len(misses) else ():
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
        findings[breakdown.name] = group, Finding("weak-bucket", message, misses.results.names(group), data=facts)
    return findings


def _values(misses: Misses, name: str) -> list[str]:
    corpus = misses.results.index.corpus
    column = corpus.columns.get(name) if corpus else None
    cases = misses.results.cases
    return [
        (case.tags and case.tags.get(name)) or (column[row] if column and row != NO_VALUE else "") or "(none)"
        for case, row in zip(cases, misses.rows.tolist(), strict=True)
    ]


def _grouped(labels: Iterable[str]) -> dict[str, Numbers]:
    codes: dict[str, int] = {}
    groups = _split(np.fromiter((codes.setdefault(label, len(codes)) for label in labels), np.int64))
    return {label: groups[code] for label, code in codes.items()}


def _split(codes: Numbers) -> dict[int, Numbers]:
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def _by_behavior(misses: Misses) -> dict[str, Numbers]:
    """A case with several behaviours counts under each."""
    groups: dict[str, list[int]] = {}
    for n, case in enumerate(misses.results.cases):
        for name in case.behaviors:
            groups.setdefault(name, []).append(n)
    return {name: np.array(groups[name]) for name in sorted(groups)}


def _by_section(misses: Misses) -> dict[str, Numbers]:
    size, sections = _SECTIONS_IN_A_BUCKET, misses.results.index.sections
    hundreds = np.where(misses.places == NO_VALUE, NO_VALUE, (misses.places - 1) // size)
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


def weakest(buckets: Sequence[Bucket], most: int) -> list[Bucket]:
    """At most that many, in their own order."""

    def weakness(n: int) -> tuple[float, int]:
        return share_interval(buckets[n].at_1, len(buckets[n])).high, -len(buckets[n])

    if len(buckets) <= most:
        return list(buckets)
    missing = [n for n, bucket in enumerate(buckets) if bucket.at_1 < len(bucket)]
    whole = [n for n, bucket in enumerate(buckets) if bucket.at_1 == len(bucket)]
    return [buckets[n] for n in sorted((sorted(missing, key=weakness) + whole)[:most])]
