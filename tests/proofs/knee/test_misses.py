"""Which items a vector search has lost, told from a few answers."""

import pytest

from searchproof.core.rng import SeededRng
from searchproof.proofs.knee.report.misses import missing_slice

WANTED = SeededRng("wanted").shuffled(range(2000))[:300]


def silent(is_missed):
    missed = {str(item) for item in WANTED if is_missed(item)}
    return missing_slice(missed, set(map(str, WANTED)) - missed)


def test_a_dead_shard_is_named_with_its_missed_items():
    found, ids = silent(lambda item: item % 8 == 3 or item == WANTED[0])
    assert found.facts == {"by": "remainder", "divisor": 8, "value": 3}
    assert ids == [str(item) for item in sorted(WANTED) if item % 8 == 3]


def test_an_unindexed_range_is_named():
    lost = [item for item in WANTED if item >= 1900]
    assert silent(lost.__contains__)[0].facts == {"by": "id", "first": min(lost), "last": max(lost)}


@pytest.mark.parametrize("share", [0.005, 0.02, 0.1, 0.5, 0.98])
def test_misses_that_fall_by_chance_have_no_class(share):
    assert not any(silent(lambda item, seed=seed: SeededRng(seed, item).random() < share) for seed in range(20))


def test_ids_that_are_not_numbers_have_no_class():
    assert missing_slice({"a", "b"}, {"1", "c"}) is None
