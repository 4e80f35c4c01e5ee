"""The settings that many commands share."""

import codecs
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from searchproof.config.declare import flag_for, option, setting, settings
from searchproof.config.values import Natural, Share, convert, named_values, refuse_repeated_names
from searchproof.core.errors import InputError
from searchproof.core.frameworks import as_search
from searchproof.core.search import as_text

if TYPE_CHECKING:
    from searchproof.files.corpus import CorpusSource
    from searchproof.files.queries import QueryColumns

STDOUT = Path("-")

_NAMES_OF_STDOUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
RUN, RECORD = "run", "record"

TargetName = str | Callable[..., Any]
Unused: TypeAlias = Iterator[tuple[str, str]]  # the name of a setting, and why it has no effect
MODEL_TOKENS = 4096  # a model that reasons may need 25,000, but many others refuse to be allowed so many


def parse_target(value: Any, base: Path) -> TargetName:
    return as_search(value) or convert(value, str, base, "the target")


def _parse_output(value: Any, base: Path) -> Path:
    return STDOUT if str(value) in _NAMES_OF_STDOUT else convert(value, Path, base, "the file to write")


def _parse_where(conditions: list[Any], _: Path) -> tuple[tuple[str, tuple[str, ...]], ...]:
    def split(condition: str) -> tuple[str, list[str]]:
        name, equals, values = condition.partition("=")
        if not name or not equals:
            raise InputError(
                f'--where "{condition}" names no field.', "Write it like type=verse,rahao or status!=draft."
            )
        return name, values.split(",")

    return tuple(
        (name, tuple(as_text(value).strip() for value in (values if isinstance(values, list) else [values])))
        for name, values in named_values(conditions, split)
    )


_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "charmap")  # codecs of Python's own


def parse_encoding(value: Any, base: Path) -> str:
    name = convert(value, str, base, "--encoding")
    with suppress(LookupError, ValueError):
        "".encode(name)  # this refuses codecs such as base64, which are not for text
        if codecs.lookup(name).name not in _NO_CHARSETS:
            return codecs.lookup(name).name
    raise InputError(f'"{name}" is not a known encoding.', "Name one like cp1250, koi8-r or shift_jis.")


def _parse_grades(given: list[Any], base: Path) -> tuple[tuple[str, float], ...]:
    def split(pair: str) -> tuple[str, str]:
        word, _, grade = pair.rpartition("=")
        if not word.strip():
            raise InputError(f'--grades "{pair}" is not a word and its number.', "Write it like Exact=2,Partial=1.")
        return word, grade.strip()

    pairs = named_values(given, split)
    refuse_repeated_names((word.casefold() for word, _ in pairs), "--grades")
    return tuple((word, convert(grade, float, base, f"--grades {word}")) for word, grade in pairs)


def parse_headers(given: list[Any], _: Path) -> tuple[tuple[str, str], ...]:
    def split(header: str) -> tuple[str, str]:
        name, colon, value = header.partition(":")
        if not colon:  # not quoted back, since it may be a bare token
            raise InputError("a --header has no name.", "Write it like --header 'Authorization: Bearer ${TOKEN}'.")
        return name, value.strip()

    pairs = named_values(given, split)
    refuse_repeated_names((name.lower() for name, _ in pairs), "--header")
    return tuple((name, str(value)) for name, value in pairs)


class Origin(NamedTuple):
    """Where a setting was written."""

    label: str  # as messages name it
    table: str | None  # None for a flag or a keyword; "" is the config's top level
    distance: int  # 0 for a flag, 1 for the command's own table, and so on outwards


@settings
class ReadsFiles:
    encoding: str | None = setting(
        None, "The encoding of files that are not Unicode.  [default: Windows-1252]", "NAME", parse=parse_encoding
    )


