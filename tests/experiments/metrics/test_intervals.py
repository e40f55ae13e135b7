import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom
from scipy.stats import t as student_t

from fpwb import FpwbError
from fpwb.experiments.metrics import bootstrap_mean
from fpwb.experiments.metrics.intervals import bootstrap_ratio


def test_bootstrap_resamples_fingers():
    values = np.random.default_rng(0).random(400) < 0.5
    single = bootstrap_mean(values, range(400))
    assert single.high - single.low == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.1)
    repeated = bootstrap_mean(np.tile(values, 5), np.tile(np.arange(400), 5))
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))
    assert (single - repeated).high == pytest.approx(3 / 400, rel=0.1)  # only the pseudo-finger differs


@pytest.mark.parametrize("error_count", [0, 1, 7])
def test_bootstrap_gives_mid_p_interval_for_one_trial_per_finger(error_count):
    estimate = bootstrap_mean(np.arange(30) < error_count, range(30))

    def solve_rate(tail):
        return brentq(
            lambda p: binom.cdf(error_count - 1, 30, p) + binom.pmf(error_count, 30, p) / 2 - tail, 0, 1
        )

    assert estimate.high == pytest.approx(solve_rate(0.025), rel=0.06)
    assert estimate.low == pytest.approx(error_count and solve_rate(0.975), abs=0.008)


def test_bootstrap_gives_no_interval_for_one_finger():
    for estimate in (bootstrap_mean([3, 5], ["a", "a"]), bootstrap_ratio([[3, 1], [5, 1]], ["a", "a"])):
        assert estimate.value == 4 and np.isnan([estimate.low, estimate.high]).all()
        assert f"{estimate:.0f}" == "4 (no interval)"


@pytest.mark.parametrize("finger_count", [3, 5, 30])
def test_ratio_interval_has_the_width_of_students_t(finger_count):
    values = np.random.default_rng(0).normal(100, 1, finger_count)
    estimate = bootstrap_ratio(np.c_[values, np.ones(finger_count)], range(finger_count))
    expected = 2 * student_t.ppf(0.975, finger_count - 1) * values.std(ddof=1) / finger_count**0.5
    assert estimate.high - estimate.low == pytest.approx(expected, rel=0.12)


def test_bootstrap_rejects_mismatched_lengths():
    with pytest.raises(FpwbError, match=r"values must have shape \(3\)"):
        bootstrap_mean([0, 1], range(3))
