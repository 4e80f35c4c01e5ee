"""Looks in the answers for direct evidence of a fault in the engine. Each check returns a finding, or None."""

from collections import Counter

import numpy as np
from rapidfuzz.distance import Prefix

from searchproof.analysis.checks import DUPLICATE_HITS, STALE_TEXT, UNKNOWN_IDS
from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.wording import clip, count, listed, quoted
from searchproof.diagnosis.slices import NO_VALUE
from searchproof.proofs.recall.explain.misses import Misses, case_numbers
from searchproof.proofs.recall.explain.quoting import EXAMPLES, examples, hit_label, location
from searchproof.proofs.recall.explain.slices import slices_of
from searchproof.proofs.recall.scoring import Miss, Results

_BEATEN = (Miss.NEVER_FOUND, Miss.OUTRANKED)
_FEWEST = 5  # fewer cases than this make no pattern

LASTING_KINDS = ("stale-text", "duplicate-hits", "unknown-ids", "split-tiers", "unchecked")  # need no miss


def hint_findings(misses: Misses) -> list[Finding]:
    checks = (
        _dominant_hit,
        _wrong_ids,
        _shifted_ids,
        same_answer,
        _stale_text,
        _duplicate_hits,
        _unknown_ids,
        _split_tiers,
        _unchecked_sections,
    )
    return [found for check in checks if (found := check(misses))]


def _explains_most(part: int, misses: Misses) -> bool:
    """Returns whether that many cases are at least half of the misses, and enough to make a pattern."""
    return part >= max(_FEWEST, len(misses) / 2)


def _dominant_hit(misses: Misses) -> Finding | None:
    """Finds one row that comes first for many queries that want another."""
    results = misses.results
    beaten = [n for n in misses.numbers.tolist() if results.causes[n] in _BEATEN]
    if not beaten:
        return None
    [(hit, times)] = Counter(results.top_hits[n][0] for n in beaten).most_common(1)
    if not _explains_most(times, misses) or times < 0.05 * misses.answered.sum():
        return None
    group = [n for n in beaten if results.top_hits[n][0] == hit]
    message = f"One row came first for {times:,} queries that did not want it: {hit_label(results, hit)}."
    return Finding("dominant-hit", message, [hit], data={"cases": times}, cases=case_numbers(group))


def _wrong_ids(misses: Misses) -> Finding | None:
    results = misses.results
    group = sorted(n for n in results.returned_as if results.cases[n].row)
    if not group:
        return None
    returned = {str(results.cases[n].row): results.returned_as[n] for n in evenly(group, EXAMPLES)}
    return Finding(
        "wrong-ids",
        f"In {count(len(group), 'miss', 'misses')} the wanted text came back, but not under its own id.",
        results.names(group),
        [f"{row} came back as {other}" for row, other in returned.items()],
        {"cases": len(group), "returned_as": returned},
        case_numbers(group),
    )


def _shifted_ids(misses: Misses) -> Finding | None:
    """Finds misses whose first hit is always the same number of rows away from the wanted one."""
    results, row_of = misses.results, misses.results.index.row_of
    absent = np.fromiter((n for n in map(int, misses.numbers) if results.causes[n] is Miss.NEVER_FOUND), np.int64)
    firsts = np.fromiter((row_of.get(results.top_hits[n][0], NO_VALUE) for n in absent), np.int64)
    known = (firsts != NO_VALUE) & (misses.rows[absent] != NO_VALUE)
    if not known.any():
        return None
    shifts = firsts[known] - misses.rows[absent[known]]
    values, times = np.unique(shifts, return_counts=True)
    shift = int(values[times.argmax()])
    group = absent[known][shifts == shift]
    if not _explains_most(len(group), misses) or len(group) < misses.answered.sum() / 4:
        return None
    way = f"{count(abs(shift), 'row')} {'after' if shift > 0 else 'before'}"
    message = f"In {len(group):,} misses the first hit is {way} the wanted one, so the ids are shifted."
    data = {"cases": len(group), "shift": shift}
    return Finding("shifted-ids", message, results.names(group), examples(results, group), data, case_numbers(group))


