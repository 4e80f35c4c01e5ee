"""`recall roundtrip`: type each row's own text, and see whether it comes back."""

from functools import partial

from searchproof.analysis.corpus import Catalog
from searchproof.config.recall import RoundtripSettings
from searchproof.core.report import Report
from searchproof.core.wording import count
from searchproof.proofs.recall.cases import Case, Plan, opening
from searchproof.proofs.recall.harness import run_harness
from searchproof.proofs.recall.run import Standard
from searchproof.proofs.recall.scope import open_catalog, rows_to_probe


def roundtrip(settings: RoundtripSettings) -> Report:
    catalog = open_catalog(settings, settings.by)
    return run_harness("recall.roundtrip", settings, catalog, partial(_plan, catalog, settings), Standard())


def _plan(catalog: Catalog, settings: RoundtripSettings, replayed: list[Case] | None) -> Plan:
    if replayed:
        return Plan(replayed)
    rows, wordless = rows_to_probe(catalog, settings, settings.sample)
    most = settings.max_words
    cases = []
    for row in rows:
        text = catalog.texts[row]
        typed, part = opening(text, most) if most and catalog.lengths[row] > most else (text, False)
        cases.append(Case(typed, catalog.ids[row], typed, part))
    notes = [f"Left out, for having no words: {count(wordless, 'row')}."] if wordless else []
    return Plan(cases, notes, {"wordless_rows": wordless})