@settings
class Settings(ReadsFiles):
    """What every command has."""

    config: Path | None = option(None, "The config file.  [default: searchproof.toml]")
    root: Path = Path()  # the config file's folder
    # Only `config/` reads this. The layers above ask a command's settings for its mode.
    origins: Mapping[str, Origin] = field(default_factory=dict)
    overridden_files: Mapping[str, Path] = field(default_factory=dict)  # the config's, where a flag names another
    used_elsewhere: frozenset[str] = frozenset()  # settings of `run` that another of its proofs applies

    def unused(self) -> Unused:
        """Yields each setting that this command, in its present mode, does not read. Writing one is an error."""
        yield from ()

    def remarks(self) -> Iterator[str]:
        """Yields a line for each flag that does nothing here and cannot bear on a verdict.

        Scripts pass one set of corpus flags to every command, so these are named and not refused.
        """
        if isinstance(self, CorpusSettings) and self.where and self._is_flag("where") and not self._applies_where:
            yield "--where has no effect on this command: it chooses the rows to probe, or to compare when live."
        if (
            isinstance(self, Reporting)
            and self._is_flag("live")
            and self.live
            and not self.compares_days
            and "live" not in self.used_elsewhere
        ):
            yield "--live has no effect on this command, which compares nothing with an earlier day."
        if isinstance(self, ReadsQueries) and self._is_flag("count_field") and not self.weighs_queries:
            yield "--count-field has no effect on this command, which counts each query once."

    @property
    def _applies_where(self) -> bool:
        is_live = isinstance(self, Reporting) and self.compares_days and self.live
        return is_live or (isinstance(self, CorpusSettings) and self.selects_rows)

    def _is_flag(self, name: str) -> bool:
        return name in self.origins and self.origins[name].table is None

    def _is_chosen(self, name: str) -> bool:
        """Returns whether the setting was written for this very run: as a flag, or under `[run]`."""
        return name in self.origins and self.origins[name].table in (None, RUN)


def because(reason: str, *names: str) -> Unused:
    return ((name, reason) for name in names)


@settings
class Exporting(Settings):
    """A command that ends in a report."""

    json: Path | None = setting(
        None, "Write the summary as JSON; - is stdout.", parse=_parse_output, writes=r'(?s)"format": ?\d.*"verdict":'
    )
    junit: Path | None = setting(
        None,
        "Write JUnit XML, a test case for each gate.",
        parse=_parse_output,
        writes='<testsuites name="searchproof"',
    )
    markdown: Path | None = setting(
        None, "Write Markdown, for a pull request.", parse=_parse_output, writes=r"\A## \S+ (PASS|FAIL|INCONCLUSIVE): "
    )

    verbose: bool = option(False, "Print every finding, and for run each proof's own.")

    def __post_init__(self) -> None:
        places = [place.resolve() for place in (self.json, self.junit, self.markdown) if place]
        if len(set(places)) < len(places):
            raise InputError("two of --json, --junit and --markdown name one place.", "Give each a file of its own.")


@settings
class Reporting(Exporting):
    """A command that keeps its report and raw records in a folder."""

    seed: Natural = setting(0, "The same seed and inputs give the same cases.")
    out: Path = option(None, "The folder for raw records and reports.  [default: .searchproof/<proof>]", "DIR")
    live: bool = option(False, "The data changes between runs: set aside what that explains.")

    track: Path | None = setting(
        None, "Append this run's figures to a file, for searchproof trend.", "F", writes=r'\{"format": ?\d+, ?"proof":'
    )

    recording: Path | None = None  # the folder that `[run]` names
    is_recording: bool = False  # `record` runs it, and its files are to hold nothing of the clock
    shares_snapshot: bool = False  # `record` keeps one snapshot of the corpus for all its proofs

    compares_days: ClassVar[bool] = False  # whether `live` means anything to this command

    @property
    def asks_to_track(self) -> bool:
        """Whether `track` was given for this very command. In the config, it may be meant for others."""
        return self._is_flag("track") and "track" not in self.used_elsewhere


@settings
class TrustsExport:
    """A command that takes today's export for the truth."""

    max_retired: Share = option(
        0.2, "With --live: inconclusive if the export has shrunk by more than this share.", standby=True
    )


