"""The steps by which `init` comes to know a target and its corpus."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from searchproof.config.init import InitSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.rows import missing_column
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec
from searchproof.tools.init.columns import Sample, read_sample
from searchproof.tools.init.matching import Match, best_match, probes
from searchproof.tools.init.readout import COMMON_WORDS, read_out
from searchproof.tools.init.recognise import recognised
from searchproof.tools.init.shapes import described

_COLUMNS_TRIED = 3


@dataclass
class Learnt:
    """What is known so far."""

    spec: TargetSpec
    guesses: list[str] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    corpus: CorpusSource | None = None
    match: Match | None = None


def learn(learnt: Learnt, settings: InitSettings, path: Path) -> None:
    sample = _sample(settings, path) if settings.corpus else None
    learnt.spec, learnt.guesses = recognised(learnt.spec)
    if sample:
        columns = _text_columns(settings, sample, path)
        learnt.spec = replace(learnt.spec, corpus=_source(settings, sample, path, columns[0], sample.id_column()))
    if learnt.spec.kind == "http":
        texts = [text for column in columns for text in probes(sample, column).values()] if sample else COMMON_WORDS
        learnt.spec, guesses = described(learnt.spec, texts)
        learnt.guesses += guesses
    with open_target(learnt.spec) as target:
        sample = _look_inside(learnt, target, settings, path, sample)
    if learnt.match is None and not settings.corpus and not sample.has_prose():
        return
    match = learnt.match or Match(_text_columns(settings, sample, path)[0], 0, 0)
    learnt.corpus = source = _source(settings, sample, path, match.text_column, match.id_column or sample.id_column())
    read_corpus(source)  # what `run` would refuse is refused now
    _adopt(learnt, match)
    said = {"id": source.id_field, "text": source.text_field, "section": source.section_field}
    guessed = {role: name for role, name in said.items() if name and role not in settings.named_columns}
    learnt.guesses += [f'The corpus\'s {role} column is "{name}".' for role, name in guessed.items()]


def _look_inside(learnt: Learnt, target: Target, settings: InitSettings, path: Path, sample: Sample | None) -> Sample:
    for key, value in (target.contents.guessed_keys() if target.contents else {}).items():
        learnt.spec = replace(learnt.spec, table={**learnt.spec.table, key: value})
        learnt.guesses.append(f'The {key} is "{value}", the only likely one.')
    if target.text is None:
        _learn_vectors(learnt, target)
    if sample is None:
        _read_out(learnt, target, path)
        sample = _sample(settings, path)
    # An engine that could search text may have been given only vectors.
    if target.text and not settings.corpus and not sample.has_prose() and _holds_vectors(target):
        _learn_vectors(learnt, target)
    elif target.text:
        ids = [settings.id_field] if settings.id_field else sample.id_columns()
        learnt.match = best_match(target, sample, _text_columns(settings, sample, path, target), ids)
    return sample


def _sample(settings: InitSettings, path: Path) -> Sample:
    return read_sample(path, filter(None, (settings.id_field, settings.text_field, settings.section_field)))


def _holds_vectors(target: Target) -> bool:
    held = target.store.describe() if target.store else None
    return bool(held and held.dim)


def _learn_vectors(learnt: Learnt, target: Target) -> None:
    held = target.store.describe() if target.store else None
    if not held or not held.count:
        raise InputError(
            f"{target.name} holds no vectors under that name.",
            "Name a collection that has some; or have searchproof knee --target fill this one.",
        )
    learnt.guesses.append(f"It holds {count(held.count, 'vector')} of {held.dim} dimensions, by {held.distance}.")
    learnt.warnings += [Finding("caveat", held.caveat)] if held.caveat else []


def _read_out(learnt: Learnt, target: Target, path: Path) -> None:
    rows = count(read_out(target, path), "row")
    learnt.written.append(path)
    origin = "read out of the target" if target.contents else "gathered from the hits for a few words, and are not all"
    message = f"The {rows} in {path} were {origin}. Rows already missing from the target cannot be noticed"
    learnt.warnings.append(Finding("warning", f"{message}: for that, give the source of the index as the corpus."))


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


def _source(settings: InitSettings, sample: Sample, path: Path, text: str, known_by: str | None) -> CorpusSource:
    known_by = settings.id_field or known_by
    section = settings.section_field or sample.section_column([text, known_by])
    return CorpusSource(path, known_by, text, section, settings.group_field, settings.index_field, settings.where)


def _adopt(learnt: Learnt, match: Match) -> None:
    """Read hits by the fields in which the probed rows came back."""
    fields = dict(learnt.spec.table.get("fields", {}))
    for ours, theirs in (("id", match.id_path), ("text", match.text_path)):
        if theirs and theirs != fields.get(ours):
            fields[ours] = theirs
            learnt.guesses = [guess for guess in learnt.guesses if not guess.startswith(f"A hit's {ours} ")]
            learnt.guesses.append(f'A hit\'s {ours} is its "{theirs}".')
    learnt.spec = replace(learnt.spec, table={**learnt.spec.table, "fields": fields})
