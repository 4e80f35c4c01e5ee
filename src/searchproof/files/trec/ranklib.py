"""Judgments as RankLib and SVMlight have them: `grade qid:1 features # document`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import clip
from searchproof.files.rows import Row
from searchproof.files.text import read_lines

_JUDGMENT = re.compile(r"\s*(\S+)\s+qid:([^\s#]+)[^#]*(?:#\s*(?:docid\s*[=:]\s*(\S+).*|(\S+)(.*)))?\s*", re.IGNORECASE)
_KEYWORDS = re.compile(r"\s*#\s*qid:(\S+?):\s*(.*?)(?:\*\d+)?\s*")  # as in "# qid:1: rambo*1", with a weight


def is_ranklib(start: Sequence[str]) -> bool:
    return 2 * sum(_JUDGMENT.fullmatch(line) is not None for line in start) > len(start)


def ranklib_rows(path: Path, grade: str) -> Iterator[Row]:
    """What follows a document's id is its title, or else the query, which is the same on each of a query's lines."""
    texts, remarks, found = {}, defaultdict[str, set[str]](set), []
    for number, line in enumerate(read_lines(path), 1):
        if keywords := _KEYWORDS.fullmatch(line):
            texts[keywords[1]] = keywords[2]
        elif line.strip()[:1] not in ("", "#"):
            parts = _JUDGMENT.fullmatch(line)
            if parts is None or not (parts[3] or parts[4]):
                raise InputError(
                    f"{path} line {number} is not a judgment with a document's id after a #: {clip(line.strip(), 80)}",
                    'Write it like "3 qid:1 # doc7".',
                )
            found.append((number, parts[2], parts[3] or parts[4], parts[1]))
            remarks[parts[2]].add((parts[5] or "").strip())
    if len(found) > len(remarks) and all(len(own) == 1 for own in remarks.values()):
        texts = {query: min(own) for query, own in remarks.items()} | texts
    for number, query, doc, value in found:
        yield Row(path, number, {"query_id": query, "query": texts.get(query), "doc_id": doc, grade: value})
