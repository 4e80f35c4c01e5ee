"""`_weights.json`, in which a live contract keeps what each suite's ranking followed."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from searchproof.analysis.weights import Fit
from searchproof.files.stored import read_stored
from searchproof.files.writing import write_json
from searchproof.proofs.contract.store.golden import WEIGHTS

WEIGHTS_FORMAT = 1


class SuiteWeights(Struct, frozen=True):
    fit: Fit | None  # None if the answers had too few hits
    probes: list[str] = []  # the cases from which it was fitted
    boosts: dict[str, float] = {}  # what its numbers and dates added to each recorded hit: see `Boosts`


class _WeightsFile(Struct):
    format: int
    suites: dict[str, SuiteWeights]


def read_weights(folder: Path) -> dict[str, SuiteWeights]:
    if not (folder / WEIGHTS).exists():
        return {}
    return read_stored(folder / WEIGHTS, _WeightsFile, what="file of weights", newest=WEIGHTS_FORMAT).suites


def write_weights(folder: Path, suites: Mapping[str, SuiteWeights]) -> Path:
    write_json(folder / WEIGHTS, _WeightsFile(WEIGHTS_FORMAT, dict(sorted(suites.items()))))
    return folder / WEIGHTS
