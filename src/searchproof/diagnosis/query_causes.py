"""Turns minimal examples into causes. What they share is named only if fresh queries with it fail too."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from searchproof.analysis import word_changes
from searchproof.analysis.corpus import Wanted
from searchproof.analysis.titles import Titles
from searchproof.core.report import Finding
from searchproof.core.search import Query
from searchproof.core.wording import clip, count, listed, one_line
from searchproof.core.words import lower, terms
from searchproof.diagnosis.cases import FailingCase, quoted_query
from searchproof.diagnosis.experiments import NoMoreExperiments
from searchproof.diagnosis.features import character_name, what_all_have
from searchproof.diagnosis.repairs import Repair, Trait
from searchproof.diagnosis.spelling import DIFFERENCES, bridged_by
from searchproof.diagnosis.trials import PAGE, Trials, is_plain
from searchproof.runner.session import confirm

_FRESH, _FEWEST_FRESH = 6, 3  # pairs of queries; with fewer than three, one odd row would decide
_ROWS_READ = 2000  # in search of words that can be given the trait
_RESPELT: dict[str, word_changes.WordChange] = {
    "case": word_changes.other_case,
    "accents": word_changes.accents_dropped,
    "stemming": lambda word: f"{word}ing" if is_plain(word) and word[-1] not in "esy" else None,
    "prefixes": word_changes.start_only,
    "typos": word_changes.with_a_typo,
}


class MinimalExample(NamedTuple):
    number: int
    case: FailingCase
    repair: Repair


def confirmed_causes(
    examples: Sequence[MinimalExample], trials: Trials, other_rows: Sequence[str], control: Trials | None
) -> Iterator[tuple[Finding, list[int]]]:
    """Yields each cause with its cases. An example counts for its first trait, and only if all its traits hold up.

    A weakness that the `control` shares is not what has changed.
    """
    by_trait: defaultdict[tuple[bool, Trait], list[MinimalExample]] = defaultdict(list)
    for example in sorted(examples, key=lambda example: len(example.repair.traits)):
        for trait in example.repair.traits:
            by_trait[example.case.erred, trait].append(example)
    fresh, confirmed = _FreshQueries(trials, other_rows, control), set()
    with suppress(NoMoreExperiments):
        for key, own in sorted(by_trait.items(), key=lambda pair: -len(pair[1])):
            if _hold_again(own[:_FEWEST_FRESH], trials) and fresh.confirm(key[1], own):
                confirmed.add(key)

    groups: defaultdict[tuple[bool, Trait], list[MinimalExample]] = defaultdict(list)
    for example in examples:
        if all((example.case.erred, trait) in confirmed for trait in example.repair.traits):
            trait = example.repair.traits[0]
            groups[example.case.erred, Trait("character") if trait.by == "character" else trait].append(example)
    for (_, lead), own in groups.items():
        alike = Counter(trait for example in own for trait in example.repair.traits if trait.by == lead.by)
        named = [trait for trait, _ in alike.most_common()] if lead.by == "character" else [lead]
        yield _finding(named, own, trials.titles), [example.number for example in own]


def _hold_again(examples: Sequence[MinimalExample], trials: Trials) -> bool:
    """Where answers come and go, any change of a query may seem to repair it. Most of the examples must be real."""

    def otherwise(left: list[MinimalExample]) -> Iterator[tuple[MinimalExample, bool]]:
        for example in left:
            failing, passing = trials.experiments.send([example.repair.failing, example.repair.passing])
            if trials.passes_in(example.case, failing) or not trials.passes_in(example.case, passing):
                yield example, True

    return 2 * sum(not varied for _, varied in confirm(examples, otherwise)) > len(examples)


class _FreshQueries:
    """Makes pairs of queries from rows that no failing case wants, with a trait and without."""

    def __init__(self, trials: Trials, rows: Sequence[str], control: Trials | None) -> None:
        self._trials, self._rows, self._control = trials, rows[:_ROWS_READ], control

    def confirm(self, trait: Trait, examples: Sequence[MinimalExample]) -> bool:
        """A trait that cannot be put into another row's query must have shown in a second case."""
        first = examples[0]
        if trait.by == "parameter":  # to change it is all that it takes, and what it means is not known
            return True
        pairs = list(islice(self._pairs(trait, first.repair.words_of(trait)[0], first.case), _FRESH))
        counted = [(case, query) for case, query in pairs if self._trials.passes(case, case.query)]
        if len(counted) < _FEWEST_FRESH:
            return len({example.case.query.text for example in examples}) > 1
        failing = [(case, query) for case, query in counted if not self._trials.passes(case, query)]
        if self._control:
            failing = [(case, query) for case, query in failing if self._control.passes(case, query)]
        return 2 * len(failing) > len(counted)

    def _pairs(self, trait: Trait, word: str, like: FailingCase) -> Iterator[tuple[FailingCase, Query]]:
        corpus, give = self._trials.index.corpus, _giving(trait, word, erred=like.erred)
        if give is None or corpus is None:
            return
        for row in self._rows:
            text = self._trials.index.text_of(row) or ""
            neighbours = [pair for pair in pairwise(terms(lower(text[:300]))) if all(map(str.isalpha, pair))]
            rarest = self._trials.by_rarity(one for pair in neighbours for one in pair if len(one) > 3)[:1]
            pair = next((pair for pair in neighbours if {*rarest} & {*pair}), None)
            if pair and (texts := give(rarest[0], *pair)):
                params = {**(like.query.params or {}), **corpus.params_of(self._trials.index.row_of[row])} or None
                control, variant = (Query(text, PAGE, params) for text in texts)
                yield FailingCase(control, (row,), PAGE, wanted=Wanted("", row, text), error=like.error), variant


