"""Fills `{name}` placeholders in URLs and JSON bodies. Values go in as data, and are never read for placeholders."""

import json
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from searchproof.core.errors import InputError

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


# A placeholder alone, or in one equality such as `brand = '{brand}'` or Solr's `{!term f=brand}{brand}`.
# A longer filter has other conditions to keep.
_ONE_CONDITION = re.compile(rf"""(?:\{{![^{{}}]*\}})?(?:[\w.]+ ?(?::=|:|=) ?)?['"`]?{_PLACEHOLDER.pattern}['"`]?""")


def placeholders(template: object) -> set[str]:
    """The names that a template asks for, at any depth."""
    if isinstance(template, str):
        return set(_PLACEHOLDER.findall(template))
    if isinstance(template, Mapping):
        return placeholders(list(template.values()))
    return set().union(*map(placeholders, template)) if isinstance(template, list) else set()


def fill_url(template: str, values: Mapping[str, Any]) -> str:
    def encoded(placeholder: re.Match[str]) -> str:
        return quote(_text(_value(placeholder[1], values)), safe="", errors="replace")

    return _PLACEHOLDER.sub(encoded, _as_url(template))


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """A string that is just one placeholder takes the value's own type, so `"{k}"` becomes a number."""
    if isinstance(template, str):
        if whole := _PLACEHOLDER.fullmatch(template):
            return _value(whole[1], values)
        return _PLACEHOLDER.sub(lambda placeholder: _text(_value(placeholder[1], values)), template)
    if isinstance(template, Mapping):
        return {key: fill_json(part, values) for key, part in template.items()}
    return [fill_json(part, values) for part in template] if isinstance(template, list) else template


def url_without(template: str, names: Collection[str]) -> str:
    """Returns a URL without those of its parameters that only carry one of these placeholders."""
    address, _, query = template.partition("?")
    kept = [pair for pair in query.split("&") if pair and not _only_carries(pair.partition("=")[2], names)]
    return f"{address}?{'&'.join(kept)}" if kept else address


def json_without(template: Any, names: Collection[str]) -> Any:
    """Returns a body without the values that only carry one of these placeholders, and without what they leave empty.

    So `{"q": "{query}", "filter": {"term": {"brand": "{brand}"}}}` without `brand` is `{"q": "{query}"}`.
    """

    def goes(part: Any) -> bool:
        if isinstance(part, Mapping | list):
            return bool(part) and all(map(goes, part.values() if isinstance(part, Mapping) else part))
        return isinstance(part, str) and _only_carries(part, names)

    if isinstance(template, Mapping):
        return {key: json_without(part, names) for key, part in template.items() if not goes(part)}
    if isinstance(template, list):
        return [json_without(part, names) for part in template if not goes(part)]
    return template


def _only_carries(text: str, names: Collection[str]) -> bool:
    match = _ONE_CONDITION.fullmatch(text)
    return match is not None and match[1] in names


@lru_cache
def _as_url(template: str) -> str:
    """The template with the spaces and accents that people type into a URL encoded."""
    return quote(template, safe="%/:?#[]@!$&'()*+,;={}")


def _value(name: str, values: Mapping[str, Any]) -> Any:
    if name not in values:
        raise InputError(
            f"the template asks for {{{name}}}, but this case has only: {', '.join(values) or 'nothing'}.",
            "Correct the name in the template, or give every case that value.",
        )
    return values[name]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
