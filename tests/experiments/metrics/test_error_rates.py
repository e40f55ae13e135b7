from dataclasses import replace

import numpy as np
import pytest
from simulated_scores import make_score_lists, simulate_verification
from sklearn.metrics import det_curve, roc_curve

from fpwb import FpwbError
from fpwb.experiments.metrics import compute_eer, compute_error_rates, compute_fnmr


def compute_reference_eer(genuine, impostor):
    """Apply the definition of FVC2000 literally."""
    rates = [(np.mean(impostor >= t), np.mean(genuine < t)) for t in np.unique([*genuine, *impostor, np.inf])]
    below = [(fmr, fnmr) for fmr, fnmr in rates if fnmr <= fmr][-1]
    above = next((fmr, fnmr) for fmr, fnmr in rates if fnmr >= fmr)
    return np.mean(below if sum(below) <= sum(above) else above)


def test_eer_is_the_mean_of_eer_low_and_eer_high():
    genuine, impostor = [90] * 277 + [0] * 3, np.arange(1, 46)
    assert compute_eer(genuine, impostor) == pytest.approx(3 / 280 / 2)
    assert make_score_lists(genuine, impostor).eer.value == pytest.approx(3 / 280 / 2)
    assert (compute_eer([2], [1]), compute_eer([1], [1]), compute_eer([1], [2])) == (0, 0.5, 1)
    assert compute_eer([np.nan], [np.nan]) == 0.5


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_error_rates_agree_with_references_under_ties(decimals):
    result = simulate_verification(20, 5, 2)
    result = replace(result, scores=result.scores.round(decimals))
    genuine, impostor = result.genuine, result.impostor
    fmr, fnmr, thresholds = det_curve(result.mates, result.scores)
    assert np.allclose(compute_error_rates(genuine, impostor, thresholds), [fmr, fnmr])
    assert result.eer.value == pytest.approx(compute_reference_eer(genuine, impostor))
    fmr, true_match_rates, _ = roc_curve(result.mates, result.scores, drop_intermediate=False)
    for name, max_fmr in {"FMR100": 0.01, "FMR1000": 0.001, "ZeroFMR": 0}.items():
        expected = pytest.approx(1 - true_match_rates[fmr <= max_fmr].max())
        assert compute_fnmr(genuine, impostor, max_fmr) == result.compute_measures()[name].value == expected
    distances = replace(result, scores=5 - result.scores, distances=True)
    assert distances.eer.value == pytest.approx(result.eer.value)
    assert distances.compute_rates(5 - 1.05) == result.compute_rates(1.05)


@pytest.mark.parametrize("genuine", [[], [[1, 2]], ["1"]])
def test_error_rates_reject_invalid_scores(genuine):
    with pytest.raises(FpwbError, match="genuine must"):
        compute_eer(genuine, [1])
