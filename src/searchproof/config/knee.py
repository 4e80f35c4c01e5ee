"""Settings of the load ramp and its oracle."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from searchproof.config.cluster import Clustered
from searchproof.config.common import ReadsQueries, Reporting, Targeted, Unused, because
from searchproof.config.declare import option, setting, settings
from searchproof.config.values import Count, Depth, Dimension, Positive, Share, named_values
from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.filters import BOUNDS, is_number, is_range
from searchproof.core.search import Distance

Processes = Annotated[int, Meta(ge=1, le=4096)]

_FOR_VECTORS = (
    "items",
    "dim",
    "vectors",
    "query_vectors",
    "existing",
    "distance",
    "filter",
    "ef_search",
    "skip_insert",
    "write_qps",
)


_FILTER_FORMS = "Write it like --filter tenth=0, --filter tenth=0,1 or --filter 'price>=10'."


def _parse_filter(conditions: list[Any], _: Path) -> tuple[tuple[str, Any], ...]:
    """A value with commas stays whole here, since only the data can show whether it is one value or a list."""
    wanted: dict[str, Any] = {}
    for name, value in named_values(conditions, _split_condition):
        if is_range(value):
            if not all(is_number(limit) and math.isfinite(limit) for limit in value.values()):
                raise InputError(f'--filter has a range for "{name}" whose ends are not numbers.', _FILTER_FORMS)
        elif not members(value) or not all(isinstance(member, str | int | float) for member in members(value)):
            raise InputError(f'--filter "{name}" is not a field and a value, a list or a range.', _FILTER_FORMS)
        if name not in wanted:
            wanted[name] = list(value) if isinstance(value, tuple) else value
        elif is_range(value) and is_range(wanted[name]) and wanted[name].keys().isdisjoint(value):
            wanted[name] = {**wanted[name], **value}
        else:
            raise InputError(
                f'--filter names the field "{name}" twice.',
                "Give each field one value, one list such as 0,1, or the two ends of a range.",
            )
    return tuple(wanted.items())


def _split_condition(condition: str) -> tuple[str, Any]:
    if not (found := re.fullmatch(r"([^<>=]*[^<>=!])([<>]=?|=)(.*)", condition, re.DOTALL)):
        return condition, None
    name, sign, value = found[1], found[2], _typed(found[3].strip())
    if sign == "=":
        return name, value
    bound = next(bound for bound, its_sign in BOUNDS.items() if its_sign == sign)
    try:
        return name, {bound: float(value) if isinstance(value, str) else value}
    except ValueError:
        return name, {bound: value}


def _typed(value: str) -> str | int:
    """Engines compare by type. `007` stays text, since it is not how a number is written."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
        return int(value)
    return {"true": True, "false": False}.get(value, value)


@settings
class VectorSettings(Clustered, Targeted, Reporting):
    """Which vectors there are, and which of them are the right answers."""

    items: Count | None = setting(None, "How many synthetic vectors.  [default: 10000]", makes="corpus")
    dim: Dimension | None = setting(None, "Their dimension.  [default: the target's, or 128]", "D", makes="corpus")
    vectors: Path | None = setting(
        None, "Your own vectors: .npy, .fvecs, .bvecs, .fbin, .u8bin, .i8bin, Parquet or HDF5.", makes="corpus"
    )
    query_vectors: Path | None = setting(None, "Their queries.  [default: an HDF5 file's own]")
    existing: bool = setting(False, "Use what the target already holds, and write nothing to it.", makes="corpus")
    distance: Distance | None = setting(None, "What nearest means.  [default: the file's, the target's, or cosine]")
    filter: tuple[tuple[str, Any], ...] = setting(
        (),
        "Only such items count: tenant=a, tenant=a,b, price>=10 or metadata.tenant=a. "
        "Of synthetic ones, half=0 selects 50%, tenth=0 10%, hundredth=0 1%.",
        "FIELD=VALUE",
        parse=_parse_filter,
    )
    k: Depth = setting(10, "How many neighbours.", aliases=("recall_k",))
    sample: Count | None = setting(
        None, "How many distinct queries.  [default: 1000; for truth, a whole query file]", aliases=("recall_queries",)
    )
    workers: Processes | None = option(None, "How many processes share the work.  [default: 1, or the whole cluster]")

    def check_one_source(self) -> None:
        """Raises unless the settings name one place for the vectors to come from."""
        sources = {"--items and --dim": self.items or self.dim, "--vectors": self.vectors, "--existing": self.existing}
        if len(given := [name for name, value in sources.items() if value]) > 1:
            raise InputError(
                f"{given[0]} cannot go with {given[1]}: each says where the vectors come from.",
                "Leave one out, from the flags or from the config.",
            )
        if self.query_vectors and not (self.vectors or self.existing):
            raise InputError("--query-vectors has no corpus to search.", "Add --vectors FILE, or --existing.")


