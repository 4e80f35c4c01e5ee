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
select p.id, p.title, -bm25(words, 3, 1) * ln(2 + p.sales) as score from words join day{day} p on p.number = words.rowid
where words match :words and (:brand is null or p.brand = :brand) and (:category is null or p.category = :category)
order by score desc, p.id limit :k offset :offset
"""


@cache
def vocabulary() -> tuple[list[str], list[float]]:
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
    words = list(dict.fromkeys("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(100_000)))
    return words, list(accumulate(1 / (rank + 2000) for rank in range(len(words))))


def product(number: int, rng: random.Random) -> list[dict | None]:
    """Returns the product as each of the two days has it, if it does."""
    words, weights = vocabulary()
    fate, text = rng.random(), rng.choices(words, cum_weights=weights, k=33)
    row = {
        "id": f"p{number}",
        "title": f"{' '.join(text[:5]).title()} X{number % 9973}",
        "description": " ".join(text[5:]).capitalize() + ".",
        "brand": words[rng.randrange(300)].title(),
        "category": words[1000 + rng.randrange(40)],
        "price": rng.randint(100, 99_999) / 100,
        "sales": rng.randrange(1000),
        "added": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "in_stock": rng.random() < 0.9,
    }
    later = row | {"sales": row["sales"] + rng.randint(1, 20), "price": row["price"] + (fate > 0.94)}
    later["title"] += " New" * (0.02 <= fate < 0.04)
    return [None if 0.01 <= fate < 0.02 else row, None if fate < 0.01 else later]


def write_the_days(folder: Path, rows: int) -> None:
    """The words are indexed once, and each day has its own table of what is in stock."""
    rng = random.Random(1)
    with (
        sqlite3.connect(folder / "index.db") as index,
        (folder / "day0.jsonl").open("w") as first,
        (folder / "day1.jsonl").open("w") as second,
    ):
        index.execute("create virtual table words using fts5(title, description, content='', tokenize=porter)")
        for day in (0, 1):
            index.execute(f"create table day{day} (number integer primary key, id, title, brand, category, sales)")
        for number in range(rows):
            days = product(number, rng)
            for day, (row, export) in enumerate(zip(days, (first, second), strict=True)):
                if row:
                    export.write(json.dumps(row) + "\n")
                if row and row["in_stock"]:
                    cells = number, *map(row.get, ("id", "title", "brand", "category", "sales"))
                    index.execute(f"insert into day{day} values (?, ?, ?, ?, ?, ?)", cells)
            row = days[1] or days[0]
            index.execute(
                "insert into words (rowid, title, description) values (?, ?, ?)",
                (number, row["title"], row["description"]),
            )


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
        [
            {"id": id, "title": title, "score": score}
            for id, title, score in index.execute(SEARCH.format(day=os.environ["DAY"]), given)
        ]
        if words
        else []
    )
    spent[0] += time.process_time() - started
    return hits


def parse(path: Path) -> None:
    with path.open() as lines:
        for line in lines:
            json.loads(line)


def measure(command: str, day: int, folder: Path, flags: list[str]) -> tuple[float, float]:
    """Prints one command's figures. Returns its own CPU time over the peer's, and its memory."""
    paths = [str(Path(__file__).parent.resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "DAY": str(day)}
    (folder / "products.jsonl").unlink(missing_ok=True)
    (folder / "products.jsonl").hardlink_to(folder / f"day{day}.jsonl")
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
    parser.add_argument("--keep", type=Path, help="work in this folder, and use its products again next time")
    args = parser.parse_args()
    flags = ["--budget", args.budget] if args.budget != "0" else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        (folder / "searchproof.toml").write_text(CONFIG)
        log = (f"{word},{10_000 // rank}" for rank, word in enumerate(vocabulary()[0][:3000:12], 1))
        (folder / "log.csv").write_text("\n".join(["query,count", *log]))
        if not (folder / "index.db").exists():
            write_the_days(folder, args.rows)
        measure("record", 0, folder, [*flags, "--accept"])
        ratio, mb = measure("run", 1, folder, flags)
    sys.exit(ratio > MOST_RATIO or mb > MOST_MB)


if __name__ == "__main__":
    main()
