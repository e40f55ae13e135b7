import numpy as np
import pytest
from scipy.stats import norm
from simulated_scores import make_score_lists, simulate_verification

from fpwb.experiments import Verification


def test_intervals_cover_rare_errors_among_ten_fingers():
    rng, truth, covered = np.random.default_rng(0), norm.cdf(-2), []
    for _ in range(50):
        first, second = simulate_verification(10, 3, 4, rng), simulate_verification(10, 3, 8, rng)
        estimates = first.eer, first.false_non_match(2), first.false_match(2), first.eer - second.eer
        covered.append([estimate.low <= truth <= estimate.high < 0.6 for estimate in estimates])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_zero_errors_give_a_positive_upper_limit():
    few, many = (simulate_verification(count, 2, 20) for count in (10, 100))
    assert f"{few.eer:.0%}" == "0% (0% to 26%)" and f"{many.eer:.0%}" == "0% (0% to 3%)"
    assert f"{many.eer - many.eer:.0%}" == "0% (-3% to 3%)"


def test_interval_of_many_scores_contains_the_true_rate():
    generator, mates = np.random.default_rng(0), np.arange(200_000) < 100_000
    pairs = np.column_stack([np.zeros(len(mates), int), ~mates])
    result = Verification(pairs, generator.normal(2 * mates), np.arange(2), independent=True)
    estimate = result.compute_measures()["FMR100"]
    assert estimate.low < norm.cdf(norm.isf(0.01) - 2) < estimate.high < estimate.low + 0.025
    assert estimate.high - estimate.value == pytest.approx(estimate.value - estimate.low, rel=0.4)


@pytest.mark.parametrize("design", [(10, 8, 20), (10, 2, 20), (30, 3, 3), (40, 6, 4)])
def test_zero_fmr_bounds_the_intervals_of_fmr100_and_fmr1000(design):
    measures = simulate_verification(*design).compute_measures()
    limits = [(measures[name].low, measures[name].high) for name in ("FMR100", "FMR1000", "ZeroFMR")]
    assert np.all(np.diff(limits, axis=0) >= -1e-6) and limits[-1][1] < 1


def test_difference_of_score_lists_is_unpaired():
    result = make_score_lists(np.arange(1000.0), [-1])
    estimate = result.false_non_match(500)
    assert (estimate - estimate).high == pytest.approx(1.96 * (2 * 0.25 / 1000) ** 0.5, rel=0.15)
