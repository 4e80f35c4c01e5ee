import math

import numpy as np
import pytest
from scipy import stats

from searchproof.core.rng import SeededRng, sample
from searchproof.core.stats import holm, mean_interval, paired_p_value, percentile, share_interval, sign_p_value


@pytest.mark.parametrize(("right", "cases"), [(0, 10), (7, 10), (600, 600), (595, 600)])
def test_a_share_has_wilsons_interval(right, cases):
    expected = stats.binomtest(right, cases).proportion_ci(method="wilson")
    interval = share_interval(right, cases)
    assert (interval.low, interval.high, interval.n) == pytest.approx((expected.low, expected.high, cases))


@pytest.mark.parametrize("times", [1, 41])
def test_a_mean_has_students_interval(times):
    values = [0.4, 0.5, 0.45, 0.6, 0.55] * times
    interval = mean_interval(values)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_few_equal_values_do_not_claim_certainty():
    assert mean_interval([1.0] * 5).low < 0.6 < 0.99 < mean_interval([1.0] * 1000).low


def test_p99_is_a_sample_and_sees_failures_as_infinitely_slow():
    assert percentile(range(1, 1001), 99) == 990
    assert percentile(range(1, 1001), 99.9) == 999
    assert percentile([1.0] * 99 + [math.inf], 99) == 1
    assert percentile([1.0] * 98 + [math.inf] * 2, 99) == math.inf


@pytest.mark.parametrize(("pairs", "within"), [(10, 1e-12), (18, 0.015)])
def test_the_paired_test_agrees_with_scipys_exact_one(pairs, within):
    differences = np.random.RandomState(pairs).normal(0.3, 1, pairs).round(1)
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert paired_p_value(differences) == pytest.approx(exact.pvalue, abs=within)


def test_28_queries_separate_two_contenders_at_20_to_8():
    assert paired_p_value([1] * 20 + [-1] * 8) == sign_p_value(20, 8) < 0.05 < sign_p_value(19, 9)
    assert paired_p_value([0, 0]) == 1


def test_holm_corrects_in_steps_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_seeded_choices_never_change():
    rng = SeededRng(7, "row")
    assert [rng.below(1000) for _ in range(3)] == [343, 877, 776]
    assert sample(range(100), 4, seed=0) == [11, 45, 63, 80]


def test_a_sample_survives_the_removal_of_other_rows():
    chosen = sample(range(1000), 20, seed=3)
    assert sample([row for row in range(1000) if row % 2 or row in chosen], 20, seed=3) == chosen
