"""Opens a target, and closes whatever that started."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.targets.connections import with_concurrency
from searchproof.targets.embedding import with_embedding
from searchproof.targets.kinds import opener
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec


@contextmanager
def open_target(spec: TargetSpec) -> Iterator[Target]:
    with opener(spec.kind)(spec) as opened:
        if (opened.options.total or opened.options.facets) and not opened.has_counts:
            raise InputError(
                f"the target {spec.name} has total or facets, but no reply in which to look for them.",
                "Remove them, or reach it through a URL with {query} in it.",
            )
        target = _within_caps(opened, spec)
        if target.options.embed:
            target = with_embedding(target, target.options.embed, spec.root)
        yield target if target.options.true_ties is None else replace(target, true_ties=target.options.true_ties)


def _within_caps(target: Target, spec: TargetSpec) -> Target:
    """A `concurrency` that the user set caps a database's connections, and no closed loop exceeds any cap."""
    if not target.caps:
        return target
    concurrency = target.options.concurrency
    caps = with_concurrency(target.caps, concurrency) if "concurrency" in spec.table else target.caps
    options = structs.replace(target.options, concurrency=min(concurrency, *(cap.count for cap in caps)))
    return replace(target, caps=caps, options=options)
