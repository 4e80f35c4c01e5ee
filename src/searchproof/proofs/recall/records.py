"""The raw record that each case leaves. Every figure is computed from these, and the corpus."""

from msgspec import Struct

from searchproof.analysis.matching import Hits
from searchproof.core.search import Failure
from searchproof.proofs.recall.cases import Case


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
    repeats: int = 0  # ids that came back more than once
    failure: Failure | None = None  # a partial answer has one too
    deeper: Deeper | None = None
