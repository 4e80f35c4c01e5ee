"""The settings that many commands share."""

from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from searchproof.config.declare import setting, settings
from searchproof.config.values import Natural, convert, named_values
from searchproof.core.errors import InputError
from searchproof.core.search import as_text

if TYPE_CHECKING:
    from searchproof.files.corpus import CorpusSource

STDOUT = Path("-")

TargetName = str | Callable[..., Any]


def parse_target(value: Any, base: Path) -> TargetName:
    return value if callable(value) else convert(value, str, base, "the target")


def _parse_output(value: Any, base: Path) -> Path:
    return STDOUT if value == "-" else convert(value, Path, base, "the file to write")


def _parse_where(conditions: list[Any], _: Path) -> tuple[tuple[str, tuple[str, ...]], ...]:
    def split(condition: str) -> tuple[str, list[str]]:
        name, equals, values = condition.partition("=")
        if not name or not equals:
            raise InputError(f'--where "{condition}" names no field.', "Write it like --where type=verse,rahao.")
        return name, values.split(",")

    return tuple(
        (name, tuple(as_text(each).strip() for each in (values if isinstance(values, list) else [values])))
        for name, values in named_values(conditions, split)
    )


def parse_headers(given: list[Any], _: Path) -> tuple[tuple[str, str], ...]:
    def split(header: str) -> tuple[str, str]:
        name, colon, value = header.partition(":")
        if not colon:  # not quoted back, since it may be a bare token
            raise InputError("a --header has no name.", "Write it like --header 'Authorization: Bearer ${TOKEN}'.")
        return name, value.strip()

    return tuple((name, str(value)) for name, value in named_values(given, split))


@settings
class Settings:
    """What every command has."""

    config: Path | None = setting(None, "The config file.  [default: searchproof.toml]")
    root: Path = Path()  # the config file's folder
    given: Mapping[str, Any] = field(default_factory=dict)  # the flags or keywords, as they came


@settings
class Exporting(Settings):
    """A command that ends in a report."""

    json: Path | None = setting(None, "Write the summary as JSON; - is stdout.", parse=_parse_output)
    junit: Path | None = setting(None, "Write JUnit XML, a test case for each gate.", parse=_parse_output)
    markdown: Path | None = setting(None, "Write Markdown, for a pull request.", parse=_parse_output)

    def __post_init__(self) -> None:
        places = [place for place in (self.json, self.junit, self.markdown) if place]
        if len(set(places)) < len(places):
            raise InputError("two of --json, --junit and --markdown name one place.", "Give each a file of its own.")


@settings
class Reporting(Exporting):
    """A command that keeps its report and raw records in a folder."""

    seed: Natural = setting(0, "The same seed and inputs give the same cases.")
    out: Path = setting(None, "The folder for raw records and reports.  [default: .searchproof/<proof>]", "DIR")


@settings
class CorpusSettings:
    corpus: Path | None = setting(None, "The corpus: JSONL, JSON, CSV, TSV, xlsx, Parquet or plain lines.")
    id_field: str | None = setting(None, "Its column of ids.  [default: id, _id, or the row number]", "FIELD")
    text_field: str = setting("text", "Its column of text: what is typed.", "FIELD")
    section_field: str | None = setting(None, "Its column of pages or chapters.", "FIELD")
    group_field: str | None = setting(None, "Its column of poems or hymns.", "FIELD")
    index_field: tuple[str, ...] = setting((), "A further column for the embedded engine.", "FIELD", commas=True)
    where: tuple[tuple[str, tuple[str, ...]], ...] = setting(
        (), "Probe only the rows with one of these values.", "FIELD=A,B", parse=_parse_where
    )

    def corpus_source(self) -> "CorpusSource | None":
        from searchproof.files.corpus import CorpusSource  # `--help` imports this module, and reads no file

        if self.corpus is None:
            return None
        return CorpusSource(
            self.corpus,
            self.id_field,
            self.text_field,
            self.section_field,
            self.group_field,
            self.index_field,
            self.where,
        )

    def required_corpus(self) -> "CorpusSource":
        source = self.corpus_source()
        if source is None:
            raise InputError("no corpus was given.", "Name one with --corpus FILE, or as path under [corpus].")
        return source


@settings
class KnowsTargets(CorpusSettings, Settings):
    """A command that can reach targets. The corpus is what the embedded one searches."""

    targets: dict[str, dict[str, Any]] = setting({}, "Targets by name.", form="key")


@settings
class Targeted(KnowsTargets):
    target: TargetName | None = setting(
        None,
        "What to prove: a name from the config, a URL, KIND+URL, python:module:function or command:PROGRAM.",
        "T",
        parse=parse_target,
    )
