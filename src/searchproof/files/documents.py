"""A folder of documents as rows. A document's id is its path within the folder."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import listed
from searchproof.core.words import phrase, start_of
from searchproof.files.rows import Row
from searchproof.files.text import read_text, sha256

_HTML = (".html", ".htm")
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", *_HTML)
_UNSEEN = ("script", "style", "template", "svg")
_NOT_PROSE = re.compile(r"(?ms)\A---\n.*?^---$|^(```|~~~).*?^\1|<!--.*?-->|^[ \t]*(?:#+ [^\n]*|[-*+>] |\d+\. )")
_SENTENCE = re.compile(r"\w(?:[^.!?。！？\n]|[.!?](?!\s|\Z)|\n(?!\s*\n))*[.!?。！？]?")
_MARKUP = re.compile(r"[][<>`|{}]|://")
_FEWEST_WORDS, _LONGEST_SENTENCE = 5, 200  # the second is in characters
_BLOCK = re.compile(r"p|div|br|hr|h[1-6]|li|t[rdh]|d[td]|pre|title|section|article|blockquote|nav|header|footer")


def document_paths(folder: Path) -> list[Path]:
    """Hidden files and folders are left out."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and "/." not in f"/{_name(path, folder)}" and path.is_file()
    ]
    if not paths:
        raise InputError(
            f"the folder {folder} has no documents ({listed(SUFFIXES, 10)}).",
            "If the corpus is a table in it, name that file.",
        )
    return sorted(paths, key=lambda path: _name(path, folder))


def document_rows(folder: Path) -> Iterator[Row]:
    """Yields each document's `id`, `text` and top `folder`. Only HTML loses its markup, since people quote the rest."""
    for path in document_paths(folder):
        name, text = _name(path, folder), read_text(path)
        if path.suffix.lower() in _HTML:
            text = _VisibleText.of(text)
        yield Row(path, 1, {"id": name, "text": text, "folder": name.partition("/")[0] if "/" in name else ""})


def sentence_rows(folder: Path) -> Iterator[Row]:
    """Yields each sentence of plain prose that stands only once, with its document and how far into that it is.

    Its id comes from its words, so it stays the same when the text around it is edited.
    """
    documents = [(row, list(_sentences(row.values["text"]))) for row in document_rows(folder)]
    times = Counter(phrase(text) for _, sentences in documents for _, text in sentences)
    for row, sentences in documents:
        name, size = row.values["id"], len(row.values["text"])
        for start, text in sentences:
            if times[words := phrase(text)] == 1:
                own = {"id": f"{name}#{hashlib.sha256(words.encode(errors='replace')).hexdigest()[:8]}", "text": text}
                yield Row(row.path, 1, row.values | own | {"document": name, "percent_in": 100 * start // size})


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Code, tables and front matter are left out, since a pipeline may rightly drop them."""
    prose = _NOT_PROSE.sub(lambda part: "\n" * len(part[0]), text)
    for found in _SENTENCE.finditer(prose):
        sentence = start_of(" ".join(found[0].split()), _LONGEST_SENTENCE)
        if len(phrase(sentence).split()) >= _FEWEST_WORDS and not _MARKUP.search(sentence):
            yield found.start(), sentence


def folder_sha256(folder: Path) -> str:
    lines = (f"{sha256(path)}  {_name(path, folder)}\n" for path in document_paths(folder))
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._inside: str | None = None

    @classmethod
    def of(cls, page: str) -> str:
        parser = cls()
        parser.feed(page)
        parser.close()
        return re.sub(r"\n\s*\n", "\n\n", "".join(parser._parts)).strip()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _UNSEEN:
            self._inside = self._inside or tag
        elif _BLOCK.fullmatch(tag):
            self._parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = None
        elif _BLOCK.fullmatch(tag):
            self._parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self._inside is None:
            self._parts.append(data)
