"""A baseline of capabilities. It holds no queries: the pairs are made afresh from each day's corpus."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct, structs

from searchproof.files.baselines import refuse_another_proofs
from searchproof.files.stored import read_stored
from searchproof.proofs.recall.capabilities.measure import Measured
from searchproof.proofs.recall.capabilities.pairs import Pair, Style

PROOF = "recall.capabilities"
_FORMAT = 1


class StoredRate(Struct, frozen=True, omit_defaults=True):
    pairs: int
    working: int
    limit: int | None = None
    worked: str = ""  # the key of each pair, with spaces between, so that a pair can be compared with itself
    failed: str = ""


class CapabilityBaseline(Struct, frozen=True):
    format: int
    proof: str
    target: str
    date: str
    sentences: bool
    capabilities: dict[str, StoredRate]
    synonyms: list[tuple[str, str]]  # those that worked

    def without(self, names: Collection[str]) -> "CapabilityBaseline":
        return structs.replace(
            self, capabilities={name: rate for name, rate in self.capabilities.items() if name not in names}
        )


class _Heading(Struct):
    proof: str


def read_baseline(path: Path) -> CapabilityBaseline:
    refuse_another_proofs(path, read_stored(path, _Heading, what="baseline", newest=1 << 30).proof, PROOF)
    return read_stored(path, CapabilityBaseline, what="baseline of capabilities", newest=_FORMAT)


def baseline_of(target: str, date: str, style: Style, measured: Mapping[str, Measured]) -> CapabilityBaseline:
    stored = {
        name: StoredRate(found.pairs, len(found.working), found.limit, _keys(found.working), _keys(found.failing))
        for name, found in measured.items()
    }
    synonyms = [(pair.variant, pair.control) for pair in measured.get("synonyms", Measured()).working]
    return CapabilityBaseline(_FORMAT, PROOF, target, date, style.sentences, stored, synonyms)


def _keys(pairs: Iterable[Pair]) -> str:
    return " ".join(sorted(pair.key for pair in pairs))
