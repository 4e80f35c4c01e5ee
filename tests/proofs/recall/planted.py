"""A made-up corpus, and a sound engine over it in which faults can be planted."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from searchproof.core.rng import SeededRng
from searchproof.core.words import words
from tests.support.files import write_jsonl

SYLLABLES = [first + second for first in "bdgklmnprst" for second in "aeiou"]


def made_up_rows(size=2000, per_section=5):
    """Rows of 5 to 16 words, no two alike. A few have an apostrophe, and a few an accent."""
    rows = []
    for n in range(size):
        rng = SeededRng("row", n)
        text = [rng.choice(SYLLABLES) + rng.choice(SYLLABLES) for _ in range(5 + rng.below(12))]
        text[1] += "'s" if rng.random() < 0.05 else ""
        text[2] += "é" if rng.random() < 0.04 else ""
        kind = "refrain" if rng.random() < 0.1 else "verse"
        rows.append({"id": f"r{n}", "ang": n // per_section + 1, "type": kind, "text": " ".join(text)})
    return rows


def rows_of(*texts):
    return [{"id": f"r{n}", "section": n + 1, "text": text} for n, text in enumerate(texts)]


def corpus(rows, name="corpus.jsonl"):
    return write_jsonl(name, rows)


def engine(rows, analyse=words, *, every_word=False, carry=()):
    """Ranks by the share of words in common; ties go by corpus order. `analyse` is how it reads a row."""
    row_terms = [set(analyse(row["text"])) for row in rows]
    postings = defaultdict(list)
    for n, terms in enumerate(row_terms):
        for term in terms:
            postings[term].append(n)

    def search(query, k):
        query_terms = set(words(query))
        shared = Counter(n for term in query_terms for n in postings.get(term, ()))
        scores = {
            n: both / (len(query_terms) + len(row_terms[n]) - both)
            for n, both in shared.items()
            if both == len(query_terms) or not every_word
        }
        best = sorted(scores, key=lambda n: (-scores[n], n))[:k]
        return [{"id": rows[n]["id"], "score": scores[n]} | {name: rows[n][name] for name in carry} for n in best]

    return search


def answering(table):
    """A target with a fixed answer to each query."""
    return lambda query, k: table[query][:k]


def kinds(report):
    return [finding.kind for finding in report.findings]


def finding(report, kind):
    found = [candidate for candidate in report.findings if candidate.kind == kind]
    assert found, f"no {kind} in:\n{report}"
    return found[0]


def assert_every_miss(found, **facts):
    """Checks that a `shared-trait` finding has these facts, and that no failing case lies outside its slice."""
    assert found.kind == "shared-trait"
    assert {key: found.data[key] for key in facts} == facts
    assert found.data["other_failed"] == 0


def ids(rows):
    return [row["id"] for row in rows]


def records(report):
    lines = Path(report.provenance["out"], "records.jsonl").read_text(encoding="utf-8").splitlines()
    return sorted(map(json.loads, lines), key=lambda record: record["n"])


def queries(report):
    return [record["case"]["query"] for record in records(report)]
