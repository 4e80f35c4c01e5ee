"""Generates attacks from the corpus. Each depends only on the seed, its row and its behaviour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from searchproof.analysis.corpus import CorpusIndex
from searchproof.config.recall import ChaosSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.rng import SeededRng, sample
from searchproof.core.wording import listed
from searchproof.core.words import is_unspaced, word_spans
from searchproof.proofs.recall.cases.case import STACKED, Case, Plan
from searchproof.proofs.recall.cases.perturb import GENERATOR_VERSION
from searchproof.proofs.recall.cases.perturb.behaviors import BEHAVIORS, FRAGMENT, GARBLING, Behavior, Perturbation
from searchproof.proofs.recall.cases.perturb.language import language_of, latin_language, main_script
from searchproof.proofs.recall.cases.perturb.tokens import joined, tokens
from searchproof.proofs.recall.cases.scope import rows_to_probe

NAMES = (FRAGMENT, *BEHAVIORS)
_DEFAULT_ATTACKS = 600
_MOST_WORDS = 14  # nobody types more of a long row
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
        rng, spans = SeededRng(self.seed, row_id, *names), word_spans(text)
        start, stop = _fragment(text, spans, rng) if FRAGMENT in names else (0, min(len(spans), _MOST_WORDS))
        fewest_words = _FEWEST_TO_GARBLE if set(names) & GARBLING else 1
        if stop - start < fewest_words:
            return None
        part = stop - start < len(spans)
        quote = text[spans[start][0] : spans[stop - 1][1]] if part else text
        # The same stretch of the row in another script, found by its relative position.
        other = next((tokens(field) for field in other_fields if main_script(field) not in ("", main_script(text))), [])
        aligned = other[round(start * len(other) / len(spans)) : round(stop * len(other) / len(spans))]
        perturbation = Perturbation(rng, language_of(quote, self.latin), aligned)
        typed = tokens(quote)
        for name in names:
            if name != FRAGMENT:
                typed = _change(typed, BEHAVIORS[name], perturbation)
                if not typed:
                    return None
        return Case(joined(typed), row_id, quote, part, behavior=STACKED.join(names))


def _change(typed: list[str], behavior: Behavior, perturbation: Perturbation) -> list[str]:
    """Returns the words as the behaviour changes them, or no words if every attempt left them the same."""
    before = joined(typed)
    for _ in range(_ATTEMPTS):
        changed = behavior(typed, perturbation)
        if joined(changed) != before:
            return changed
    return []


def _fragment(text: str, spans: Sequence[tuple[int, int]], rng: SeededRng) -> tuple[int, int]:
    """Returns the bounds of three to six words that do not start the row, or (0, 0) if the row is too short."""
    size = min(4 + rng.below(3), len(spans) - 2)
    if size < 3:
        return 0, 0
    starts: Sequence[int] = range(1, len(spans) - size + 1)
    if is_unspaced(text[spans[0][0] :]):  # in such a script, a fragment must stay inside one clause
        starts = [n for n in starts if text[spans[n][0] : spans[n + size - 1][1]].isalpha()] or starts
    start = rng.choice(starts)
    return start, start + size


def generate(index: CorpusIndex, settings: ChaosSettings) -> Plan:
    """Returns a plan of generated attacks, shared evenly among the behaviours that apply to the corpus."""
    for name in settings.behavior:
        if name not in NAMES:
            raise InputError(f'"{name}" is not a behaviour that can be generated.', did_you_mean(name, NAMES))
    names = [name for name in NAMES if name in (settings.behavior or NAMES)]
    total = settings.sample or _DEFAULT_ATTACKS
    rows, _ = rows_to_probe(index, settings, None)
    generator = AttackGenerator(settings.seed, latin_language(index.texts), names, settings.stack)
    most_rows = max(_ROWS_TRIED, _ROWS_PER_ATTACK * total)
    pool = rows if len(rows) <= most_rows else sample(rows, most_rows, settings.seed, index.ids.__getitem__)

    def attacks(name: str, most: int) -> Iterator[Case]:
        order = sorted(pool, key=lambda row: SeededRng(settings.seed, index.ids[row], name).random())
        others = [index.corpus.columns[field] for field in settings.index_field] if index.corpus else []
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
