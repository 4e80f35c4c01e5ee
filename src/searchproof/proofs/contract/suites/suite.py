"""Validates the config's suites, and fills in their defaults."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.config.contract import RankingRule, SuiteSettings, SuiteTable
from searchproof.core import jsonpath
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.limits import MAX_K
from searchproof.core.wording import listed
from searchproof.files.sanitize import file_name
from searchproof.proofs.contract.suites.route import Route, parse_route

_USUAL_K = 10
_USUAL_EXTRA_DEPTH = 40
_LONG_FORM_TOLERANCE = 1e-6
_LONG_FORM_KEYS = ("cases", "call", "http", "body", "select", "http_select")


@dataclass(frozen=True)
class Suite:
    name: str
    source: Path  # of its cases, or its queries
    ignore: tuple[str, ...]
    ranking: RankingRule | None
    call: Any = None
    route: Route | None = None
    select: str | None = None
    http_select: str | None = None
    short: bool = False  # the short form, which records a target's rankings for a list of queries
    target: Any = None
    k: int = _USUAL_K
    # Beside a control: for each of the rules' `sorts`, a row's value in its column.
    sort_values: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)

    def page_size(self, args: Mapping[str, Any]) -> int | None:
        """Returns how many hits a case asks for, if it says."""
        size = args.get(self.ranking.depth_arg) if self.ranking else None
        return size if type(size) is int else None


def chosen_suites(settings: SuiteSettings) -> list[Suite]:
    if not settings.suites:
        raise InputError(
            "the config has no suites, so there is no contract to work on.",
            'Add one to searchproof.toml, such as [contract.suites.top] with target = "NAME" and queries = "FILE".',
        )
    folded = [name.casefold() for name in settings.suites]
    if clashing := [name for name in settings.suites if folded.count(name.casefold()) > 1]:
        raise InputError(f"the suites {listed(clashing)} would share a file on macOS and Windows.", "Rename one.")
    refuse_unknown(settings.only, settings.suites)
    suites = [_suite(file_name(name, "suite"), table) for name, table in settings.suites.items()]
    return [suite for suite in suites if suite.name in settings.only or not settings.only]


def refuse_unknown(only: Collection[str], suites: Collection[str]) -> None:
    for name in only:
        if name not in suites:
            raise InputError(f'--only names "{name}", which is not a suite.', did_you_mean(name, suites))


def _suite(name: str, table: SuiteTable) -> Suite:
    ignore = (table.ignore,) if isinstance(table.ignore, str) else tuple(table.ignore)
    if "$" in ignore:
        raise InputError(f'the suite {name} ignores "$", the whole answer.', "Name the fields that may vary.")
    for path in filter(None, (*ignore, table.select, table.http_select, table.ranking and table.ranking.hits)):
        jsonpath.finder(path)  # a mistyped path is refused before any case is sent
    if table.record_depth and table.ranking and table.ranking.record_depth not in (None, table.record_depth):
        raise InputError(f"the suite {name} has two values of record_depth.", "Keep the one in its ranking.")
    if table.queries:
        return short_form(name, table, table.queries, ignore)
    if table.cases is None or table.target or table.k:
        raise InputError(
            f"the suite {name} has no queries file, which target and k need."
            if table.cases
            else f"the suite {name} has neither cases nor queries.",
            'Give it cases = "FILE" with call or http, or queries = "FILE" with target.',
        )
    if not (table.call is None or callable(table.call) or str(table.call).startswith(("python:", "command:"))):
        raise InputError(
            f'the suite {name} has call = "{table.call}", which is neither a function nor a command.',
            'Write it like "python:app.search:search" or "command:node search.js".',
        )
    if table.record_depth and not table.ranking:
        raise InputError(f"the suite {name} has record_depth but no ranking.", 'Add ranking = { hits = "$.results" }.')
    if not table.http and (unused := [key for key in ("body", "http_select") if getattr(table, key) is not None]):
        raise InputError(
            f"the suite {name} has {unused[0]} but no http route.", 'Add http = "POST /path", or remove it.'
        )
    ranking = table.ranking and _at_depth(table.ranking, table.record_depth)
    if ranking and ranking.tolerance is None and ranking.relative_tolerance is None:
        ranking = structs.replace(ranking, tolerance=_LONG_FORM_TOLERANCE)
    route = parse_route(table.http, table.body, name) if table.http else None
    return Suite(
        name=name,
        source=table.cases,
        ignore=ignore,
        ranking=ranking,
        call=table.call,
        route=route,
        select=table.select,
        http_select=table.http_select or table.select,
    )


def short_form(name: str, table: SuiteTable, queries: Path, ignore: tuple[str, ...]) -> Suite:
    if mixed := [key for key in _LONG_FORM_KEYS if getattr(table, key) is not None]:
        raise InputError(
            f"the suite {name} has queries, which do not go with {listed(mixed)}.",
            "Use queries with target, or cases with call or http.",
        )
    k, given = table.k or _USUAL_K, table.ranking or RankingRule()
    usual = RankingRule()
    if any(getattr(given, key) != getattr(usual, key) for key in ("hits", "id", "score", "depth_arg")):
        raise InputError(
            f"the suite {name} has queries, so its target says where hits, ids and scores are, and not its ranking.",
            "Take hits, id, score and depth_arg out of its ranking.",
        )
    ranking = _at_depth(given, table.record_depth or min(k + _USUAL_EXTRA_DEPTH, MAX_K))
    return Suite(name, queries, ignore, ranking, short=True, target=table.target, k=k)


def _at_depth(rule: RankingRule, default_depth: int | None) -> RankingRule:
    return structs.replace(rule, record_depth=rule.record_depth or default_depth)
