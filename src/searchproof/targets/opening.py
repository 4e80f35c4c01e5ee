"""Opens a target, and closes whatever that started."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchproof.targets.embedding import with_embedding
from searchproof.targets.kinds import opener
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec


@contextmanager
def open_target(spec: TargetSpec) -> Iterator[Target]:
    with opener(spec.kind)(spec) as target:
        yield with_embedding(target, target.options.embed, spec.root) if target.options.embed else target
