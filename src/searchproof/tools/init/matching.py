"""Types a few rows of the corpus, and sees by which id and text they come back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from searchproof.core.errors import TargetError
from searchproof.core.search import Hit, Query, as_text
from searchproof.core.words import start_of, words
from searchproof.runner.sessions import TargetSession
from searchproof.targets.protocols import Target
from searchproof.tools.init.columns import Sample
from searchproof.tools.init.shapes import plain_values

PROBES = 8


@dataclass(frozen=True)
class ProbeResult:
    """How many typed rows came back, and in which fields of a hit. A path is None if the usual field served."""

    text_column: str
    asked: int
    found: int
    id_column: str | None = None
    id_path: str | None = None
    text_path: str | None = None


def probes(sample: Sample, column: str) -> dict[int, str]:
    """Returns the texts to type, by row. A long one is cut at a space."""
    return {row: start_of(sample.columns[column][row]) for row in sample.spread(column, PROBES)}


def best_match(target: Target, sample: Sample, text_columns: Sequence[str], id_columns: Sequence[str]) -> ProbeResult:
    """The likeliest column of text whose rows come back, or else the one of which most do."""
    matches: list[ProbeResult] = []
    for column in text_columns:
        matches.append(_match(sample, column, id_columns, answers(target, probes(sample, column))))
        if 2 * matches[-1].found > matches[-1].asked:
            break
    return max(matches, key=lambda match: match.found)


def answers(target: Target, texts: dict[int, str]) -> dict[int, list[Hit]]:
    """The hits for each text. Raises if not one was answered."""
    given = dict(TargetSession(target).ask(texts, lambda number: Query(texts[number])))
    failures = [answer.failure for answer in given.values() if answer.failure]
    if failures and len(failures) == len(given):
        raise TargetError.of(failures[0])
    return {number: answer.hits for number, answer in given.items()}


def _match(sample: Sample, column: str, id_columns: Sequence[str], answered: dict[int, list[Hit]]) -> ProbeResult:
    by_id: Counter[tuple[str, str | None]] = Counter()
    by_text: Counter[str] = Counter()
    for row, hits in answered.items():
        seen = [pair for hit in hits for pair in [(None, hit.id), *plain_values(hit.fields).items()]]
        wanted = words(sample.columns[column][row])
        by_text.update({path for path, value in seen if path and isinstance(value, str) and words(value) == wanted})
        for name in id_columns:
            by_id.update({(name, path) for path, value in seen if as_text(value) == sample.columns[name][row]})
    ranked = sorted(by_id, key=lambda pair: (-by_id[pair], pair[1] is not None, id_columns.index(pair[0]), pair[1]))
    texts = sorted(by_text, key=lambda path: (-by_text[path], path != "text", path))
    found_by_text = by_text[texts[0]] if texts else 0
    text_path = texts[0] if texts and texts[0] != "text" else None
    # One small number may equal another by chance.
    if not ranked or by_id[ranked[0]] < max(found_by_text / 2, min(2, len(answered))):
        return ProbeResult(column, len(answered), found_by_text, text_path=text_path)
    return ProbeResult(column, len(answered), max(found_by_text, by_id[ranked[0]]), *ranked[0], text_path)