@settings
class KneeSettings(VectorSettings, ReadsQueries):
    """Find the highest load at which search is both fast and right."""

    queries: Path | None = setting(
        None, "Replay this query log by its counts, and score each answer against the one with no load.", rows=True
    )
    write_qps: Positive | None = setting(None, "Insert, replace and delete this many items a second meanwhile.", "N")
    max_freshness_ms: Positive = setting(1000.0, "How long a write may take to show in searches.", "MS")
    qps: tuple[Positive, ...] = setting((), "The rates to try.  [default: search for the knee]", "Q,Q", commas=True)
    max_qps: Positive | None = setting(None, "The highest rate that the search may try.", "Q")
    stage_seconds: Positive | None = setting(
        None, "How long each rate is held.  [default: until its verdict is clear]", "S"
    )
    arrivals: Literal["even", "poisson"] = setting("even", "How requests are spaced in time.")
    ef_search: tuple[Count, ...] = option(
        (),
        "How many candidates the index explores. Each value gets its own knee.",
        "EF,EF",
        commas=True,
        aliases=("recall_ef_search",),
    )
    skip_insert: bool = option(False, "The target was filled with these vectors earlier.", aliases=("skip_seed",))
    max_p99_ms: Positive = setting(100.0, "A stage's limit on p99 latency.", "MS", aliases=("read_p99_target_ms",))
    min_recall: Share = setting(0.95, "A stage's floor on recall@k; for text, on pass@3.", aliases=("recall_target",))
    fail_on_knee: bool = option(False, "Fail if there is no knee: not even the lowest rate passes.")
    min_qps: Positive | None = option(None, "Fail if the knee is lower than this, or there is none.", "Q")

    @property
    def replays_log(self) -> bool:
        """A log at the config's top level is for other proofs. One under `[knee]` gives way to other flags."""
        if self.queries is None or self.origins["queries"].table == "":
            return False
        other_flags = any(self._is_flag(name) and getattr(self, name) for name in (*_FOR_VECTORS, "corpus"))
        return self._is_flag("queries") or not other_flags

    @property
    def ramps_text(self) -> bool:
        """A corpus means text, unless it only stands in the config, for other proofs, and vectors are asked for."""
        asks_for_vectors = any(getattr(self, name) for name in _FOR_VECTORS)
        return self.corpus is not None and (self._is_flag("corpus") or not asks_for_vectors)

    def unused(self) -> Unused:
        if self.replays_log:
            yield from because("it is for vectors, and --queries replays text", *_FOR_VECTORS)
            yield from because("the queries come from the log, not from rows", "where")
        elif self.ramps_text:
            yield from because("it is for vectors, and --corpus ramps text queries", *_FOR_VECTORS)
        else:
            yield from because("it chooses rows of a text corpus; vectors are chosen with --filter", "where")
            if "corpus" in self.origins and self.origins["corpus"].table == "knee":
                yield from because("vectors are asked for, so no text is typed", "corpus")
        yield from self.unused_without(self.replays_log)
        if not self.write_qps:
            yield from because("nothing is written without --write-qps", "max_freshness_ms")


@settings
class TruthSettings(VectorSettings):
    """Write the exact neighbours of the query vectors."""

    output: Path | None = setting(
        None, "The file to write: .ivecs, or .jsonl.", "OUT.ivecs", form="positional", writes=".*"
    )  # `truth` checks whose it is

    def unused(self) -> Unused:
        yield from because("it chooses rows of a text corpus; vectors are chosen with --filter", "where")
        if not self.existing and self._is_flag("target"):
            yield from because("a target is read only with --existing", "target")
