"""Names the contenders."""

import re
from collections import Counter
from collections.abc import Iterable

from searchproof.config.common import TargetName
from searchproof.core.errors import InputError
from searchproof.core.secrets import public_url
from searchproof.core.wording import listed
from searchproof.files.sanitize import file_name

_TARGET_FORM = re.compile(r"python:|command:|[\w+-]+://|([\w-]+\+)?\$\{")


def contenders_by_name(contenders: Iterable[tuple[str, TargetName]]) -> dict[str, TargetName]:
    """Returns each contender's target, by a name that holds no secret. Raises if two share a name."""
    pairs = [(_public_name(name), target) for name, target in contenders]
    times = Counter(name.casefold() for name, _ in pairs)  # some file systems take "A" for "a"
    if repeated := [name for name, _ in pairs if times[name.casefold()] > 1]:
        raise InputError(f"contenders share a name: {listed(repeated)}.", "List each once, by a name of its own.")
    return dict(pairs)


def _public_name(name: str) -> str:
    return public_url(name) if _TARGET_FORM.match(name) else file_name(name, "contender")
