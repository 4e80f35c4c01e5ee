"""What a daily gate costs in its own CPU time and memory, beside one `json.loads` of each line of the export.

    python benchmarks/gate.py [--rows 300000] [--budget 5000] [--keep FOLDER]

The products are generated, 400 bytes each, and searched by SQLite's FTS5. One day is recorded, and the next is gated,
each through the command line. On that day rows have come, gone and been edited, and all sales have moved. The time that
the engine takes is measured inside it, and taken out.
"""

import argparse
import atexit
import json
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from functools import cache
from itertools import accumulate
from pathlib import Path

import measuring

MOST_RATIO, MOST_MB = 8, 2000
CONFIG = """
target = "search"
live = true
queries = "log.csv"

[corpus]
path = "products.jsonl"
text_field = "title"
where = "in_stock=true"

[targets.search]
function = "gate:search"
fields = { text = "title" }

[run]
recording = "recording"
proofs = ["recall.roundtrip", "recall.chaos", "recall.capabilities", "rules", "contract.check"]

[recall]
match = "row"

[rules]
filters = ["brand", "category"]

[rules.every]
in-stock = "in_stock = true"

[contract.suites.top]
queries = "log.csv"
"""
SEARCH = """
select p.id, p.title, -bm25(words, 3, 1) + p.sales / 200.0 as score from words join products p on p.rowid = words.rowid
where words match :words and (:brand is null or p.brand = :brand) and (:category is null or p.category = :category)
order by score desc, p.id limit :k offset :offset
"""


@cache
def vocabulary() -> tuple[list[str], list[float]]:
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
    words = list(dict.fromkeys("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(100_000)))
    return words, list(accumulate(1 / (rank + 2000) for rank in range(len(words))))


def product(number: int, day: int) -> dict | None:
    rng, (words, weights) = random.Random(number), vocabulary()
    fate, text = rng.random(), rng.choices(words, cum_weights=weights, k=33)
    if fate < 0.02 and (fate < 0.01) == bool(day):  # it leaves, or arrives
        return None
    title = text[:5] + ["new"] * (day and 0.02 <= fate < 0.04)
    return {
        "id": f"p{number}",
        "title": f"{' '.join(title).title()} X{number % 9973}",
        "description": " ".join(text[5:]).capitalize() + ".",
        "brand": words[rng.randrange(300)].title(),
        "category": words[1000 + rng.randrange(40)],
        "price": rng.randint(100, 99_999) / 100 + (day and fate > 0.94),
        "sales": rng.randrange(1000) + day * rng.randint(1, 20),
        "added": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "in_stock": rng.random() < 0.9,
    }


def write_the_day(folder: Path, rows: int, day: int) -> None:
    (folder / "index.db").unlink(missing_ok=True)
    with sqlite3.connect(folder / "index.db") as index, (folder / "products.jsonl").open("w") as export:
        index.execute("create table products (id, title, brand, category, sales)")
        index.execute("create virtual table words using fts5(title, description, content='', tokenize=porter)")
        for number in range(rows):
            if row := product(number, day):
                export.write(json.dumps(row) + "\n")
                if row["in_stock"]:
                    place = index.execute("insert into products values (:id, :title, :brand, :category, :sales)", row)
                    texts = place.lastrowid, row["title"], row["description"]
                    index.execute("insert into words (rowid, title, description) values (?, ?, ?)", texts)


@cache
def engine() -> tuple[sqlite3.Connection, list[float]]:
    spent = [0.0]
    atexit.register(lambda: Path("engine.cpu").write_text(str(spent[0])))
    return sqlite3.connect("index.db", check_same_thread=False), spent


def search(query: str, k: int, offset: int = 0, brand: str | None = None, category: str | None = None) -> list[dict]:
    started, (index, spent) = time.process_time(), engine()
    words = " ".join(f'"{word}"' for word in re.findall(r"\w+", query))
    given = {"words": words, "k": k, "offset": offset, "brand": brand, "category": category}
    hits = (
        [{"id": id, "title": title, "score": score} for id, title, score in index.execute(SEARCH, given)]
        if words
        else []
    )
    spent[0] += time.process_time() - started
    return hits


def parse(path: Path) -> None:
    with path.open() as lines:
        for line in lines:
            json.loads(line)


def measure(command: str, folder: Path, flags: list[str]) -> tuple[float, float]:
    """Prints one command's figures. Returns its own CPU time over the peer's, and its memory."""
    paths = [str(Path(__file__).parent.resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    done = measuring.run([*measuring.SEARCHPROOF, command, *flags, "--json", "-"], cwd=folder, env=env)
    peer = min(measuring.timed(lambda: parse(folder / "products.jsonl"))[1] for _ in range(2))
    own, mb = done.cpu_s - float((folder / "engine.cpu").read_text()), done.peak_bytes / 1e6
    queries = json.loads(done.output)["metrics"]["queries"]
    print(
        f"{command:7}{queries:7,} queries {own:7.1f} CPU-s, {own / peer:5.1f} times the parsing {mb:7,.0f} MB",
        flush=True,
    )
    return own / peer, mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--budget", default="5000", help="0 for none")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    args = parser.parse_args()
    flags = ["--budget", args.budget] if args.budget != "0" else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        (folder / "searchproof.toml").write_text(CONFIG)
        log = (f"{word},{10_000 // rank}" for rank, word in enumerate(vocabulary()[0][:3000:12], 1))
        (folder / "log.csv").write_text("\n".join(["query,count", *log]))
        write_the_day(folder, args.rows, 0)
        measure("record", folder, flags)
        write_the_day(folder, args.rows, 1)
        ratio, mb = measure("run", folder, flags)
    sys.exit(ratio > MOST_RATIO or mb > MOST_MB)


if __name__ == "__main__":
    main()