def shared_answers(misses: Misses) -> dict[int, int]:
    """Maps each miss that got the answer, with the same scores, that was right for another query, to that query."""
    results, cases = misses.results, misses.results.cases
    beaten = [n for n in misses.numbers.tolist() if results.causes[n] in _BEATEN]
    keys = np.asarray(results.answer_keys)
    owners = np.flatnonzero(results.within(1) & np.isin(keys, keys[beaten]))
    owner_of = dict(zip(keys[owners].tolist(), owners.tolist(), strict=True))
    if len(owner_of) < 2:  # one answer for everything is a dominant hit
        return {}
    pairs = {n: owner_of[key] for n in beaten if (key := results.answer_keys[n]) in owner_of}
    pairs = {n: owner for n, owner in pairs.items() if cases[n].query != cases[owner].query}
    return pairs if _explains_most(len(pairs), misses) and len(set(pairs.values())) > 1 else {}


def same_answer(misses: Misses) -> Finding | None:
    results, cases, pairs = misses.results, misses.results.cases, shared_answers(misses)
    if not pairs:
        return None
    shared = min(Prefix.similarity(cases[n].query.lower(), cases[m].query.lower()) for n, m in pairs.items())
    start = f" that starts with the same {shared} characters" if shared > 2 else ""
    return Finding(
        "same-answer",
        f"{len(pairs):,} misses got exactly the answer to another query{start}.",
        results.names(list(pairs)),
        [
            f"{quoted(cases[n].query)} got the answer to {quoted(cases[pairs[n]].query)}"
            for n in evenly(list(pairs), EXAMPLES)
        ],
        {"cases": len(pairs), "shared_prefix_chars": shared},
        case_numbers(list(pairs)),
    )


def _has_the_corpus_ids(results: Results) -> bool:
    """A target whose ids are its own finds rows by their text alone, and its ids meet the corpus's only by chance."""
    return 2 * sum(results.first_by_id) > int(results.within(1).sum())


def _stale_text(misses: Misses) -> Finding | None:
    results = misses.results
    stale = {fault.hit: (n, fault) for n, fault in sorted(results.checks.stale_texts())}
    if not stale or (results.within(1).any() and not _has_the_corpus_ids(results)):
        return None
    faults = list(stale.values())
    return Finding(
        STALE_TEXT,
        f"{count(len(stale), 'row')} came back with other words than the corpus has.",
        list(stale),
        [f"{location(results, faults[n][0])} {faults[n][1].detail}" for n in evenly(range(len(faults)), EXAMPLES)],
        {"rows": len(stale)},
    )


def _unknown_ids(misses: Misses) -> Finding | None:
    results = misses.results
    if not results.unknown or not _has_the_corpus_ids(results):
        return None
    shown = list(results.unknown.items())[:EXAMPLES]
    return Finding(
        UNKNOWN_IDS,
        f"The corpus lacks {count(len(results.unknown), 'id')} that came back: {listed(results.unknown)}. "
        "Unless it is only a part of the index, those rows should not be there.",
        list(results.unknown),
        [f"{hit} came back for {quoted(results.cases[n].query)}" for hit, n in shown],
        {"hits": len(results.unknown)},
    )


def _duplicate_hits(misses: Misses) -> Finding | None:
    results, group = misses.results, sorted(misses.results.repeated)
    if not group:
        return None
    ids = results.names(group)
    message = f"{count(len(group), 'answer')} listed an id more than once. A repeat takes up a place and earns nothing."
    return Finding(DUPLICATE_HITS, message, ids, examples(results, group), {"cases": len(group)})


def _split_tiers(misses: Misses) -> Finding | None:
    """Finds a slice that one tier answers. A fallback tier can hide the rows that the first tier has lost."""
    results = misses.results
    if len(results.tiers) < 2 or any(case.query != case.text for case in results.cases):
        return None
    claims, tiers = [], []
    for tier, numbers in sorted(results.tiers.items(), key=lambda pair: -len(pair[1]))[:2]:
        in_tier = np.zeros_like(misses.answered)
        in_tier[np.asarray(numbers)] = True
        if found := next(slices_of(misses, in_tier), None):
            in_slice = int((in_tier & found.mask).sum())
            claims.append(f'{in_slice:,} of the {len(numbers):,} from "{clip(tier, 40)}" {found.many}')
            tiers.append({"tier": tier, "cases": len(numbers), "in_slice": in_slice, **found.facts})
    if not claims:
        return None
    return Finding(
        "split-tiers",
        f"Rows typed as they stand are answered by different tiers: {', and '.join(claims)}.",
        data={"tiers": tiers},
    )


def _unchecked_sections(misses: Misses) -> Finding | None:
    group = sorted(misses.results.sectionless)
    if not group:
        return None
    return Finding(
        "unchecked",
        f"{count(len(group), 'case')} with an expected section were judged without it, since the hits have none. "
        "Name the column with --section-field.",
        misses.results.names(group),
        data={"cases": len(group)},
    )
