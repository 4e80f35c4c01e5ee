"""Who contends, and under what names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from searchproof.config.common import TargetName
from searchproof.core.errors import InputError
from searchproof.core.secrets import is_credential, public_url
from searchproof.core.wording import listed
from searchproof.files.harmless import file_name
from searchproof.proofs.bakeoff.records import digest
from searchproof.targets.fused import part_specs
from searchproof.targets.spec import TargetSpec

_TARGET_FORM = re.compile(r"python:|command:|[\w+-]+://|([\w-]+\+)?\$\{")
# These say how a target is reached and paid, and have no bearing on its hits.
_OPERATIONAL = ("timeout_s", "concurrency", "retries", "max_qps", "cost_per_query", "proxy", "ca_file")


def named(contenders: Iterable[tuple[str, TargetName]]) -> dict[str, TargetName]:
    """Each contender's target, by a name that is fit to show and that no other has."""
    pairs = [(_shown(name), target) for name, target in contenders]
    times = Counter(name.casefold() for name, _ in pairs)  # some file systems take "A" for "a"
    if repeated := [name for name, _ in pairs if times[name.casefold()] > 1]:
        raise InputError(f"contenders share a name: {listed(repeated)}.", "List each once, by a name of its own.")
    return dict(pairs)


def setup(spec: TargetSpec) -> str:
    """A digest of whatever in the target's table decides its hits."""
    table = {key: part for key, part in spec.table.items() if key not in _OPERATIONAL}
    return digest([spec.kind, _public(table), [setup(part) for part in part_specs(spec)]])


def _shown(name: str) -> str:
    return public_url(name) if _TARGET_FORM.match(name) else file_name(name, "contender")


def _public(value: object) -> object:
    """Without credentials, which may be replaced between runs."""
    if isinstance(value, Mapping):
        secret = {key for key, part in value.items() if is_credential(key) and isinstance(part, str)}
        return {key: _public(part) for key, part in value.items() if key not in secret}
    if isinstance(value, list | tuple):
        return [_public(part) for part in value]
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else public_url(str(value))
