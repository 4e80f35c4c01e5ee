"""Small helpers that keep messages uniform."""

import math
import re
from collections.abc import Iterable

from searchproof.core.secrets import hide

SEARCHABLE = 20_000  # characters of a text that a table keeps, so that a search of the page finds any of its words


def count(n: int, singular: str, plural: str = "") -> str:
    """`1 row`, `1,200 queries`."""
    plural = plural or re.sub(r"(?<=[^aeiou])y$", "ie", singular) + "s"
    return f"{n:,} {singular if n == 1 else plural}"


def listed(items: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """`a, b, c and 7 more`."""
    names = [str(item) for item in items]
    rest = len(names) - most
    return between.join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def percent(share: float) -> str:
    """A share for people. Never rounds to 100% or 0%, since "all" and "nearly all" differ."""
    if math.isnan(share):
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    for decimals in range(1, 8):
        text = f"{share:.{decimals}%}"
        if float(text[:-1]) not in (0, 100) and (decimals > 1 or share < 0.99):
            break
    return text


def score(value: float) -> str:
    """A mean score to four decimals. Never rounds up to 1, since "all" and "nearly all" differ."""
    return f"{0.9999 if 0.9999 < value < 1 else value:.4f}"


def rate(qps: float) -> str:
    return f"{qps:,.0f}" if qps >= 100 else f"{qps:.3g}"


def duration(seconds: float) -> str:
    """`40 s`, `3 min`, `2.5 h`."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def clip(text: str, most: int = 200) -> str:
    """Returns the start of a long text. Secrets are hidden first, since half of one could not be found later."""
    if len(text) > most:
        text = hide(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def one_line(text: str, most: int = 200) -> str:
    """Returns the start of a text that may have many lines, with a space in place of each line break."""
    return clip(" ".join(filter(None, map(str.strip, hide(text).splitlines()))) if "\n" in text else text, most)


def quoted(text: str, most: int = 200) -> str:
    """Returns the start of a text in quotes. A phrase that was typed in quotes keeps its own, inside single ones."""
    text = one_line(text, most)
    return f"'{text}'" if text.startswith('"') or text.endswith('"') else f'"{text}"'


def sentence_of(clause: str) -> str:
    """A name that starts it, such as `nDCG@10` or a suite's, keeps its spelling."""
    first = clause.partition(" ")[0]
    return f"{clause[0].upper()}{clause[1:]}." if first.isalpha() and first.islower() else f"{clause}."


def first_sentence(message: str) -> str:
    """Returns the message up to its first full stop that is not within quotes."""
    sentence = re.match(r'(?:"[^"]*"|[^.\n]|\.(?! [A-Z0-9]|$|\n))*', message)
    return clip(sentence[0] if sentence else message)


def money(amount: float) -> str:
    """An amount in whatever currency the prices are in. Prices per query are small, so small ones keep digits."""
    if amount >= 1 or round(amount, 12) == 0:
        return f"{abs(amount):,.2f}"
    text = f"{float(f'{amount:.3g}'):.12f}".rstrip("0")
    return text + "0" * (4 - len(text))


def encodable(text: str) -> str:
    """Escapes any lone surrogate. That is how Python holds a stray byte, and UTF-8 refuses it."""
    return text.encode(errors="backslashreplace").decode()
