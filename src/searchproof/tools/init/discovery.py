"""The steps by which `init` finds out what a target is, and how its corpus is laid out."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from searchproof.analysis.weights import Fit
from searchproof.config.init import InitSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Table
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.rows import missing_column
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Target
from searchproof.targets.spec import EMBEDDED, TargetSpec
from searchproof.tools.init.columns import Sample, read_sample
from searchproof.tools.init.guess import Guess, Guesses, field_guess
from searchproof.tools.init.matching import ProbeResult, best_match, probes
from searchproof.tools.init.readout import COMMON_WORDS, read_out
from searchproof.tools.init.recognise import recognise_engine
from searchproof.tools.init.shapes import describe_api

_COLUMNS_TRIED = 3


@dataclass
class Discovery:
    """What is known so far."""

    spec: TargetSpec
    log: Path | None = None
    log_columns: dict[str, str | None] = field(default_factory=dict)
    guesses: Guesses = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    corpus: CorpusSource | None = None
    match: ProbeResult | None = None
    corpus_is_whole: bool = True
    facets: list[str] = field(default_factory=list)  # columns that might be filters
    flags: list[str] = field(default_factory=list)  # columns of booleans, which might be rules
    has_a_price: bool = False
    capabilities: list[str] | None = None  # those that clearly work; None if they could not be told
    floor: float = 0.9  # for the round trip
    weights: Fit | None = None
    rules: dict[str, Any] = field(default_factory=dict)  # the keys for `[rules]` that were tried, and work
    tables: list[Table] = field(default_factory=list)


def discover(found: Discovery, settings: InitSettings, path: Path) -> None:
    sample = _sample(settings, path) if settings.corpus else None
    found.spec, found.guesses = recognise_engine(found.spec, settings.target)
    if sample:
        columns = _text_columns(settings, sample, path)
        found.spec = replace(found.spec, corpus=_source(settings, sample, path, columns[0], sample.id_column()))
    if found.spec.kind == "http":
        texts = [text for column in columns for text in probes(sample, column).values()] if sample else COMMON_WORDS
        found.spec, guesses = describe_api(found.spec, texts)
        found.guesses |= guesses
    with open_target(found.spec) as target:
        sample = _look_inside(found, target, settings, path, sample)
        found.has_a_price = bool(target.traits.price)
    if found.match is None and not settings.corpus and not sample.has_prose():
        return
    match = found.match or ProbeResult(_text_columns(settings, sample, path)[0], 0, 0)
    found.corpus = source = _source(settings, sample, path, match.text_column, match.id_column or sample.id_column())
    read_corpus(source)  # what `run` would refuse is refused now
    _adopt(found, match)
    _suggest_rules(found, sample, source)
    for role, name in {"id": source.id_field, "text": source.text_field, "section": source.section_field}.items():
        if name and role not in settings.named_columns:
            found.guesses[f"{role}_field"] = Guess(name, f'The corpus\'s {role} column is "{name}".')


def _look_inside(found: Discovery, target: Target, settings: InitSettings, path: Path, sample: Sample | None) -> Sample:
    for key, value in (target.contents.guessed_keys() if target.contents else {}).items():
        found.spec = replace(found.spec, table={**found.spec.table, key: value})
        found.guesses[key] = Guess(value, f'The {key} is "{value}", the only likely one.')
    if target.text is None:
        _describe_vectors(found, target)
    if sample is None:
        _read_out(found, target, path)
        sample = _sample(settings, path)
    # An engine that could search text may have been given only vectors.
    if target.text and not settings.corpus and not sample.has_prose() and _holds_vectors(target):
        _describe_vectors(found, target)
    elif target.text:
        ids = [settings.id_field] if settings.id_field else sample.id_columns()
        found.match = best_match(target, sample, _text_columns(settings, sample, path, target), ids)
        if target.contents and found.spec.kind != EMBEDDED and not found.spec.table.keys() & {"body", "sql"}:
            key = "sql" if found.spec.kind == "postgres" else "body"
            message = (
                "The target is searched with a plain default query. That is not your application's own, with its "
                f"filters and boosts, until you set {key} under [targets]."
            )
            found.warnings.append(Finding("caveat", message, data={"key": key}))
    return sample


def _sample(settings: InitSettings, path: Path) -> Sample:
    return read_sample(path, filter(None, (settings.id_field, settings.text_field, settings.section_field)))


def _holds_vectors(target: Target) -> bool:
    held = target.store.describe() if target.store else None
    return bool(held and held.dim)


def _describe_vectors(found: Discovery, target: Target) -> None:
    held = target.store.describe() if target.store else None
    if not held or not held.count:
        raise InputError(
            f"{target.name} holds no vectors under that name.",
            "Name a collection that has some; or have searchproof knee --target fill this one.",
        )
    found.guesses["vectors"] = Guess(
        {"count": held.count, "dim": held.dim, "distance": held.distance},
        f"It holds {count(held.count, 'vector')} of {held.dim} dimensions, by {held.distance}.",
    )
    if held.caveat:
        found.warnings.append(Finding("caveat", held.caveat))


def _read_out(found: Discovery, target: Target, path: Path) -> None:
    rows = read_out(target, path)
    found.written.append(path)
    found.corpus_is_whole = target.contents is not None
    origin = "read out of the target" if target.contents else "gathered from the hits for a few words, and are not all"
    message = (
        f"The {count(rows, 'row')} in {path} were {origin}. Rows already missing from the target cannot be noticed: "
        "for that, give the source of the index as the corpus."
    )
    found.warnings.append(Finding("caveat", message, data={"rows": rows, "complete": target.contents is not None}))


def _text_columns(settings: InitSettings, sample: Sample, path: Path, target: Target | None = None) -> list[str]:
    for name in settings.named_columns.values():
        if name not in sample.columns:
            raise missing_column(path, name, sample.columns, "Name one of those.")
    if "text" in settings.named_columns:
        return [settings.text_field]
    columns = sample.text_columns(target.contents.searched_fields() if target and target.contents else ())
    if not columns:
        raise InputError(
            f"no column of {path} looks like text (it has: {listed(sample.columns, 12)}).",
            "Name the one to type with --text-field.",
        )
    return columns[:_COLUMNS_TRIED]


def _source(settings: InitSettings, sample: Sample, path: Path, text: str, row_id: str | None) -> CorpusSource:
    row_id = settings.id_field or row_id
    section = settings.section_field or sample.section_column([text, row_id])
    return CorpusSource(
        path,
        row_id,
        text,
        section,
        settings.group_field,
        settings.index_field,
        settings.where,
        settings.param_field,
        settings.encoding,
        settings.collapse,
    )


def _suggest_rules(found: Discovery, sample: Sample, source: CorpusSource) -> None:
    found.facets = [name for name in sample.facet_columns() if name not in (source.text_field, *source.param_fields)]
    found.flags = sample.boolean_columns()
    if found.facets:
        sentence = f"These columns could be filters, under [rules]: {listed(found.facets, 10)}."
        found.guesses["filters"] = Guess(found.facets, sentence)


def _adopt(found: Discovery, match: ProbeResult) -> None:
    """Read hits by the fields in which the probed rows came back."""
    fields = dict(found.spec.table.get("fields", {}))
    for ours, theirs in (("id", match.id_path), ("text", match.text_path)):
        if theirs and theirs != fields.get(ours):
            fields[ours] = theirs
            found.guesses |= field_guess(ours, theirs)
    id_was_taken_for_text = "id" in fields and fields.get("text") == fields["id"] and not match.text_path
    if id_was_taken_for_text:
        del fields["text"]
        found.guesses = {name: guess for name, guess in found.guesses.items() if name not in field_guess("text", "")}
    found.spec = replace(found.spec, table={**found.spec.table, "fields": fields})
