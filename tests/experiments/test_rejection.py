import numpy as np
import pytest

from fpwb.experiments import Verification
from fpwb.experiments.rejection import error_against_reject

PAIRS, FINGER_NAMES = [[0, 1], [2, 3], [4, 5], [0, 2]], list("aabbcc")
QUALITIES = [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("scores", "distances", "threshold", "expected"),
    [
        ([0.1, 0.2, 0.1, 0.9], True, 0.5, [0, 0, 0]),
        ([0.7, 0.2, 0.1, 0.9], True, 0.5, [1, 0, 0]),
        ([0.1, 0.2, 0.7, 0.9], True, None, [1, 1, 1]),
        ([9, np.nan, 9, 1], False, 5, [1, 1, 0]),
        ([0.1, np.nan, 0.2, 0.9], True, None, [1, 1, 0]),
        ([9, 9, 9, 1], False, None, [0, 0, 0]),
    ],
)
def test_error_counts_handle_distances_blanks_and_ties(scores, distances, threshold, expected):
    result = Verification(PAIRS, scores, FINGER_NAMES, distances=distances)
    curve = error_against_reject(result, QUALITIES, threshold)
    assert curve["errors"].tolist() == expected
    assert curve["false_non_match"].tolist() == pytest.approx(np.divide(expected, [3, 2, 1]))
