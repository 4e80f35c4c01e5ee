"""The raw record that each case leaves. Every figure is computed from these, and the corpus."""

from msgspec import Struct

from searchproof.core.search import Failure
from searchproof.proofs.recall.cases import Case


class Hits(Struct, frozen=True, gc=False, omit_defaults=True):
    """A ranking, with each id once. A hit's own text is kept only where it is not the corpus's."""

    ids: list[str] = []
    scores: list[int | float | None] = []
    texts: dict[str, str] | None = None
    sections: dict[str, str] | None = None


class Deeper(Struct, frozen=True, gc=False, omit_defaults=True):
    """What a second, deeper query showed of a case that the first did not find."""

    rank: int  # 0 if it was absent there too
    tied: bool = False  # its score ties with the third hit's
    buried: bool = False  # only rows with its words were above it, for as far as the target would go


class Record(Struct, frozen=True, gc=False, omit_defaults=True):
    n: int  # the case's place in the plan
    case: Case
    hits: Hits
    latency_ms: float = 0.0
    tier: str | None = None
    repeats: int = 0  # hits left out for repeating an id
    failure: Failure | None = None  # a partial answer has one too
    deeper: Deeper | None = None
