"""The three recall commands. Each makes a plan of cases, and gives it to the harness."""

from collections import Counter
from collections.abc import Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import TOP
from searchproof.config.recall import CasualSettings, ChaosSettings, RoundtripSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.core.rng import SeededRng
from searchproof.core.wording import count
from searchproof.files.ownership import replaces_an_input
from searchproof.proofs.recall.cases.attack_files import (
    expand,
    from_files,
    read_attacks,
    relinked,
    replaying,
    write_attacks,
)
from searchproof.proofs.recall.cases.case import Case, Plan, first_words
from searchproof.proofs.recall.cases.generated import attacks_like, generate
from searchproof.proofs.recall.cases.perturb import GENERATOR_VERSION
from searchproof.proofs.recall.cases.perturb.keyboard import add_typos
from searchproof.proofs.recall.cases.perturb.language import latin_language
from searchproof.proofs.recall.cases.perturb.rules import Profile, load_profile, respell
from searchproof.proofs.recall.cases.perturb.tokens import joined, tokens
from searchproof.proofs.recall.cases.scope import chosen_among, open_index, rows_in_scope, rows_to_probe
from searchproof.proofs.recall.cases.sentences import rows_to_type
from searchproof.proofs.recall.explain.buckets import BEHAVIOR
from searchproof.proofs.recall.harness import run_harness
from searchproof.proofs.recall.run import Criteria

_FRESH_ROWS = 200  # that are new since a live baseline, and as many that are edited, are probed beside its cases
_FEWEST_CHANGED = 0.1  # below this share, the run would be a round trip under another name


def roundtrip(settings: RoundtripSettings) -> Report:
    """Types each row's own text, and checks that the row comes back."""
    index = open_index(rows_to_type(settings), settings.by)
    make_plan = partial(_roundtrip_plan, index, settings)
    return run_harness(
        "recall.roundtrip", settings, index, make_plan, Criteria(types_own_text=not index.is_of_sentences)
    )


def _roundtrip_plan(index: CorpusIndex, settings: RoundtripSettings, replayed: list[Case] | None) -> Plan:
    def case_for(row: int) -> Case:
        text, most = index.texts[row], settings.max_words
        typed, part = first_words(text, most) if most and index.lengths[row] > most else (text, False)
        return Case(typed, index.ids[row], typed, part)

    def for_rows(ids: Set[str]) -> list[Case]:
        most = settings.sample and max(settings.sample, _FRESH_ROWS)
        return list(map(case_for, chosen_among(ids, index, settings, most)))

    if replayed:
        return Plan(replayed, is_sample=settings.sample is not None, for_rows=for_rows)
    rows, wordless = rows_to_probe(index, settings, settings.sample)
    notes = [f"Left out, for having no words: {count(wordless, 'row')}."] if wordless else []
    is_sample = len(rows) == settings.sample and len(rows) + wordless < len(rows_in_scope(index, settings))
    return Plan(list(map(case_for, rows)), notes, {"wordless_rows": wordless}, is_sample=is_sample)


def casual(settings: CasualSettings) -> Report:
    """Types the start of each row as someone half remembers it."""
    index = open_index(settings.required_corpus(), settings.by)
    return run_harness("recall.casual", settings, index, partial(_casual_plan, index, settings), Criteria())


def casual_case(row_id: str, text: str, profile: Profile, *, seed: int, most_words: int, typos: int) -> Case:
    quote, part = first_words(text, most_words)
    exact = tokens(quote)
    typed, rules = respell(profile.rules, exact, SeededRng(seed, row_id, "casual"))
    changed_by = rules if typed != exact else ()
    if typos:
        typed = add_typos(typed, typos, SeededRng(seed, row_id, "typos"))
    return Case(joined(typed), row_id, quote, part, rules=changed_by)


