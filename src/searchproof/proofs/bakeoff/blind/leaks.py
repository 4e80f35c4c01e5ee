"""Looks for what could still show whose a pack is. Judges may read the warnings, so these name no pack."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from statistics import median

from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.core.words import phrase
from searchproof.proofs.bakeoff.store.records import Pack, PackHit, Topic

VENDORS = ("searxng", "searx", "brave", "tavily", "exa", "hermes")
_CONTENT = ("url", "title", "snippet")
_MARKUP = re.compile(r"</?[A-Za-z][^<>]{0,200}>|\]\(http|```")


def check_anonymous(document: object, names: Collection[str]) -> None:
    """Raises if the packs hold one of the names anywhere but in a hit's url, title or snippet."""
    for text in _outside_content(document):
        if leaked := next((name for name in names if _mentions(text, name)), None):
            raise InputError(
                f'the name "{leaked}" is in a pack outside url, title and snippet, so no pack was written.',
                "Rename that contender, and collect it again.",
            )


def leak_findings(packs: Mapping[str, Pack], topics: Sequence[Topic], names: Collection[str]) -> list[Finding]:
    """Returns a warning for each way in which a judge could tell the packs apart.

    A feature marks a pack if its share of that pack's hits is at least a half above its lowest share in any pack.
    """
    hits_by_pack = [list(chain.from_iterable(pack)) for pack in packs.values() if any(pack)]
    long_names = [name for name in names if len(name) > 2]
    features: list[tuple[str, str, Callable[[PackHit], object]]] = [
        ("no-snippets", "no snippets", lambda hit: not hit.snippet),
        ("no-titles", "no titles", lambda hit: not hit.title),
        ("no-urls", "ids in place of URLs", lambda hit: "://" not in hit.url),
        ("markup", "markup in its text", lambda hit: _MARKUP.search(hit.snippet) or _MARKUP.search(hit.title)),
        ("name", "a vendor's or contender's name in its hits", lambda hit: _names_any(hit, long_names)),
    ]
    findings = []
    for leak, description, has_feature in features:
        shares = [sum(bool(has_feature(hit)) for hit in hits) / len(hits) for hits in hits_by_pack]
        if marked := sum(share - min(shares) >= 0.5 for share in shares):
            message = f"{count(marked, 'pack')} of {len(packs)} can be recognised by having {description}."
            findings.append(Finding("tell", message, data={"leak": leak, "packs": marked}))
    snippets_by_pack = [[hit.snippet for hit in hits if hit.snippet] for hits in hits_by_pack]
    lengths = [median(map(len, snippets)) for snippets in snippets_by_pack if snippets]
    if lengths and max(lengths) > 2 * min(lengths) + 20:
        message = "Snippets are far shorter in one pack than in another; a lower --snippet-chars hides it."
        findings.append(Finding("tell", message, data={"leak": "snippet-length"}))
    rows = zip(topics, *packs.values(), strict=True)
    if uneven := [topic.id for topic, *lists in rows if any(lists) and not all(lists)]:
        message = (
            f"For {count(len(uneven), 'query')} a pack has an empty list, which scores 0 and which judges can see."
        )
        findings.append(Finding("tell", message, uneven, data={"leak": "empty-list", "queries": len(uneven)}))
    return findings


def _outside_content(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            if key not in _CONTENT:
                if key != "rank":
                    yield key
                yield from _outside_content(part)
    elif isinstance(value, list):
        for part in value:
            yield from _outside_content(part)
    elif isinstance(value, str):
        yield value


def _names_any(hit: PackHit, names: Collection[str]) -> bool:
    text = f"{hit.url} {hit.title} {hit.snippet}".casefold()
    return any(name.casefold() in text and _mentions(text, name) for name in names)


def _mentions(text: str, name: str) -> bool:
    """Returns whether the text has the name as whole words, so "exa" is not in "example"."""
    return f" {phrase(name)} " in f" {phrase(text)} "
