"""Generated documents, questions with known offsets, a chunker, and a lexical and a dense retriever."""

import html
import random
import re
import zlib
from functools import cache

import numpy as np

_rng = random.Random(5)
_WORDS = ["".join(_rng.choices("abcdeghiklmnoprstu", k=_rng.randint(4, 9))) for _ in range(6000)]
SENTENCES = {
    f"{name}.md": [" ".join(_rng.choices(_WORDS, k=12)).capitalize() + "." for _ in range(80)] for name in "abc"
}
DOCS = {name: " ".join(sentences) for name, sentences in SENTENCES.items()}
QUESTIONS = [
    {"id": f"{name[0]}{n}", "question": " ".join(text.split()[2:7]) + "?", "answers": [text], "source": name}
    for name, sentences in SENTENCES.items()
    for n, text in enumerate(sentences)
    if n % 4 == 1
]

# What an application may make of a chunk's text, given its place in the list.
FRAMES = {
    "citation": lambda text, n: f"{text}\n\nSource: manual-{n}.md",
    "numbered citation": lambda text, n: f"{text}\n[{n}] The manual, p. {n + 7}",
    "sentence below": lambda text, n: f"{text}\nTaken from part {n} of the handbook.",
    "bracket": lambda text, n: f"{text} (source: manual, p. {n})",
    "label": lambda text, n: f"{text} Source: manual#{n}",
    "sentence above": lambda text, n: f"This is part {n} of the handbook.\n{text}",
    "list": lambda text, n: f"{n + 1}. {text}",
    "numbered": lambda text, n: f"Document {n + 1}: {text}",
    "tags": lambda text, n: f"<doc>{text}</doc>",
    "escaped": lambda text, n: f'<doc id="{n}"><name>manual</name><text>{html.escape(text)}</text></doc>',
    "highlights": lambda text, n: re.sub(r"\b\w{7}\b", r"<em>\g<0></em>", text),
    "straightened": lambda text, n: text.translate(str.maketrans("‘’“”–", "''\"\"-") | {0x2014: "--", 0x2026: "..."}),
    "curled": lambda text, n: text.replace("'", "’").replace("fi", "ﬁ"),
}


def framed(search, frame):
    return lambda query, k: [{"text": FRAMES[frame](hit["text"], n)} for n, hit in enumerate(search(query, k))]


def chunked(size, overlap=0, docs=DOCS):
    """Chunks that are cut at any character."""
    return [
        {"id": f"{name}#{size}-{start}", "text": text[start : start + size], "source": name, "start": start}
        for name, text in docs.items()
        for start in range(0, len(text), size - overlap)
    ]


def words(text):
    return re.findall(r"\w+", text.lower())


def lexical(chunks):
    held = [set(words(chunk["text"])) for chunk in chunks]
    rarity = cache(lambda word: 1 / max(1, sum(word in own for own in held)))

    def search(query, k):
        typed = set(words(query))
        scores = [sum(map(rarity, sorted(typed & own))) for own in held]
        best = sorted(range(len(chunks)), key=lambda n: -scores[n])[:k]
        return [chunks[n] | {"score": scores[n]} for n in best if scores[n]]

    return search


@cache
def _vector(word):
    return np.random.RandomState(zlib.crc32(word.encode())).randn(512)


def embed(text, most=None):
    """The sum of the first words' random vectors."""
    total = sum(map(_vector, words(text)[:most]), _vector("") * 1e-6)
    return total / np.linalg.norm(total)


def dense(chunks, of_rows=embed, of_queries=embed):
    vectors = np.array([of_rows(chunk["text"]) for chunk in chunks])

    def search(query, k):
        scores = vectors @ of_queries(query)
        return [chunks[n] | {"score": float(scores[n])} for n in np.argsort(-scores)[:k]]

    return search


def by_offsets(hits, source, offsets, context=None):
    """Returns the true coverage and density of hits that know where they start."""
    wanted, held, returned = {at for start, end in offsets for at in range(start, end)}, set(), 0
    for hit in hits:
        size = len(hit["text"]) if context is None else min(len(hit["text"]), context - returned)
        returned += size
        if hit["source"] == source:
            held |= wanted.intersection(range(hit["start"], hit["start"] + size))
    return len(held) / len(wanted), len(held) / max(1, returned)


def figures(report):
    """Those of the last run, which is the target's."""
    return list(report.metrics["runs"].values())[-1]


def finding(report, kind):
    return next((found for found in report.findings if found.kind == kind), None)
