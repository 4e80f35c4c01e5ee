"""Small bake-offs in the working folder, whose right outcome is known by construction."""

import csv
import json
import os
from pathlib import Path

import searchproof
from tests.support.files import write


def write_protocol(queries=12, open_ones=()):
    """Query n is "topic n", and expects siten.org unless it is open. Numbers run from 1."""
    numbers = range(1, queries + 1)
    write("queries.txt", "".join(f"topic {n}\n" for n in numbers))
    write("expected.txt", "".join("open\n" if n in open_ones else f"site{n}.org\n" for n in numbers))
    return {"queries": "queries.txt", "expected": "expected.txt"}


def number(query):
    return int(query.split()[-1])


def hit(url, title="A page", snippet="Some words."):
    return {"url": url, "title": title, "snippet": snippet}


def finding(found=None, *, at=1, length=3):
    """A contender that has the right page at that rank for the queries in `found` (by default all)."""

    def search(query, k):
        hits = [hit(f"https://other.example/{number(query)}/{rank}") for rank in range(1, length + 1)]
        if found is None or number(query) in found:
            hits[at - 1] = hit(f"https://site{number(query)}.org/page", "The page")
        return hits

    return search


def collect(contenders, queries=12, open_ones=(), **settings):
    """Each contender is a function, or a target's table."""
    targets = {
        name: target if isinstance(target, dict) else {"function": target} for name, target in contenders.items()
    }
    protocol = write_protocol(queries, open_ones)
    return searchproof.bakeoff_collect(**{"targets": targets, "contenders": list(targets), **protocol, **settings})


def blinded(contenders=None, queries=12, open_ones=(), **settings):
    collect(contenders or {"good": finding(), "poor": finding([1])}, queries, open_ones)
    return searchproof.bakeoff_blind(**settings)


def stored(name):
    return json.loads(Path("bakeoff", name).read_text(encoding="utf-8"))


def label_of(contender):
    return next(label for label, name in stored("key.json")["packs"].items() if name == contender)


def pack_of(contender):
    return stored(f"packs/{label_of(contender)}.json")


def sheet_rows():
    with Path("bakeoff/sheet.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def save_sheet(rows, name="filled.csv", encoding="utf-8", **dialect):
    with Path(name).open("w", encoding=encoding, newline="") as stream:
        table = csv.DictWriter(stream, list(rows[0]), **dialect)
        table.writeheader()
        table.writerows(rows)
    return f"file:{name}"


def kinds(report):
    return [found.kind for found in report.findings]


def data_of(report, kind):
    return next(found.data for found in report.findings if found.kind == kind)


def everything_written():
    return "\n".join(path.read_text("utf-8", "replace") for path in Path().rglob("*") if path.is_file())


def forget_providers(monkeypatch):
    """No test may use a real key or server that the environment happens to name."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "BRAVE_", "TAVILY_", "EXA_")):
            monkeypatch.delenv(name)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
