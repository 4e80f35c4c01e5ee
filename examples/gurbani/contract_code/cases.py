"""Writes the contract's cases into cases/. They quote the corpus, so they are derived from it and not committed.

Usage: python contract_code/cases.py CORPUS
"""

import gzip
import json
import re
import sys
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"


def spoken(line):
    return re.findall(r"[a-z]+", line["translit"].lower())


def casually(line):
    return " ".join(spoken(line)[:6]).replace("aa", "a").replace("ee", "i").replace("oo", "u")


def with_a_typo(line):
    text = " ".join(spoken(line))
    return text[:7] + text[8] + text[7] + text[9:]


# One way of typing for each tier of the engine, and for each script.
WAYS = [
    lambda line: line["translit"],
    lambda line: line["gurmukhi"],
    lambda line: " ".join(spoken(line)[1:5]),
    casually,
    lambda line: " ".join(word[0] for word in spoken(line)),
    with_a_typo,
    lambda line: "".join(spoken(line)).upper(),
]
ODD_QUERIES = ["", "   ", "?!", '"unclosed', "a AND b OR NOT c*", "100% & more", "zzzzqqqq xxxxjjjj"]


def spread(lines, n):
    """`n` lines, evenly from the first page to the last."""
    return [lines[(2 * place + 1) * len(lines) // (2 * n)] for place in range(n)]


def suites(lines):
    quotable = [line for line in lines if line["type"] in ("verse", "rahao") and len(spoken(line)) >= 6]
    searches = [{"q": WAYS[n % len(WAYS)](line), "k": 5} for n, line in enumerate(spread(quotable, 70))]
    return {
        "search": searches + [{"q": query} for query in ODD_QUERIES],
        "ratio": [{"query": way(line), "line": line["translit"]} for line in spread(quotable, 7) for way in WAYS],
        "statistics": [{"column": name} for name in ("translit", "gurmukhi", "type", "ang", "shabad")],
        "pauses": [{"line": line["gurmukhi"]} for line in spread(lines, 40)] + [{"line": ""}, {"line": None}],
    }


def main(corpus):
    with (gzip.open if corpus.endswith(".gz") else open)(corpus, "rt", encoding="utf-8") as stream:
        lines = [json.loads(line) for line in stream]
    CASES.mkdir(exist_ok=True)
    for name, cases in suites(lines).items():
        text = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
        (CASES / f"{name}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
