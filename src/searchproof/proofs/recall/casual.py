"""`recall casual`: type the start of each row as someone half-remembers it."""

from collections import Counter
from functools import partial
from typing import Any

from searchproof.analysis.corpus import Catalog
from searchproof.config.recall import CasualSettings
from searchproof.core.chance import Dice
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.core.wording import count
from searchproof.proofs.recall.cases import Case, Plan, opening
from searchproof.proofs.recall.harness import run_harness
from searchproof.proofs.recall.run import Standard
from searchproof.proofs.recall.scope import open_catalog, rows_to_probe
from searchproof.proofs.recall.typist import GENERATOR_VERSION
from searchproof.proofs.recall.typist.keyboard import slip
from searchproof.proofs.recall.typist.language import latin_language
from searchproof.proofs.recall.typist.rules import Profile, load_profile, respell
from searchproof.proofs.recall.typist.tokens import joined, tokens

_FEWEST_CHANGED = 0.1  # below this share, the run would be a round trip under another name


def casual(settings: CasualSettings) -> Report:
    catalog = open_catalog(settings, settings.by)
    return run_harness("recall.casual", settings, catalog, partial(_plan, catalog, settings), Standard())


def casual_case(row_id: str, text: str, profile: Profile, *, seed: int, most_words: int, typos: int) -> Case:
    quote, part = opening(text, most_words)
    exact = tokens(quote)
    typed, rules = respell(profile.rules, exact, Dice(seed, row_id, "casual"))
    changed_by = rules if typed != exact else ()
    typed = slip(typed, typos, Dice(seed, row_id, "typos")) if typos else typed
    return Case(joined(typed), row_id, quote, part, rules=changed_by)


def _plan(catalog: Catalog, settings: CasualSettings, replayed: list[Case] | None) -> Plan:
    if replayed:
        return Plan(replayed, metrics=_changes(replayed))
    name = settings.profile or latin_language(catalog.texts)
    profile = load_profile(name)
    rows, wordless = rows_to_probe(catalog, settings, settings.sample)
    how = {"seed": settings.seed, "most_words": settings.max_words, "typos": settings.typos}
    cases = [casual_case(catalog.ids[row], catalog.texts[row], profile, **how) for row in rows]
    changes = _changes(cases)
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


def _changes(cases: list[Case]) -> dict[str, Any]:
    by_rule = Counter(rule for case in cases for rule in case.rules)
    return {"unchanged": sum(not case.rules for case in cases), "changed_by_rule": dict(by_rule.most_common())}
