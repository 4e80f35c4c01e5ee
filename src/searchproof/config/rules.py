"""Settings of the rules."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from searchproof.config.built_in_rules import BUILT_IN
from searchproof.config.cluster import Clustered
from searchproof.config.common import AllowsLag, ReadsQueries, Reporting, Targeted, Unused, because
from searchproof.config.declare import option, setting, settings
from searchproof.config.values import Count, Depth, Share, named_values, refuse_repeated_names
from searchproof.core.errors import InputError, did_you_mean

SORT = "sort"  # the optional parameter whose values `sorts` lists
EXPECTATIONS = ("first", "include", "never", "min_hits", "max_hits", "sorted_by")  # the columns of `cases`
RULE_NAMES = (*BUILT_IN, *EXPECTATIONS, "max_empty", "error", "hits")


def sort_column(sorted_by: str) -> str:
    """Returns the column of an order such as `-price`."""
    return sorted_by.strip().lstrip("+-")


def _parse_conditions(given: list[Any], _: Path) -> tuple[tuple[str, str], ...]:
    def split(rule: str) -> tuple[str, str]:
        name, _equals, condition = rule.partition("=")
        return name, condition

    pairs = named_values(given, split)
    for name, condition in pairs:
        if not name or not isinstance(condition, str) or not condition.strip():
            raise InputError(f'the rule "{name}" has no condition.', "Write it like in-stock='in_stock = true'.")
        if name in RULE_NAMES or [other for other, _ in pairs].count(name) > 1:
            raise InputError(f'"{name}" is already the name of a rule.', "Give your rule another name.")
    return tuple(pairs)


def _parse_sorts(given: list[Any], _: Path) -> tuple[tuple[str, str], ...]:
    def split(pair: str) -> tuple[str, str]:
        value, _equals, column = pair.rpartition("=")
        return value or column, column

    pairs = named_values(given, split)
    for value, column in pairs:
        if not isinstance(column, str) or not column.strip(" +-"):
            raise InputError(f'the sort "{value}" names no column.', 'Write it like sorts = { new = "-added" }.')
    refuse_repeated_names((value for value, _ in pairs), "--sorts")
    return tuple(pairs)


def _parse_skip(names: list[Any], _: Path) -> tuple[str, ...]:
    for name in names:
        if name not in BUILT_IN:
            raise InputError(f'"{name}" is not a built-in rule to skip.', did_you_mean(str(name), BUILT_IN))
    return tuple(names)


def loosened(param: str, every: Iterable[tuple[str, str]], skip: Collection[str]) -> bool:
    """Returns whether the rules let a hit differ from this parameter, as `tenant = {tenant} or public` does."""
    name = re.escape(param)
    reading = [sql for _, sql in every if f"{{{param}}}" in sql]
    is_equality = re.compile(rf"""\s*["`]?{name}["`]?\s*==?\s*'?\{{{name}\}}'?\s*""").fullmatch
    return not any(map(is_equality, reading)) and (bool(reading) or "filter-broken" in skip)


@settings
class RulesSettings(Clustered, Targeted, Reporting, ReadsQueries, AllowsLag):
    """Check that nothing is in the answers that must not be there."""

    queries: Path | None = setting(
        None, "Queries to ask, such as a log, beside those that are drawn from the corpus.", rows=True
    )
    cases: Path | None = setting(None, "Single queries, each with what its answer must or must not have.", rows=True)
    every: tuple[tuple[str, str], ...] = setting(
        (), "An SQL condition on every hit; {name} is a parameter.", "NAME=SQL", parse=_parse_conditions, gate=True
    )
    filters: tuple[str, ...] = setting(
        (), "Optional parameters that filter by the corpus column of that name.", "A,B", commas=True
    )
    sorts: tuple[tuple[str, str], ...] = setting(
        (),
        "A value of the optional parameter sort, and its column; minus is descending.",
        "VALUE=COLUMN",
        commas=True,
        parse=_parse_sorts,
    )
    shown: tuple[str, ...] = setting((), "Fields of a hit that must equal its row's.", "A,B", commas=True)
    paging: bool | None = setting(None, "The target takes an offset.  [default: checked if it is known to]")
    sorted_by: str | None = setting(None, "Every answer is sorted by this column; minus is descending.", "COLUMN")
    max_empty: Share | None = option(None, "Fail if a larger share of the traffic gets no hits.")
    skip: tuple[str, ...] = setting((), "Built-in rules to leave out.", "A,B", commas=True, parse=_parse_skip)
    k: Depth = setting(10, "How many hits to ask for.")
    sample: Count | None = setting(
        None, "Ask this many queries of the log, and as many rows.  [default: all of it, and 10,000]"
    )
    probes: Count = setting(25_000, "The most queries that look for a violation of one rule.")

    stored_by_others: tuple[str, ...] = ()  # in a run: the files of its other proofs, which may hold a snapshot
    overheard: object = None  # and what the rules have made of their answers

    @property
    def flagged_filters(self) -> tuple[str, ...]:
        """The filters that another command would not learn from the config."""
        return (*self.filters * self._is_flag("filters"), *[SORT] * self._is_flag("sorts"))

    def unused(self) -> Unused:
        yield from self.unused_without(self.queries)
        if not (self.live and self.corpus):
            yield from because("it needs --live and a corpus", "max_pending")
        if "paging-broken" in self.skip:
            yield from because("paging-broken is skipped", "paging")
        if "stale-field" in self.skip:
            yield from because("stale-field is skipped", "shown")
        elif not self.corpus:
            yield from because("there is no corpus to compare the hits with", "shown")
