"""Fits each condition of `--filter` to the values that the corpus holds, since to most engines "42" is not 42."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.filters import BOUNDS, as_number, in_range, is_range, matches
from searchproof.core.jsontext import parse_json
from searchproof.core.wording import clip
from searchproof.targets.protocols import Items

_CORRECT_IT = "Correct the --filter."


def as_stored_condition(corpus: Iterable[Items], name: str, wanted: Any) -> Any:
    """Returns the condition with its values in the corpus's own types. Raises if a value selects no item.

    Text such as `0,1` or `[0,1]` is one value if an item holds exactly that, and otherwise a list.
    """
    if is_range(wanted):
        _check_range(corpus, name, wanted)
        return dict(wanted)
    if isinstance(wanted, list):
        choices, stored = wanted, _find(corpus, name, wanted)
    else:
        choices = _listed_in(wanted)
        whole, *stored = _find(corpus, name, [wanted, *choices])
        if whole is not None:
            return whole
        if not choices:
            raise InputError(f"no item has {name} = {wanted}, so no query has an answer.", _CORRECT_IT)
    if None in stored:
        raise InputError(f"no item has {name} = {choices[stored.index(None)]}, which the list names.", _CORRECT_IT)
    return list(dict.fromkeys(stored))


def _values(corpus: Iterable[Items], name: str) -> Iterator[Any]:
    return (value for block in corpus for cell in block.fields[name] for value in members(cell))


def _find(corpus: Iterable[Items], name: str, choices: list[Any]) -> list[Any]:
    """Returns each choice as the corpus holds it, or None for one that it lacks."""
    found: dict[int, Any] = {}
    for value in _values(corpus, name):
        for place, choice in enumerate(choices):
            if place not in found and matches(value, choice):
                found[place] = value if isinstance(value, str | int | float) else choice
        if len(found) == len(choices):
            break
    return [found.get(place) for place in range(len(choices))]


def _listed_in(wanted: object) -> list[Any]:
    """Returns the values that a text lists, if it has the form of a list."""
    if not isinstance(wanted, str):
        return []
    if wanted.startswith("[") and wanted.endswith("]"):
        with suppress(ValueError):
            return list(parse_json(wanted))
        return [part.strip() for part in wanted[1:-1].split(",")]
    return [part.strip() for part in wanted.split(",")] if "," in wanted else []


def _check_range(corpus: Iterable[Items], name: str, bounds: dict[str, float]) -> None:
    is_met = False
    for value in _values(corpus, name):
        if isinstance(value, str) and as_number(value.strip()) is not None:
            raise InputError(
                f'an item holds {name} as the text "{clip(value, 40)}", and only numbers are in a range.',
                "Store it as a number, or list the values to keep.",
            )
        is_met = is_met or in_range(value, bounds)
    if not is_met:
        condition = " and ".join(f"{name} {BOUNDS[bound]} {limit}" for bound, limit in bounds.items())
        raise InputError(f"no item has a number with {condition}, so no query has an answer.", _CORRECT_IT)
