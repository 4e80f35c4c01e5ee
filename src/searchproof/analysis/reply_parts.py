"""The parts that a reply has beside its hits' ids, and those of them that nothing checks."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from searchproof.core.fields import leaves
from searchproof.core.report import Finding
from searchproof.core.search import Answer

RULE_OF = {"total": "total-wrong", "facets": "facet-wrong", "snippets": "snippet-damaged"}
_SNIPPET_NAME = re.compile(r"_?(snippet|highlight|excerpt|fragment|teaser)\w*|_formatted", re.IGNORECASE)


def parts_of(answers: Iterable[Answer]) -> dict[str, str]:
    """Returns each part, with the key of the target that would have it read. That is empty if it is read already."""
    return {part: key for answer in answers for part, key in _parts(answer).items()}


def _parts(answer: Answer) -> dict[str, str]:
    parts = {part: f'{part} = "{path}"' for part, path in answer.unread}
    parts |= {part: "" for part, read in (("total", answer.total), ("facets", answer.facets)) if read}
    fields = answer.hits[0].fields if answer.hits else {}
    if isinstance(fields.get("snippet"), str | list):
        return parts | {"snippets": ""}
    name = snippet_field(fields)
    return parts | {"snippets": f'fields = {{ snippet = "{name}" }}'} if name else parts


def snippet_field(fields: Mapping[str, Any]) -> str | None:
    """Returns the name, or the dotted path, under which a hit seems to have a snippet."""
    named = {name: value for name, value in fields.items() if value and _SNIPPET_NAME.fullmatch(str(name))}
    return next((path for path, value in leaves(named).items() if value and isinstance(value, str | list)), None)


def unchecked_parts(parts: Mapping[str, str], skipped: Collection[str] | None) -> Iterator[Finding]:
    """`skipped` are the rules that the user left out on purpose, or None if the rules are not run at all."""
    for part, key in parts.items():
        steps = [*([f"give the target {key}"] if key else []), *["list rules under [run]"] * (skipped is None)]
        if steps and RULE_OF[part] not in (skipped or ()):
            what = "a total, which is" if part == "total" else f"{part}, which are"
            message = f"The replies have {what} not checked. For {RULE_OF[part]}, {' and '.join(steps)}."
            yield Finding("not-checked", message, data={"part": part, "rule": RULE_OF[part]})
