"""Opens what an earlier run stored. Every such file says which version of its format it is in."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.files.text import read_text

T = TypeVar("T")


def read_stored(path: Path, shape: type[T], *, what: str, newest: int) -> T:
    """Reads a JSON file with a top-level `format` as a record. Raises if it is damaged, or from a newer release."""
    return parse_stored(read_text(path), shape, path=path, what=what, newest=newest)


def parse_stored(text: str | bytes, shape: type[T], *, path: Path, what: str, newest: int) -> T:
    try:
        document = parse_json(text)
        check_format(document.get("format") if isinstance(document, dict) else None, path, what, newest)
        return msgspec.convert(document, shape)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path} is not a whole {what}: {error}.", "Restore it from version control, or make it again."
        ) from None


def check_format(found: Any, path: Path, what: str, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{path} is not a searchproof {what}: it has no format version.", "Check the path.")
    if found > newest:
        raise InputError(
            f"{path} is a {what} from a newer searchproof (format {found}; this one reads up to {newest}).",
            "Upgrade searchproof to open it.",
        )