def _giving(trait: Trait, word: str, *, erred: bool) -> Callable[[str, str, str], tuple[str, str] | None] | None:
    """Returns how to make a query without the trait and with it, from a rare word and two neighbours that hold it.

    `word` has the trait in a minimal example, and the fresh query has it in the same place.
    """
    if trait.by == "character":
        form = (
            "{0}{2}{1}" if trait.value in word[1:-1] else "{0}{2} {1}" if word.endswith(trait.value) else "{0} {2}{1}"
        )
        return lambda _, one, other: (f"{one} {other}", form.format(one, other, trait.value))
    if trait.by == "capitals":
        change = str.upper if word.isupper() else str.title
        return lambda rare, *_: (rare, change(rare))
    if trait.by == "extra-word" or (erred and trait.by == "own-word"):
        return lambda _, one, other: (f"{one} {other}", f"{one} {other} {word}")
    if respell := _RESPELT.get(trait.value):
        return lambda rare, *_: (rare, changed) if (changed := respell(rare)) else None
    return None


def capabilities_behind(repair: Repair, texts: Mapping[str, str]) -> Iterator[str]:
    """Yields the capabilities whose loss would call for this repair. `texts` are the row's, by column."""
    for trait in repair.traits:
        if trait.by == "own-word":
            for word in repair.words_of(trait):
                holding = [name for name, text in texts.items() if {*terms(lower(word))} <= {*terms(lower(text))}]
                yield from (f"field:{name}" for name in holding if len(holding) == 1)
                yield from ["digits"] * any(map(str.isdigit, word))
            yield "long-texts"
        elif trait.by == "spelling":
            yield from bridged_by(trait.value)
        elif trait.by != "parameter":
            yield {"character": "punctuation", "capitals": "case", "extra-word": "extra-words"}[trait.by]


def _finding(traits: Sequence[Trait], examples: Sequence[MinimalExample], titles: Titles) -> Finding:
    """Names what the examples share. The traits differ at most in their character."""
    (by, value), first = traits[0], examples[0]
    words = list(dict.fromkeys(word for example in examples for word in example.repair.words_of()))
    data: dict[str, Any] = {"by": by, "cases": len(examples), "tried": len(examples), "words": words[:100]}
    cases, quoted = count(len(examples), "case"), listed(f'"{clip(word, 30)}"' for word in words)
    characters = listed((character_name(trait.value) for trait in traits if by == "character"), 8, " or ")
    kind = "query-error" if first.case.erred else "query-words"
    if by == "character":
        data["characters"] = [trait.value for trait in traits]
    if first.case.erred:
        what = {"character": characters, "capitals": "capitals", "parameter": f"the parameter {value}"}.get(by, quoted)
        message = f"Queries with {what} fail, and are answered without, in {cases}."
    elif by == "parameter":
        kind, data = "filtered-out", {"params": [value], "cases": len(examples)}
        message = (
            f"Rows are lost only with the parameter {value}: changed or left off, it lets them through in {cases}."
        )
    elif by in ("character", "capitals"):
        message = f"Queries with {characters or 'capitals'} do not find their rows, and do without, in {cases}."
    elif by == "spelling":
        data["difference"] = value
        message = f"A word that differs from its row's by {DIFFERENCES[value]} does not find it, in {cases}: {quoted}."
    elif by == "extra-word" and first.case.passed_before:
        message = f"Words no longer find the rows that they found without being in them, in {cases}: {quoted}."
    elif by == "extra-word":
        message = f"A word that the row lacks keeps it from being found, in {cases}: {quoted}."
    else:
        message = f"Rows are not found by some of their own words, in {cases}: {quoted}.{what_all_have(words)}"
    ids = list(dict.fromkeys(row for example in examples for row in example.case.rows[:1]))
    by_length = sorted(examples, key=lambda example: len(example.case.query.text))
    of_each_trait = {example.repair.traits[0]: example for example in reversed(by_length)}
    shown = dict.fromkeys(_described(one, titles) for one in (*reversed(of_each_trait.values()), *by_length[:3]))
    return Finding(kind, message, ids, list(shown)[:3], data)


def _described(example: MinimalExample, titles: Titles) -> str:
    failing, passing = (quoted_query(query) for query in (example.repair.failing, example.repair.passing))
    if example.case.erred:
        return f"{failing} fails ({one_line(example.case.error, 100)}), and {passing} is answered"
    return f"{failing} does not find {titles.label(example.case.rows[0])}, and {passing} does"
