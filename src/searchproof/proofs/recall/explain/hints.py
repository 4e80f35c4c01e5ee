"""Patterns in the answers themselves that point at a fault in the engine. Each gives a finding, or None."""

from collections import Counter
from itertools import islice

import numpy as np
from rapidfuzz.distance import Prefix

from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.wording import clip, count
from searchproof.diagnosis.slices import NO_VALUE
from searchproof.proofs.recall.explain.misses import Explanation, Misses
from searchproof.proofs.recall.explain.quoting import EXAMPLES, examples, hit_label, place, quoted, wanted_text
from searchproof.proofs.recall.explain.slices import slices_of
from searchproof.proofs.recall.scoring import Cause

_BEATEN = (Cause.NEVER_FOUND, Cause.OUTRANKED)
_FEWEST = 5  # fewer cases than this make no pattern

FAULT_KINDS = ("dominant-hit", "wrong-ids", "shifted-ids", "same-answer", "stale-text", "duplicate-hits", "split-tiers")


def hint_findings(misses: Misses) -> list[Explanation]:
    signs = (
        _dominant_hit,
        _wrong_ids,
        _shifted_ids,
        _borrowed_answers,
        _stale_text,
        _duplicate_hits,
        _split_tiers,
        _unchecked_sections,
    )
    return [found for sign in signs if (found := sign(misses))]


def _most(part: int, misses: Misses) -> bool:
    return part >= max(_FEWEST, len(misses) / 2)


def _dominant_hit(misses: Misses) -> Explanation | None:
    results = misses.results
    beaten = [n for n in misses.numbers.tolist() if results.causes[n] in _BEATEN]
    firsts = Counter(results.came_back[n][0] for n in beaten)
    for hit, times in firsts.most_common(1):
        if _most(times, misses) and times >= 0.05 * misses.answered.sum():
            message = f"One row came first for {times:,} queries that did not want it: {hit_label(results, hit)}."
            group = [n for n in beaten if results.came_back[n][0] == hit]
            return group, Finding("dominant-hit", f"{message} Check its boost, and the weights.", [hit])
    return None


def _wrong_ids(misses: Misses) -> Explanation | None:
    results = misses.results
    group = sorted(n for n in results.misnamed if results.cases[n].row)
    if not group:
        return None
    returned = {str(results.cases[n].row): results.misnamed[n] for n in evenly(group, EXAMPLES)}
    return group, Finding(
        "wrong-ids",
        f"In {count(len(group), 'miss', 'misses')} the wanted text came back, but not under its own id.",
        results.names(group),
        [f"{row} came back as {other}" for row, other in returned.items()],
        {"cases": len(group), "returned_as": returned},
    )


def _shifted_ids(misses: Misses) -> Explanation | None:
    results, row_of = misses.results, misses.results.index.row_of
    absent = np.fromiter((n for n in map(int, misses.numbers) if results.causes[n] is Cause.NEVER_FOUND), np.int64)
    firsts = np.fromiter((row_of.get(results.came_back[n][0], NO_VALUE) for n in absent), np.int64)
    known = (firsts != NO_VALUE) & (misses.rows[absent] != NO_VALUE)
    if not known.any():
        return None
    shifts = firsts[known] - misses.rows[absent[known]]
    values, times = np.unique(shifts, return_counts=True)
    shift = int(values[times.argmax()])
    group = absent[known][shifts == shift]
    if not _most(len(group), misses) or len(group) < misses.answered.sum() / 4:
        return None
    way = f"{count(abs(shift), 'row')} {'after' if shift > 0 else 'before'}"
    message = f"In {len(group):,} misses the first hit is {way} the wanted one: the ids look shifted."
    return group, Finding("shifted-ids", message, results.names(group), examples(results, group))


def _borrowed_answers(misses: Misses) -> Explanation | None:
    """Misses that got, to the last score, the answer that was right for another query."""
    results, cases = misses.results, misses.results.cases
    lost = [n for n in misses.numbers.tolist() if results.causes[n] in _BEATEN]
    keys = np.asarray(results.answer_keys)
    lenders = np.flatnonzero(results.within(1) & np.isin(keys, keys[lost]))
    lender_of = dict(zip(keys[lenders].tolist(), lenders.tolist(), strict=True))
    if len(lender_of) < 2:  # one answer for everything is a dominant hit
        return None
    pairs = {n: lender_of[key] for n in lost if (key := results.answer_keys[n]) in lender_of}
    pairs = {n: lender for n, lender in pairs.items() if cases[n].query != cases[lender].query}
    if not _most(len(pairs), misses) or len(set(pairs.values())) == 1:
        return None
    shared = min(Prefix.similarity(cases[n].query.lower(), cases[m].query.lower()) for n, m in pairs.items())
    start = f" that starts with the same {shared} characters" if shared > 2 else ""
    return list(pairs), Finding(
        "same-answer",
        f"{len(pairs):,} misses got exactly the answer to another query{start}. "
        "A cache may be keyed too loosely, or queries cut short.",
        results.names(list(pairs)),
        [
            f"{quoted(cases[n].query)} got the answer to {quoted(cases[pairs[n]].query)}"
            for n in evenly(list(pairs), EXAMPLES)
        ],
    )


def _stale_text(misses: Misses) -> Explanation | None:
    results = misses.results
    # When most differ, the hits carry another field, or snippets.
    if not results.stale or len(results.stale) > (np.asarray(results.ranks) > 0).sum() / 2:
        return None
    group = sorted(results.stale)
    shown = evenly([n for n in group if results.stale[n]], EXAMPLES)
    return [n for n in group if misses.mask[n]], Finding(
        "stale-text",
        f"{count(len(results.names(group)), 'row')} came back with other words than the corpus has. "
        "That part of the index may be stale, or its text cut short.",
        results.names(group),
        [f"{place(results, n)}: {quoted(results.stale[n])} for {quoted(wanted_text(results, n))}" for n in shown],
    )


def _duplicate_hits(misses: Misses) -> Explanation | None:
    results, group = misses.results, sorted(misses.results.repeated)
    if not group:
        return None
    message = f"{count(len(group), 'answer')} listed an id more than once. A repeat takes up a place and earns nothing."
    return [], Finding("duplicate-hits", message, results.names(group), examples(results, group))


def _split_tiers(misses: Misses) -> Explanation | None:
    """A fallback tier can rescue rows that the first has lost, and so hide a fault from the pass rates."""
    results, claims = misses.results, []
    if len(results.tiers) < 2 or any(case.query != case.text for case in results.cases):
        return None
    for tier, numbers in sorted(results.tiers.items(), key=lambda pair: -len(pair[1]))[:2]:
        its = np.zeros_like(misses.answered)
        its[np.asarray(numbers)] = True
        for trait in islice(slices_of(misses, its), 1):
            claims.append(f'{(its & trait.mask).sum():,} of the {len(numbers):,} from "{clip(tier, 40)}" {trait.many}')
    if not claims:
        return None
    message = f"Rows typed as they stand are answered by different tiers: {', and '.join(claims)}."
    return [], Finding("split-tiers", f"{message} Some may be indexed wrongly, and found only by a fallback.")


def _unchecked_sections(misses: Misses) -> Explanation | None:
    group = sorted(misses.results.sectionless)
    if not group:
        return None
    return [], Finding(
        "sections-unchecked",
        f"{count(len(group), 'case')} with an expected section were judged without it, since the hits have none. "
        "Name the column with --section-field.",
        misses.results.names(group),
    )
