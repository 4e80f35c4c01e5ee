"""Makes a corpus from what a target holds."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import to_json
from searchproof.core.secrets import hide
from searchproof.core.words import words
from searchproof.files.writing import atomic
from searchproof.runner.progress import tracked
from searchproof.targets.protocols import Target
from searchproof.tools.init.matching import answers

COMMON_WORDS = ("the", "a", "and", "of", "in", "new", "one", "e")
_FURTHER_WORDS = 24


def read_out(target: Target, path: Path) -> int:
    """Write every document that can be had as a row, and give their number. After an error there is no file."""
    documents = target.contents.documents() if target.contents else _gathered(target)
    rows = 0
    with atomic(path) as stream:
        for document in tracked(documents, "Reading the target out"):
            stream.write(to_json(hide(dict(_flat(document)))) + b"\n")
            rows += 1
        if not rows:
            raise InputError(
                f"nothing could be read out of {target.name}.", "Fill it first, or give its corpus with --corpus FILE."
            )
    return rows


def _gathered(target: Target) -> Iterator[dict[str, Any]]:
    """An API that cannot list its rows shows some of them: the hits for common words, then for words of those."""
    hits = [hit for found in answers(target, dict(enumerate(COMMON_WORDS))).values() for hit in found]
    seen = Counter(word for hit in hits for word in words(hit.field("text") or "") if word not in COMMON_WORDS)
    further = [word for word, _ in seen.most_common(_FURTHER_WORDS)]
    hits += [hit for found in answers(target, dict(enumerate(further))).values() for hit in found]
    for row_id, text in {hit.id: hit.field("text") for hit in hits}.items():
        if text:
            yield {"id": row_id, "text": text}


def _flat(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A corpus has columns, so a nested field gets one under its dotted name."""
    for name, value in document.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