def _casual_plan(index: CorpusIndex, settings: CasualSettings, replayed: list[Case] | None) -> Plan:
    name = settings.profile or latin_language(index.texts)
    typed = partial(casual_case, seed=settings.seed, most_words=settings.max_words, typos=settings.typos)

    def cases_for(rows: Sequence[int]) -> list[Case]:
        profile = load_profile(name)
        return [typed(index.ids[row], index.texts[row], profile) for row in rows]

    def for_rows(ids: Set[str]) -> list[Case]:
        return cases_for(chosen_among(ids, index, settings, _FRESH_ROWS))

    if replayed:
        return Plan(replayed, metrics=_rule_metrics(replayed), for_rows=for_rows)
    rows, wordless = rows_to_probe(index, settings, settings.sample)
    cases = cases_for(rows)
    changes = _rule_metrics(cases)
    unchanged = changes["unchanged"]
    if len(cases) - unchanged < _FEWEST_CHANGED * len(cases):
        raise InputError(
            f"the profile {name} changed {len(cases) - unchanged:,} of the {count(len(cases), 'case')}, "
            "so a pass would show nothing.",
            "Give --profile a file of rules for this corpus's language, or use recall chaos, which knows more scripts.",
        )
    return Plan(
        cases,
        notes=[f"Left unchanged by the profile {name}: {count(unchanged, 'case')}."],
        metrics=changes | {"wordless_rows": wordless},
        provenance={"profile": str(name), "typos": settings.typos, "generator": GENERATOR_VERSION},
    )


def _rule_metrics(cases: list[Case]) -> dict[str, Any]:
    by_rule = Counter(rule for case in cases for rule in case.rules)
    return {"unchanged": sum(not case.rules for case in cases), "changed_by_rule": dict(by_rule.most_common())}


def chaos(settings: ChaosSettings) -> Report:
    """Types messy queries, from attack files or generated from the corpus."""
    paths = expand(settings.files)
    _refuse_overwriting(settings, paths)
    attacks, section_name = read_attacks(paths, settings.by)
    own_columns = {BEHAVIOR, *(name for case in attacks for name in case.tags or ())}
    columns = [name for name in settings.by if name not in own_columns]
    source = settings.corpus_source()
    if source is None and not paths and not settings.baseline:
        raise InputError("there is nothing to type.", "Name attack files, or give --corpus FILE to generate attacks.")
    if source is None and columns:
        raise InputError(
            f'no attack has a "{columns[0]}" to give pass rates by.', "Give --corpus, if it is a column there."
        )
    index = open_index(source, columns) if source else None
    if index is None or (section_name and not settings.section_field):
        index = CorpusIndex(index.corpus if index else None, settings.section_field or section_name)

    def make_plan(replayed: list[Case] | None) -> Plan:
        replayed = replayed and relinked(replayed, index, settings)
        if paths:
            plan = from_files(attacks, paths, index, settings)
            if replayed:
                plan = replaying(plan, replayed)
        elif replayed:
            plan = Plan(replayed, for_rows=partial(_attacks_on, index, settings, replayed))
        else:
            plan = generate(index, settings)
        if settings.save_attacks:
            write_attacks(settings.save_attacks, plan.cases)
        return plan

    # A case passes in the top three, so only a gate on first place makes second place a miss.
    top = TOP if settings.min_pass_at_1 is None else 1
    criteria = Criteria(
        top, section_tolerance=settings.section_tolerance, behavior_floors=dict(settings.min_by_behavior)
    )
    return run_harness("recall.chaos", settings, index, make_plan, criteria)


def _attacks_on(index: CorpusIndex, settings: ChaosSettings, replayed: Sequence[Case], ids: Set[str]) -> list[Case]:
    return attacks_like(replayed, chosen_among(ids, index, settings, _FRESH_ROWS), index, settings)


def _refuse_overwriting(settings: ChaosSettings, paths: Sequence[Path]) -> None:
    if settings.save_attacks and settings.save_attacks.resolve() in [path.resolve() for path in paths]:
        raise replaces_an_input(settings.save_attacks, "Give --save-attacks another file.")
