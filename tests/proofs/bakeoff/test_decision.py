import numpy as np
import pytest

from searchproof.proofs.bakeoff.reveal.agreement import cohens_kappa
from searchproof.proofs.bakeoff.reveal.decision import decide


def decided(*rows):
    return decide({str(n): list(row) for n, row in enumerate(rows)}, {str(n): (n, 0) for n in range(len(rows))})


@pytest.mark.parametrize(
    ("wins", "losses", "winner"), [(20, 8, "0"), (19, 9, None), (6, 0, "0"), (5, 0, None), (8, 20, "1")]
)
def test_the_test_is_two_sided_at_five_percent(wins, losses, winner):
    assert decided([1] * wins + [0] * losses, [0] * wins + [1] * losses).winner == winner


def test_a_winner_must_beat_every_rival_and_not_only_the_runner_up():
    steady, erratic = [0.9] * 10, [0] * 3 + [1] * 7
    decision = decided([1] * 10, steady, erratic)
    assert (decision.winner, decision.unbeaten) == (None, ["0", "2"])


def test_rounding_noise_is_no_difference():
    assert decided([0.1 + 0.2] * 30, [0.3] * 30).winner is None


@pytest.mark.parametrize(("steps", "rounds"), [(1, 2000), (3, 200)], ids=["yes-or-no", "graded"])
def test_four_equal_contenders_on_28_queries_yield_a_winner_at_most_one_time_in_twenty(steps, rounds):
    generator = np.random.RandomState(0)
    scores = generator.binomial(steps, generator.beta(2, 2, (rounds, 1, 28)), (rounds, 4, 28)) / steps
    assert sum(decided(*rows).winner is not None for rows in scores) <= 0.05 * rounds


def test_as_many_queries_as_are_said_to_be_needed_settle_four_bake_offs_in_five():
    generator, settled = np.random.RandomState(0), []

    def votes(preference, queries):
        first = generator.binomial(1, preference, queries)
        return decided(first, 1 - first)

    for preference in generator.uniform(0.5, 0.8, 400):
        if needed := votes(preference, 30).queries_needed:
            settled.append(votes(preference, needed).winner is not None)
    assert np.mean(settled) == pytest.approx(0.8, abs=0.06)


def test_each_further_rival_that_is_level_needs_more_queries():
    leader, rival = [1] * 30 + [0] * 20, [0] * 30 + [1] * 20
    assert decided(leader, rival).queries_needed < decided(leader, rival, rival).queries_needed


def test_level_scores_still_get_an_estimate():
    assert decided([1, 0] * 5, [0, 1] * 5).queries_needed == pytest.approx(590, abs=5)  # 59 times as many


def test_kappa_is_agreement_beyond_chance():
    first, second = "y" * 25 + "n" * 25, "y" * 20 + "n" * 5 + "y" * 10 + "n" * 15
    assert cohens_kappa(first, second) == pytest.approx(0.4)
    assert cohens_kappa("yyy", "yyy") is None


@pytest.mark.parametrize("contenders", [3, 6, 18])
def test_among_equals_hardly_any_is_called_beaten_however_many_contend(contenders):
    grids = np.random.RandomState(0).binomial(1, 0.7, (300, contenders, 99))
    assert np.mean([len(decided(*rows).unbeaten) < contenders for rows in grids]) <= 0.05


def test_a_weak_contender_among_many_is_still_beaten_and_a_strong_one_still_wins():
    generator = np.random.RandomState(0)
    others = generator.binomial(1, 0.7, (17, 99))
    assert decided(generator.binomial(1, 0.4, 99), *others).unbeaten == [str(n) for n in range(1, 18)]
    assert decided(generator.binomial(1, 0.95, 99), *others).winner == "0"
