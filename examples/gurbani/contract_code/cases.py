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


# Quotations, each with the Ang that it is cited from: the sound ones first.
CLAIMS = [
    lambda line: {"q": line["gurmukhi"], "section": str(line["ang"])},
    lambda line: {"q": " ".join(spoken(line)[:5])},
    lambda line: {"q": casually(line), "section": str(line["ang"])},
    lambda line: {"q": " ".join(spoken(line)[:2] + spoken(line)[3:])},
    lambda line: {"q": line["translit"], "section": str((line["ang"] + 700) % 1430 + 1)},
    lambda line: {"q": " ".join(spoken(line))[::-1]},
]
# The corpus's two scripts would leave much of the fold untried.
OTHER_WORDS = "Straße ẞ ΟΔΌΣ cœur Łódź ıİ ｆｉｎ ﬁn ½ Ёлка ٱلرَّحۡمَٰنِ مُوسَىٰ שָׁלוֹם 한글 ガ 月 phwyzq 100"


def vocabulary(lines):
    text = " ".join(line[field] for line in lines for field in ("translit", "gurmukhi"))
    return sorted({*re.split(r"[ ;,.|॥]+", text), *OTHER_WORDS.split()})


def spread(lines, n):
    """`n` lines, evenly from the first page to the last."""
    return [lines[(2 * place + 1) * len(lines) // (2 * n)] for place in range(n)]


def suites(lines):
    quotable = [line for line in lines if line["type"] in ("verse", "rahao") and len(spoken(line)) >= 6]
    searches = [{"q": WAYS[n % len(WAYS)](line), "k": 5} for n, line in enumerate(spread(quotable, 70))]
    return {
        "search": searches + [{"q": query} for query in ODD_QUERIES],
        "verify": [CLAIMS[n % len(CLAIMS)](line) for n, line in enumerate(spread(quotable, 24))],
        "section": [{"n": str(line["ang"])} for line in spread(lines, 8)] + [{"n": n} for n in ("1", "1430", "1431")],
        "group": [{"id": line["shabad"]} for line in spread(lines, 10)] + [{"id": "none"}],
        "pick": [{"seed": str(seed)} for seed in range(1, 9)] + [{}],
        "fold": [{"word": word} for word in vocabulary(lines)],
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
