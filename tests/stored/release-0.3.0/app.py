"""A search of rows.jsonl by the words that a row shares with the query, and then by sales."""

import json
import math
from pathlib import Path

LOST = set()
SALES = 0.1


def search(query, k):
    rows = map(json.loads, Path(__file__).with_name("rows.jsonl").read_text(encoding="utf-8").splitlines())
    words = set(query.lower().split())
    shared = [(row, len(words & set(row["text"].split()))) for row in rows if row["in_stock"] and row["id"] not in LOST]
    scored = [(row["id"], count + SALES * math.log(row["sales"])) for row, count in shared if count]
    return sorted(scored, key=lambda hit: -hit[1])[:k]
