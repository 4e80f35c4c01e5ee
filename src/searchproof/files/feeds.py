"""Records from RSS and Atom, which is also what a Google Merchant feed and WordPress's export are."""

import re
from collections.abc import Collection, Sequence
from html import escape
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from searchproof.core.errors import InputError
from searchproof.core.fields import members, value_at
from searchproof.core.wording import count
from searchproof.files.context import assume
from searchproof.files.delimited import NumberedRecords
from searchproof.files.pages import visible_text
from searchproof.files.text import read_text

_FEED = re.compile(r"\s*(?:<\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE[^>]*>\s*)*+<(?:rss|feed|rdf:RDF)[\s>]", re.DOTALL)
_XHTML = re.compile(r"""(<(content|summary)\s[^>]*type=["']xhtml["'][^>/]*>)(.*?)(?=</\2>)""", re.DOTALL)
_ITEMS = ("rss.channel.item", "feed.entry", "rdf:RDF.item")
_IDS = ("g:id", "id", "wp:post_id", "guid", "link")
_BODIES = ("content:encoded", "content", "description", "g:description", "summary")  # these may hold HTML
_NO_PAGE = re.compile(r"nav_menu_item|custom_css|wp_.*|acf-.*")  # WordPress stores its settings as posts


def is_feed(start: Sequence[str]) -> bool:
    return _FEED.match("".join(start)) is not None


def feed_records(path: Path, known: Collection[str]) -> NumberedRecords:
    """Yields each item with a column for each element, its `id`, and as its `text` the title and the body.

    Merchant's `g:price` is `price`, unless the caller knows it by its prefix.
    """
    import xmltodict

    try:
        feed = xmltodict.parse(
            _XHTML.sub(lambda part: part[1] + escape(part[3]), read_text(path).lstrip()), postprocessor=_plain
        )
    except (ExpatError, ValueError) as error:
        raise InputError(f"{path} is a feed, but is not valid XML: {error}.", "Export it again.") from None
    items = [item for place in _ITEMS for item in members(value_at(feed, place)) if isinstance(item, dict)]
    published = [item for item in items if _is_published(item)]
    if left_out := len(items) - len(published):
        assume(f"{path} has {count(left_out, 'item')} that WordPress does not publish. Such items are left out.")
    for number, item in enumerate(published, 1):
        item |= {name: visible_text(item[name]) for name in _BODIES if isinstance(item.get(name), str)}
        record = {name if name in known else name.removeprefix("g:"): value for name, value in item.items()}
        if (own := _first_text(item, _IDS)) and "id" not in record:
            record["id"] = own
        if "text" in known and "text" not in record:
            record["text"] = f"{_first_text(item, ('g:title', 'title'))}\n{_first_text(item, _BODIES)}".strip()
        yield number, record


def _plain(_: object, name: str, value: Any) -> tuple[str, Any]:
    """An element with attributes is its text. Atom's links and categories have theirs in an attribute."""
    if isinstance(value, dict) and all(key[0] in "@#" for key in value):
        return name, next((value[key] for key in ("#text", "@href", "@term", "@url") if key in value), None)
    return name, value


def _first_text(item: dict[str, Any], names: Sequence[str]) -> str:
    return next((text for name in names for text in members(item.get(name)) if text and isinstance(text, str)), "")


def _is_published(item: dict[str, Any]) -> bool:
    return item.get("wp:status", "publish") == "publish" and not _NO_PAGE.fullmatch(str(item.get("wp:post_type")))
