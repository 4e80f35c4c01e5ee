"""The keys that every `[targets.NAME]` table may have. Each kind adds its own in a subclass."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from searchproof.config.values import Count, Natural, Positive
from searchproof.core.errors import InputError


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How hard the runner may press a target."""

    timeout_s: Positive = 10.0
    concurrency: Count = 8
    retries: Natural = 2  # after an outage only
    max_qps: Positive | None = None


def within_all(several: Sequence[Limits]) -> Limits:
    """Returns limits for a request that goes to several targets at once."""
    return Limits(
        timeout_s=max(limits.timeout_s for limits in several),
        concurrency=min(limits.concurrency for limits in several),
        retries=max(limits.retries for limits in several),
        max_qps=min((limits.max_qps for limits in several if limits.max_qps), default=None),
    )


class TargetOptions(Limits, frozen=True, kw_only=True):
    fields: dict[str, str] = {}  # our name for a hit's field, to the target's name or a JSONPath
    total: str | None = None  # the JSONPath of the reply's number of hits
    facets: str | None = None  # and of its facets
    cost_per_query: float | None = None
    require_sources: list[str] | None = None
    embed: str | None = None
    true_ties: bool | None = None  # nothing but the score decides the order; by default, as the adapter knows


class LocalOptions(TargetOptions, frozen=True, kw_only=True):
    """Code on this machine: it need not be thread-safe, and its first call may have a model to load."""

    timeout_s: Positive = 20.0
    concurrency: Count = 1
    retries: Natural = 1


def refuse_second_key(api_key: str | None, headers: Iterable[str], key_header: str) -> None:
    """Raises if one of the user's `headers` would replace the header that carries their `api_key`."""
    if api_key and key_header.lower() in map(str.lower, headers):
        raise InputError(f"a target's api_key has no effect beside its {key_header} header.", "Remove one of the two.")
