"""Generates attacks from the corpus. Each depends only on the seed, its row and its behaviour."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.model_numbers import is_model_number
from searchproof.config.recall import ChaosSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.rng import SeededRng, evenly, sample
from searchproof.core.wording import listed
from searchproof.core.words import words
from searchproof.proofs.recall.cases.case import STACKED, Case, Plan
from searchproof.proofs.recall.cases.perturb import GENERATOR_VERSION
from searchproof.proofs.recall.cases.perturb.behaviors import BEHAVIORS, GARBLING, Behavior, Perturbation
from searchproof.proofs.recall.cases.perturb.language import language_of, latin_language, main_script
from searchproof.proofs.recall.cases.perturb.selections import SELECTIONS, start_of_row
from searchproof.proofs.recall.cases.perturb.tokens import LONGEST_WORD, joined, retyped, tokens
from searchproof.proofs.recall.cases.scope import rows_to_probe

NAMES = (*SELECTIONS, *BEHAVIORS)
_OF_CATALOGUES = ("prefix", "brand-model", "model-number")
_FOR_PROSE = [name for name in NAMES if name not in _OF_CATALOGUES]
_FOR_A_CATALOGUE = ["fragment", *_OF_CATALOGUES, "bilingual", "grammar", "sound-alike", "typo", "keyboard-smash"]
_CATALOGUE_COLUMN = re.compile(r"price|brand|sku|stock|manufacturer|vendor|model_?n", re.IGNORECASE)
DEFAULT_ATTACKS = 600
_FEWEST_TO_GARBLE = 3  # words; garbling fewer would leave nothing to recognise the row by
_ROWS_TRIED = 300  # a behaviour that applies to none of so many rows is skipped
_ROWS_PER_ATTACK = 20  # rows to try for each attack, since some behaviours apply to few
_ATTEMPTS = 4  # rules apply at random, so one attempt may change nothing


@dataclass(frozen=True)
class AttackGenerator:
    seed: int
    latin: str  # the language of the corpus's Latin text
    names: Sequence[str]  # the behaviours that may be stacked
    stack: int

    def attack(self, row_id: str, text: str, other_fields: Sequence[str], name: str) -> Case | None:
        """Returns an attack with this behaviour and `stack - 1` others, or None if too few apply to the row."""
        case = self._apply(row_id, text, other_fields, [name])
        if case is None or self.stack == 1:
            return case
        chosen = [name]
        for other in SeededRng(self.seed, row_id, name, "stack").shuffled(self.names):
            if other != name and (stacked := self._apply(row_id, text, other_fields, [*chosen, other])):
                chosen.append(other)
                if len(chosen) == self.stack:
                    return stacked
        return None

    def _apply(self, row_id: str, text: str, other_fields: Sequence[str], names: Sequence[str]) -> Case | None:
        """Returns the row as typed with all these behaviours, or None if one of them changes nothing."""
        names = sorted(names, key=NAMES.index)
        rng, selections = (
            SeededRng(self.seed, row_id, *names),
            [SELECTIONS[name] for name in names if name in SELECTIONS],
        )
        selection = (selections or [start_of_row])[0](text, rng) if len(selections) < 2 else None
        if selection is None or len(words(selection.typed)) < (_FEWEST_TO_GARBLE if set(names) & GARBLING else 1):
            return None
        quote, size = selection.typed, len(words(text))
        # The same stretch of the row in another script, found by its relative position.
        start = len(words(text[: max(0, text.find(quote))]))
        other = next((tokens(field) for field in other_fields if main_script(field) not in ("", main_script(text))), [])
        aligned = other[round(start * len(other) / size) : round((start + len(words(quote))) * len(other) / size)]
        perturbation = Perturbation(rng, language_of(quote, self.latin), aligned)
        typed = tokens(quote)
        if max(map(len, typed)) > LONGEST_WORD:
            return None
        for name in names:
            if name in BEHAVIORS:
                typed = _change(typed, BEHAVIORS[name], perturbation)
                if not typed:
                    return None
        return Case(
            retyped(quote, typed),
            row_id,
            selection.wanted,
            len(words(selection.wanted)) < size,
            behavior=STACKED.join(names),
        )


def _change(typed: list[str], behavior: Behavior, perturbation: Perturbation) -> list[str]:
    """Returns the words as the behaviour changes them, or no words if every attempt left them the same."""
    before = joined(typed)
    for _ in range(_ATTEMPTS):
        changed = behavior(typed, perturbation)
        if joined(changed) != before:
            return changed
    return []


def is_catalogue(index: CorpusIndex) -> bool:
    """A catalogue has a column such as a price, or model numbers in many of its rows."""
    assert index.corpus
    if any(map(_CATALOGUE_COLUMN.search, index.corpus.names)):
        return True
    sampled = [index.texts[row] for row in evenly(range(len(index.texts)), _ROWS_TRIED)]
    return sum(any(map(is_model_number, text[:300].split())) for text in sampled) > len(sampled) / 4


def generate(index: CorpusIndex, settings: ChaosSettings) -> Plan:
    """Returns a plan of generated attacks, shared evenly among the behaviours that apply to the corpus."""
    for name in settings.behavior:
        if name not in NAMES:
            raise InputError(f'"{name}" is not a behaviour that can be generated.', did_you_mean(name, NAMES))
    names = [
        name
        for name in NAMES
        if name in (settings.behavior or (_FOR_A_CATALOGUE if is_catalogue(index) else _FOR_PROSE))
    ]
    total = settings.sample or DEFAULT_ATTACKS
    rows, _ = rows_to_probe(index, settings, None)
    generator = AttackGenerator(settings.seed, latin_language(index.texts), names, settings.stack)
    most_rows = max(_ROWS_TRIED, _ROWS_PER_ATTACK * total)
    pool = rows if len(rows) <= most_rows else sample(rows, most_rows, settings.seed, index.ids.__getitem__)

    def attacks(name: str, most: int) -> Iterator[Case]:
        order = sorted(pool, key=lambda row: SeededRng(settings.seed, index.ids[row], name).random())
        others = [index.corpus.required(field).texts for field in settings.index_field] if index.corpus else []
        for row in order[:most]:
            if case := generator.attack(index.ids[row], index.texts[row], [column[row] for column in others], name):
                yield case

    applying = [name for name in names if any(attacks(name, _ROWS_TRIED))]
    if not applying:
        stacked = f", {settings.stack} at a time" if settings.stack > 1 else ""
        raise InputError(
            f"no attack could be made from this corpus with {listed(names, 12)}{stacked}.",
            "Choose other behaviours or a lower --stack. bilingual needs an --index-field in another script.",
        )
    shares = [(total + len(applying) - 1 - n) // len(applying) for n in range(len(applying))]
    seen: set[Case] = set()  # two behaviours may each stack the other on one row
    cases: list[Case] = []
    for name, share in zip(applying, shares, strict=True):
        fresh = list(islice((case for case in attacks(name, most_rows) if case not in seen), share))
        seen.update(fresh)
        cases += fresh
    skipped = [name for name in names if name not in applying]
    return Plan(
        sorted(cases, key=lambda case: index.row_of[case.row or ""]),
        notes=[f"Skipped, since they do not apply to this corpus: {', '.join(skipped)}."] if skipped else [],
        metrics={"skipped": skipped},
        provenance={"stack": settings.stack, "generator": GENERATOR_VERSION},
    )


def attacks_like(
    others: Sequence[Case], rows: Sequence[int], index: CorpusIndex, settings: ChaosSettings
) -> list[Case]:
    """Returns an attack on each row that one applies to, with the behaviours that the others have."""
    generated = [case for case in others if not case.origin and case.behaviors and set(case.behaviors) <= set(NAMES)]
    if not generated or not rows:
        return []
    names = sorted({name for case in generated for name in case.behaviors}, key=NAMES.index)
    generator = AttackGenerator(settings.seed, latin_language(index.texts), names, len(generated[0].behaviors))
    columns = [index.corpus.required(field).texts for field in settings.index_field] if index.corpus else []

    def attack(row: int) -> Case | None:
        name = SeededRng(settings.seed, index.ids[row], "behaviour").choice(names)
        return generator.attack(index.ids[row], index.texts[row], [column[row] for column in columns], name)

    return list(filter(None, map(attack, rows)))
