"""What a word is: a run of letters, marks and digits, or one character of a script without spaces."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice

import regex

STEM = 4  # letters; fewer would join unrelated words
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_VERSE_NUMBER = r"(?<=\|)\d+(?=\|)|(?<=[।॥] ?)\d+(?= ?[।॥])"
# An emoji's variation selector is a mark, but belongs to no word.
_LETTER = r"[[\p{L}\p{M}\p{N}]--[\ufe00-\ufe0f\u20e3]]"
_CHARACTER, _SPACED_WORD = rf"[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*", f"[{_LETTER}--{_UNSPACED}]+"
_WORD = regex.compile(f"(?V1){_VERSE_NUMBER}|({_CHARACTER}|{_SPACED_WORD})")
_TERM = regex.compile(f"(?V1){_VERSE_NUMBER}|((?:{_CHARACTER})+|{_SPACED_WORD})")
_ASCII_WORD = re.compile(r"(?<=\|)[0-9]+(?=\|)|([a-z0-9]+)")
_ASCII_GAPS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_ASCII = bytes(range(128))
_APART = "\0"  # between the texts that are worked on as one
_FOLDED = _APART.encode() + _ASCII_GAPS[1:].lower()
_FROM_A_DIGIT_ON = re.compile(rb"[0-9][^ \0]*")
_AT_ONCE = 5000  # texts
_GAP = regex.compile(f"(?V1)[^{_LETTER}]")
_UNSPACED_CHARACTER = regex.compile(_UNSPACED)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}еЕ]\p{Mn}*)\p{Mn}")
_TURKISH = frozenset("İıĞğŞş")
_GRAPHEME = regex.compile(r"\X")
_SYMBOL = regex.compile(r"[\p{P}\p{S}]")


def words(text: str) -> list[str]:
    """The words of a text after NFC and case folding. A number between verse marks is not one."""
    if not text.isascii():
        folded = unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())
        return _found(_WORD, folded)
    if text.count("|") > 1:
        return [word for word in _ASCII_WORD.findall(text.lower()) if word]
    return text.lower().encode().translate(_ASCII_GAPS).decode().split()


def phrase(text: str) -> str:
    """The words with one space between them, so that texts which differ in nothing else are equal."""
    return " ".join(words(text))


def phrases(texts: Iterable[str]) -> Iterator[bytes]:
    """Yields the `phrase` of each text, in UTF-8. It is for whole columns, and is much faster on those."""
    for joined in _in_batches(texts):
        longer, folded = b"", joined.translate(_FOLDED)
        while len(folded) != len(longer):
            longer, folded = folded, folded.replace(b"  ", b" ")
        yield from map(bytes.strip, folded.split(_APART.encode()))


def letters(texts: Iterable[str]) -> Iterator[bytes]:
    """Yields the words of each text that have no digit, with no spaces between them."""
    for joined in _in_batches(texts):
        folded = joined.translate(_FOLDED)
        cut_short, numbered = _FROM_A_DIGIT_ON.subn(b"0", folded)
        if numbered:  # to look for a word by its digit is quick, so its start is found by reading backwards
            folded = _FROM_A_DIGIT_ON.sub(b"", cut_short[::-1])[::-1]
        yield from folded.translate(None, b" ").split(_APART.encode())


def _in_batches(texts: Iterable[str]) -> Iterator[bytes]:
    """Yields many texts as one. Any that a table of bytes could not make into its phrase is that already."""
    left = iter(texts)
    while batch := list(islice(left, _AT_ONCE)):
        joined = _APART.join(batch)
        if not joined.isascii() or "|" in joined or joined.count(_APART) >= len(batch):
            plain = (
                text if text.isascii() and "|" not in text and _APART not in text else phrase(text) for text in batch
            )
            joined = _APART.join(plain)
        yield joined.encode()


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word lies in the text as it stands, so that part of it can be quoted verbatim."""
    return [match.span() for match in _WORD.finditer(text) if match[1]]


def terms(text: str) -> list[str]:
    """The words as they stand in the text. In a script without spaces, a whole run of characters is one."""
    if text.isascii() and "|" not in text:
        return text.encode().translate(_ASCII_GAPS).decode().split()
    return _found(_TERM, text)


def _found(pattern: regex.Pattern[str], text: str) -> list[str]:
    """The pattern is slow, and only verse marks and scripts without spaces need it. Other text is split at its gaps."""
    if not ("|" in text or "।" in text or "॥" in text or is_unspaced(text)):
        encoded = text.encode(errors="replace")
        beyond_ascii = "".join(set(encoded.translate(None, _ASCII).decode()))
        if not _UNSPACED_CHARACTER.search(beyond_ascii):
            for gap in _GAP.findall(beyond_ascii):
                encoded = encoded.replace(gap.encode(), b" ")
            return encoded.translate(_ASCII_GAPS).decode().split()
    return [word for word in pattern.findall(text) if word]


def lower(text: str) -> str:
    """Lower case as the text's own writers have it. In Turkish, the small letters of İ and I are i and ı."""
    if not text.isascii() and not _TURKISH.isdisjoint(text):
        text = text.replace("İ", "i").replace("I", "ı")
    return text.lower()


def without_accents(text: str) -> str:
    """Drops the marks that people leave out when they type. An Indic vowel sign is a letter, and stays."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def is_unspaced(text: str) -> bool:
    """Whether the text starts in a script that is written without spaces."""
    return not text.isascii() and _UNSPACED_CHARACTER.match(text) is not None


def graphemes(text: str) -> list[str]:
    """The characters as a reader sees them: a letter stays with its marks."""
    return list(text) if text.isascii() else _GRAPHEME.findall(text)


def start_of(text: str, most: int = 300) -> str:
    """Returns as much of a row as is typed to find it. A long one is cut at a space."""
    return text if len(text) <= most else text[:most].rsplit(" ", 1)[0]


def symbols_in(text: str) -> list[str]:
    return list(dict.fromkeys(_SYMBOL.findall(text)))


def stems(text: str) -> set[str]:
    """Returns the starts of its words, by which two texts share a word whatever its ending."""
    return {word[:STEM] for word in words(text)}
