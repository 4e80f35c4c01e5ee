"""What a declared ranking excuses, and how the other changes are described."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from searchproof.config.contract import RankingRule
from searchproof.proofs.contract.diff.difference import differences

RULE = RankingRule(hits="$", tolerance=1e-6)


@st.composite
def rankings(draw, least=1):
    """Hits in order of score, with many ties."""
    scores = sorted(draw(st.lists(st.integers(0, 6), min_size=least, max_size=12)), reverse=True)
    return [{"id": f"d{n}", "score": score / 3} for n, score in enumerate(scores)]


def shuffled_within_ties(data, hits):
    return sorted(data.draw(st.permutations(hits)), key=lambda hit: -hit["score"])


def index_in(data, hits, beyond=0):
    return data.draw(st.integers(0, len(hits) - 1 + beyond))


@given(rankings(), st.data())
def test_any_permutation_within_ties_with_any_drift_within_tolerance_is_equivalent(hits, data):
    noise = st.floats(-9e-7, 9e-7)
    new = [hit | {"score": hit["score"] + data.draw(noise)} for hit in shuffled_within_ties(data, hits)]
    assert differences(hits, new, RULE) == []


@given(rankings(), st.data())
def test_a_permutation_is_changed_exactly_when_it_crosses_a_score(hits, data):
    new = data.draw(st.permutations(hits))
    crosses = [hit["score"] for hit in new] != [hit["score"] for hit in hits]
    changes = differences(hits, new, RULE)
    assert bool(changes) == crosses
    assert all(" from " in change.detail for change in changes)


@given(rankings(least=2), st.data())
def test_any_other_swap_is_changed_even_if_the_scores_stay_in_place(hits, data):
    new = shuffled_within_ties(data, hits)
    one, other = index_in(data, new), index_in(data, new)
    assume(new[one]["score"] != new[other]["score"])
    new[one], new[other] = new[one] | {"id": new[other]["id"]}, new[other] | {"id": new[one]["id"]}
    assert differences(hits, new, RULE)


@given(rankings(), st.data())
def test_any_loss_is_changed(hits, data):
    new = shuffled_within_ties(data, hits)
    lost = new.pop(index_in(data, new))
    [change] = differences(hits, new, RULE)
    assert change.gone == [lost["id"]]


@given(rankings(), st.data(), st.booleans(), st.booleans())
def test_any_insertion_is_changed_be_it_a_tie_or_a_repeat(hits, data, repeat, keep_length):
    new = shuffled_within_ties(data, hits)
    index = index_in(data, new)
    new.insert(index, new[index] if repeat else new[index] | {"id": "stranger"})
    new = new[: len(hits)] if keep_length else new
    assume(sorted(hit["id"] for hit in new) != sorted(hit["id"] for hit in hits))
    assert differences(hits, new, RULE)


@given(rankings(least=2), st.data())
def test_any_cut_through_a_tie_is_equivalent_only_with_the_deeper_recording(hits, data):
    k = data.draw(st.integers(1, len(hits) - 1))
    old, new = hits[:k], shuffled_within_ties(data, hits)[:k]
    tied = [hit for hit in hits[k:] if hit["score"] == old[-1]["score"]]
    assert differences(old, new, RULE, tied) == []
    assert bool(differences(old, new, RULE)) == any(hit not in old for hit in new)


@given(rankings(least=2), st.data())
def test_a_tie_from_beyond_the_cut_off_cannot_stand_in_for_a_better_hit(hits, data):
    index, extra = index_in(data, hits), hits[-1] | {"id": "extra"}
    assume(hits[index]["score"] != extra["score"])
    assert differences(hits, [*hits[:index], *hits[index + 1 :], extra], RULE, [extra])


@given(rankings(), st.data())
def test_drift_beyond_tolerance_is_changed(hits, data):
    new = [dict(hit) for hit in hits]
    new[index_in(data, new)]["score"] += 2e-6
    assert [change.path for change in differences(hits, new, RULE)] == ["$[*].score"]


def test_equal_scores_are_no_tie_across_a_hit_that_stands_between_them():
    pinned = [["a", 5], ["b", 3], ["c", 5]]
    assert differences(pinned, pinned[::-1], RULE)


def test_a_chain_of_near_ties_does_not_tie_its_ends():
    chain = [[f"d{n}", 1 - n * 9e-7] for n in range(5)]
    assert differences(chain, [chain[1], chain[0], *chain[2:]], RULE) == []
    assert differences(chain, chain[::-1], RULE)


def test_hits_with_no_score_never_tie():
    assert differences(["a", "b"], ["b", "a"], RULE)


def test_large_integer_scores_keep_every_digit():
    hits = [["a", 2**60 + 1], ["b", 2**60]]
    assert differences(hits, hits[::-1], RULE)


def test_a_tied_hit_must_keep_its_other_fields():
    old = [{"id": "a", "score": 1, "text": "x"}, {"id": "b", "score": 1, "text": "y"}]
    [change] = differences(old, [old[1], old[0] | {"text": "z"}], RULE)
    assert (change.path, change.detail) == ("$[*].text", 'a: "x" became "z"')


def test_ids_and_scores_may_lie_deep_in_a_hit():
    rule = RankingRule(hits="$.hits.hits[*]", id="doc.sku", score="$.rank['the-score']")

    def answer(*pairs):
        return {"hits": {"hits": [{"doc": {"sku": sku}, "rank": {"the-score": score}} for sku, score in pairs]}}

    assert differences(answer((1, 2.0), (2, 2.0)), answer((2, 2.0000001), (1, 2.0)), rule) == []


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("a7 x y z w", "x y b2 a7 w", "a7 fell from 1 to 4; b2 is new at 3; z is gone from 4"),
        ("a b c d", "d a b c", "d rose from 4 to 1"),
        ("a b c", "b a c", "a fell from 1 to 2; b rose from 2 to 1"),
        ("a b c d", "n a b c", "n is new at 1; d is gone from 4"),
        (
            "a b c d e f",
            "u v w x y z",
            "a is gone from 1; u is new at 1; b is gone from 2; v is new at 2; "
            "c is gone from 3; w is new at 3; and 6 more",
        ),
        ("a b c", "a a b", "a is repeated at 2; c is gone from 3"),
    ],
)
def test_a_change_is_described_as_a_person_would(old, new, detail):
    assert [change.detail for change in differences(old.split(), new.split(), RULE)] == [detail]
