"""The rules that hold for any search, each with all that is known about it. Their findings are in `core/kinds.toml`."""

from typing import NamedTuple

NO_HITS = "too few answers had hits"


class BuiltInRule(NamedTuple):
    demand: str  # what it asks for, as a clause
    may_lag: bool = False  # a row whose last change has not reached the index can break it
    if_unchecked: str = NO_HITS  # why no answer was held to it
    part: str = ""  # what a results page shows beside its hits, if the rule is about that
    field: str = ""  # that part, as a contract's findings name it


BUILT_IN = {
    "unknown-ids": BuiltInRule("every hit is a row of the corpus", may_lag=True),
    "duplicate-hits": BuiltInRule("no answer has an id twice"),
    "stale-text": BuiltInRule("every hit has its row's words", may_lag=True, if_unchecked="the hits carry no text"),
    "out-of-order": BuiltInRule(
        "scores fall down the list", if_unchecked="no answer has two scored hits in the order of relevance"
    ),
    "unrepeatable": BuiltInRule("the same query gets the same hits"),
    "filter-broken": BuiltInRule(
        "every hit matches the query's filters", may_lag=True, if_unchecked="no query has a filter"
    ),
    "filter-incomplete": BuiltInRule(
        "a filter leaves out no hit that matches it", may_lag=True, if_unchecked="no query with hits has a filter"
    ),
    "paging-broken": BuiltInRule("pages neither overlap nor skip a hit"),
    "collapse-broken": BuiltInRule("no answer has two hits of one family", may_lag=True, part="one hit of a family"),
    "total-wrong": BuiltInRule(
        "the total is the number of hits",
        if_unchecked="no answer has a total that is said to be exact",
        part="the total",
        field="total",
    ),
    "facet-wrong": BuiltInRule(
        "a facet's count is what choosing its value gives",
        may_lag=True,
        if_unchecked="no facet is a filter, or a column of the corpus",
        part="facets",
        field="facets",
    ),
    "sort-broken": BuiltInRule("a sort orders the same rows by its column", may_lag=True, part="sorts"),
    "stale-field": BuiltInRule("a shown field equals its row's", may_lag=True, part="shown fields"),
    "snippet-damaged": BuiltInRule(
        "a snippet is made of its row's words", may_lag=True, part="snippets", field="snippet"
    ),
    "query-error": BuiltInRule("what people type gets an answer"),
}
