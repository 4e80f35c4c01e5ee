"""An application in front of the scoreboard's engine. Its replies have a total, facets, prices and snippets."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

from scoreboard.shop.engine import Build, Shop
from tests.support.files import write, write_jsonl
from tests.support.shop import products

CONFIG = """
corpus = { path = "products.jsonl", text_field = "title" }
queries = "log.txt"
run.proofs = ["recall.roundtrip", "recall.capabilities", "rules", "contract.check"]
recall.roundtrip.sample = 100
rules.sample = 20
rules.probes = 60
rules.filters = ["category"]
rules.shown = ["price"]
rules.sorts = { cheap = "price", popular = "-views" }
"""
DAILY = f"""{CONFIG}live = true
run.recording = "recording"
contract.suites.top.queries = "log.txt"
"""
SORTS = {"cheap": lambda hit: hit["price"], "popular": lambda hit: -hit["views"]}


def in_order(hits, sort):
    return sorted(hits, key=SORTS[sort]) if sort else hits


def counted(hits):
    return {"category": dict(Counter(hit["category"] for hit in hits))}


@cache
def marked(title, query):
    return re.sub(r"\w+", lambda word: f"<em>{word[0]}</em>" if word[0].lower() in query.split() else word[0], title)


@dataclass(kw_only=True)
class Storefront:
    """The defaults are sound. A test replaces one step."""

    rows: list = field(default_factory=products)
    build: Build = field(default_factory=Build)
    matches: Callable = lambda hits, request: hits
    filtered: Callable = lambda hits, category: [hit for hit in hits if category in (None, hit["category"])]
    page: Callable = lambda hits, sort, page: in_order(hits, sort)[page]
    total: Callable = lambda hits, request: len(hits)
    facets: Callable = lambda hits, request: counted(hits)
    snippet: Callable = marked
    hit: Callable = lambda hit: hit

    @cached_property
    def _engine(self):
        shop, row_of = Shop(self.build, self.rows), {row["id"]: row for row in self.rows}
        return cache(lambda query: [row_of[hit["id"]] | hit for hit in shop.search(query, len(self.rows))])

    def search(self, query, k, offset=0, category=None, sort=None):
        request = {"query": query, "k": k, "offset": offset, "category": category, "sort": sort}
        hits = self.filtered(self.matches(self._engine(query), request), category)
        request["page"] = page = self.page(hits, sort, slice(offset, offset + k))
        shown = [
            {name: hit[name] for name in ("id", "score", "title", "price")}
            | {"snippet": self.snippet(hit["title"], query)}
            for hit in page
        ]
        counts = {"total": self.total(hits, request), "facets": self.facets(hits, request)}
        return {"results": list(map(self.hit, shown)), **counts}

    def table(self, **keys):
        return {"function": self.search, "total": "$.total", "facets": "$.facets"} | keys


def lay_out(config=CONFIG, rows=None):
    rows = rows or products()
    write("searchproof.toml", config)
    write_jsonl("products.jsonl", rows)
    write("log.txt", "\n".join(sorted({word for row in rows for word in row["title"].lower().split()[3:5]})))