@settings
class AllowsLag:
    max_pending: Natural = option(
        0, "With --live: how many rows that changed since the recording may not have reached the index.", standby=True
    )


@settings
class CorpusSettings(ReadsFiles):
    corpus: Path | None = setting(
        None,
        "The corpus: JSONL, JSON, CSV, TSV, xlsx, Parquet, plain lines, or a folder of documents.",
        rows=True,
        makes="corpus",
    )
    id_field: str | None = setting(None, "The column of ids.  [default: id, _id, or the row number]", "FIELD")
    text_field: str = setting("text", "The column of text that queries are made from.", "FIELD")
    section_field: str | None = setting(
        None, "The column that says where a row is, such as its page or chapter.", "FIELD"
    )
    group_field: str | None = setting(
        None, "The column that groups rows, such as a document or a product family.", "FIELD"
    )
    collapse: str | None = setting(
        None,
        "The target shows one hit for each value of this column, so any of those rows stands for the others.",
        "FIELD",
    )
    index_field: tuple[str, ...] = option((), "A further column for the embedded engine.", "FIELD", commas=True)
    param_field: tuple[str, ...] = setting(
        (), "Send this column of a row as a parameter of every query made from it.", "FIELD", commas=True
    )
    where: tuple[tuple[str, tuple[str, ...]], ...] = setting(
        (),
        "Keep only the rows with one of these values; != leaves them out.",
        "FIELD=A,B",
        parse=_parse_where,
        standby=True,
    )

    selects_rows: ClassVar[bool] = True  # whether `where` means anything to this command, on data that holds still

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
            self.param_field,
            self.encoding,
            self.collapse,
        )

    def required_corpus(self) -> "CorpusSource":
        source = self.corpus_source()
        if source is None:
            raise InputError("no corpus was given.", "Name one with --corpus FILE, or as path under [corpus].")
        return source


@settings
class ReadsQueries:
    """A command that reads a list of queries."""

    query_field: str | None = setting(
        None, "The column of a query list, or the parameter in a request log, that holds the queries.", "FIELD"
    )
    count_field: str | None = setting(None, "Its column that says how often each query is asked.", "FIELD")

    weighs_queries: ClassVar[bool] = True

    @property
    def query_columns(self) -> "QueryColumns":
        from searchproof.files.queries import QueryColumns

        return QueryColumns(self.query_field, self.count_field)

    def unused_without(self, query_list: object) -> Unused:
        if not query_list:
            yield from because("no list of queries is read", "query_field", "count_field")


@settings
class ReadsJudgments:
    grade_field: str | None = setting(None, "The column of the judgments that holds the grades.", "FIELD")
    grades: tuple[tuple[str, float], ...] = setting(
        (), "The number for each grade that is a word.", "WORD=N,WORD=N", commas=True, parse=_parse_grades
    )


@settings
class KnowsTargets(CorpusSettings, Settings):
    """A command that can reach targets. The corpus is what the embedded one searches."""

    targets: dict[str, dict[str, Any]] = option({}, "Targets by name.", form="key")
    optional_params: tuple[str, ...] = ()  # the `filters` of the rules, which any command's queries may leave out
    strict_params: tuple[str, ...] = ()  # those of `param_field` that every hit must match


@settings
class Targeted(KnowsTargets):
    target: TargetName | None = option(
        None,
        "What to prove: a name from the config, a URL, KIND+URL, python:module:function or command:PROGRAM.",
        "T",
        parse=parse_target,
    )
    # In `run --against`:
    control: TargetName | None = None  # it takes the place of any recording
    allow_reorder: bool = False

    def flags_for_query(self, target: str) -> list[str]:
        """Returns the flags with which `searchproof query` reaches the same target, whose public name is given."""
        flags = ["--config", str(self.config)] if self.config else []
        if "target" in self.origins and self.origins["target"].table != "":
            flags += ["--target", target]
        if target == "embedded":
            for name in ("corpus", "id_field", "text_field", "encoding"):
                if self._is_flag(name):
                    flags += [flag_for(name), str(getattr(self, name))]
        return flags
