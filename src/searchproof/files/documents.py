"""A folder of documents as rows. A document's id is its path within the folder."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import count, listed
from searchproof.core.words import phrase, start_of
from searchproof.files.context import assume
from searchproof.files.delimited import SAMPLE_ROWS
from searchproof.files.pages import page_content, visible_text, without_front_matter
from searchproof.files.rows import Row
from searchproof.files.text import read_text, sha256

_HTML = (".html", ".htm")
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", *_HTML)
_LOCATION = re.compile(r"|.*(/|\.html)(#.*)?|#.*")  # of a page, or of a section of one
_NOT_PROSE = re.compile(r"(?ms)^(```|~~~).*?^\1|<!--.*?-->|^[ \t]*(?:#+ [^\n]*|[-*+>] |\d+\. )")
_SENTENCE = re.compile(r"\w(?:[^.!?。！？\n]|[.!?](?!\s|\Z)|\n(?!\s*\n))*[.!?。！？]?")
_MARKUP = re.compile(r"[][<>`|{}]|://")
_FEWEST_WORDS, _LONGEST_SENTENCE = 5, 200  # the second is in characters
# A chunker may cut a sentence in the middle, and it takes 20 bytes to know a piece of it (`analysis/passages.py`).
_BYTES_TO_BE_CUT = 44


def document_paths(folder: Path) -> list[Path]:
    """Hidden files and folders are left out. A line counts the other files that are."""
    paths, others = [], Counter[str]()
    for path in _files_below(folder):
        if path.is_file() and path.suffix.lower() in SUFFIXES:
            paths.append(path)
        else:
            others[(path.suffix.lower() or "with no suffix") if path.exists() else "linked to nothing"] += 1
    kinds = listed((f"{times:,} {kind}" for kind, times in others.most_common()), 12)
    if not paths:
        raise InputError(
            f"the folder {folder} has no documents ({listed(SUFFIXES, 10)}){f', only {kinds}' if others else ''}.",
            "If the corpus is a table in it, name that file. Convert other documents to text.",
        )
    if others:
        assume(f"{folder} has {count(others.total(), 'file')} that cannot be read as documents, left out: {kinds}.")
    return sorted(paths, key=lambda path: _name(path, folder))


def _files_below(folder: Path) -> Iterator[Path]:
    """Follows links. A folder with several names is read once, under its own if that is among them."""
    waiting, seen = [folder], set[Path]()
    while waiting:
        here = waiting.pop()
        if here.resolve() in seen:
            assume(f"{here} is left out, since it leads to a folder that was read already.")
            continue
        seen.add(here.resolve())
        try:
            inside = sorted(path for path in here.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise InputError(f"{here} cannot be read: {error.strerror}.", "Check its rights.") from None
        for path in inside:
            if path.is_dir():
                waiting.insert(0 if path.is_symlink() else len(waiting), path)
            else:
                yield path


def document_rows(folder: Path, *, whole: bool = False) -> Iterator[Row]:
    """Yields each document's `id`, `text` and top `folder`. Only HTML loses its markup, since people quote the rest.

    The text is the content alone. A `whole` one keeps its front matter or its menus.
    """
    for path in document_paths(folder):
        name, text = _name(path, folder), read_text(path)
        if path.suffix.lower() in _HTML:
            text = visible_text(text) if whole else page_content(text)
        elif not whole:
            text = without_front_matter(text)
        yield Row(path, 1, {"id": name, "text": text, "folder": name.partition("/")[0] if "/" in name else ""})


def as_pages(rows: Iterator[Row]) -> Iterator[Row]:
    """Gives the rows of MkDocs' search index their ids and their plain text. Any other rows stay as they are."""

    def page(row: Row) -> Row:
        location = row.text("location") or "/"  # the home page's is empty
        own = {"id": location, "location": location, "text": visible_text(row.text("text")) or row.text("title")}
        return Row(row.path, row.line, row.values | own)

    def is_a_page(row: Row) -> bool:
        has_the_columns = row.values.keys() >= {"location", "title", "text"} and not row.first_of(("id", "_id"))
        return has_the_columns and _LOCATION.fullmatch(row.text("location")) is not None

    start = list(islice(rows, SAMPLE_ROWS))
    is_index = start and all(map(is_a_page, start)) and len({row.text("location") for row in start}) == len(start)
    return map(page, chain(start, rows)) if is_index else chain(start, rows)


def sentence_rows(folder: Path) -> Iterator[Row]:
    """Yields each sentence of plain prose that stands only once, with its document and how far into that it is.

    Its id comes from its words, so it stays the same when the text around it is edited.
    """
    documents = [(row, _sentences(row.values["text"])) for row in document_rows(folder)]
    times = Counter(phrase(text) for _, sentences in documents for _, text in sentences)
    for row, sentences in documents:
        name, size = row.values["id"], len(row.values["text"])
        for start, text in sentences:
            if times[words := phrase(text)] == 1:
                own = {"id": f"{name}#{hashlib.sha256(words.encode(errors='replace')).hexdigest()[:8]}", "text": text}
                yield Row(
                    row.path, 1, row.values | own | {"document": name, "percent_into_document": 100 * start // size}
                )


def _sentences(text: str) -> list[tuple[int, str]]:
    """Code and tables are left out, since a pipeline may rightly drop them. Short sentences are a last resort."""
    prose = _NOT_PROSE.sub(lambda part: "\n" * len(part[0]), text)
    sentences = []
    for found in _SENTENCE.finditer(prose):
        sentence = start_of(" ".join(found[0].split()), _LONGEST_SENTENCE)
        if len(phrase(sentence).split()) >= _FEWEST_WORDS and not _MARKUP.search(sentence):
            sentences.append((found.start(), sentence))
    return [(start, sentence) for start, sentence in sentences if _outlasts_a_cut(sentence)] or sentences


def _outlasts_a_cut(sentence: str) -> bool:
    return len("".join(sentence.split()).encode(errors="replace")) >= _BYTES_TO_BE_CUT


def folder_sha256(folder: Path) -> str:
    lines = (f"{sha256(path)}  {_name(path, folder)}\n" for path in document_paths(folder))
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()
