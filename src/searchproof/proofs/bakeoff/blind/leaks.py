"""Looks for what could still give a pack away. Judges may read the warnings, so none says whose it is."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from statistics import median

from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.core.words import phrase
from searchproof.proofs.bakeoff.store.records import Pack, Shown, Topic

VENDORS = ("searxng", "searx", "brave", "tavily", "exa", "hermes")
_CONTENT = ("url", "title", "snippet")
_MARKUP = re.compile(r"</?[A-Za-z][^<>]{0,200}>|\]\(http|```")


def check_anonymous(document: object, names: Collection[str]) -> None:
    """Fail the shuffle if a pack, as it is about to be written, has one of the names outside its content."""
    for text in _outside_content(document):
        if leaked := next((name for name in names if _mentions(text, name)), None):
            raise InputError(
                f'the name "{leaked}" is in a pack outside url, title and snippet, so no pack was written.',
                "Rename that contender, and collect it again.",
            )


def leak_findings(packs: Mapping[str, Pack], topics: Sequence[Topic], names: Collection[str]) -> list[Finding]:
    hits = [[hit for found in pack for hit in found] for pack in packs.values()]
    hits = [each for each in hits if each]
    telling = [name for name in names if len(name) > 2]
    traits: dict[str, Callable[[Shown], object]] = {
        "no snippets": lambda hit: not hit.snippet,
        "no titles": lambda hit: not hit.title,
        "ids in place of URLs": lambda hit: "://" not in hit.url,
        "markup in its text": lambda hit: _MARKUP.search(hit.snippet) or _MARKUP.search(hit.title),
        "a vendor's or contender's name in its hits": lambda hit: _names_any(hit, telling),
    }
    findings = []
    for trait, has in traits.items():
        shares = [sum(bool(has(hit)) for hit in each) / len(each) for each in hits]
        if shares and (marked := sum(share - min(shares) >= 0.5 for share in shares)):
            findings.append(_tell(f"{count(marked, 'pack')} of {len(packs)} can be told by having {trait}."))
    lengths = [median(sizes) for each in hits if (sizes := [len(hit.snippet) for hit in each if hit.snippet])]
    if lengths and max(lengths) > 2 * min(lengths) + 20:
        findings.append(
            _tell("Snippets are far shorter in one pack than in another; a lower --snippet-chars hides it.")
        )
    rows = zip(topics, *packs.values(), strict=True)
    if uneven := [topic.id for topic, *lists in rows if any(lists) and not all(lists)]:
        message = f"For {count(len(uneven), 'query')} a pack has an empty list, which scores 0 and shows."
        findings.append(Finding("tell", message, uneven))
    return findings


def _tell(message: str) -> Finding:
    return Finding("tell", message)


def _outside_content(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            if key not in _CONTENT:
                yield from ([] if key == "rank" else [key])
                yield from _outside_content(part)
    elif isinstance(value, list):
        for part in value:
            yield from _outside_content(part)
    elif isinstance(value, str):
        yield value


def _names_any(hit: Shown, names: Collection[str]) -> bool:
    text = f"{hit.url} {hit.title} {hit.snippet}".casefold()
    return any(name.casefold() in text and _mentions(text, name) for name in names)


def _mentions(text: str, name: str) -> bool:
    """As whole words: "exa" is not in "example"."""
    return f" {phrase(name)} " in f" {phrase(text)} "
