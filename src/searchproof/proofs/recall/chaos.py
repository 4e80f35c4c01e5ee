"""`recall chaos`: messy queries, from attack files or generated from the corpus."""

from collections.abc import Sequence
from pathlib import Path

from searchproof.analysis.corpus import Catalog
from searchproof.config.recall import ChaosSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.files.corpus import read_corpus
from searchproof.files.ownership import replaces_an_input
from searchproof.proofs.recall.attack_files import expand, read_attacks, write_attacks
from searchproof.proofs.recall.buckets import BEHAVIOR
from searchproof.proofs.recall.cases import TOP, Case, Plan
from searchproof.proofs.recall.generated import generate
from searchproof.proofs.recall.harness import run_harness
from searchproof.proofs.recall.run import Standard
from searchproof.proofs.recall.written import from_files, replaying


def chaos(settings: ChaosSettings) -> Report:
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
    catalog = Catalog(read_corpus(source, columns) if source else None, settings.section_field or section_name)

    def make_plan(replayed: list[Case] | None) -> Plan:
        if paths:
            plan = from_files(attacks, paths, catalog, settings)
            plan = replaying(plan, replayed) if replayed else plan
        else:
            plan = Plan(replayed) if replayed else generate(catalog, settings)
        if settings.save_attacks:
            write_attacks(settings.save_attacks, plan.cases)
        return plan

    # A case passes in the top three, so only a gate on first place makes second place a miss.
    top = TOP if settings.min_pass_at_1 is None else 1
    standard = Standard(top, settings.section_tolerance, dict(settings.min_by_behavior))
    return run_harness("recall.chaos", settings, catalog, make_plan, standard)


def _refuse_overwriting(settings: ChaosSettings, paths: Sequence[Path]) -> None:
    if settings.save_attacks and settings.save_attacks.resolve() in [path.resolve() for path in paths]:
        raise replaces_an_input(settings.save_attacks, "Give --save-attacks another file.")
