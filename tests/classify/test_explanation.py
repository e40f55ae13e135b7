import numpy as np
import pytest

import fpwb
from fpwb.classify import network
from fpwb.classify.explanation import explain_class
from fpwb.classify.pattern import classify_print


@pytest.mark.parametrize("rotation_count", [0, 1])
def test_loop_support_peaks_at_singular_point(rotation_count):
    print_ = fpwb.open_dataset("sample")[0]
    rotated = fpwb.Fingerprint(np.rot90(print_.image, rotation_count))
    explanation = explain_class(rotated, rival="A")
    assert (
        explanation.prediction == classify_print(rotated)
        and explanation.quarter_rotations == -rotation_count % 4
    )
    support = np.rot90(explanation.support, -rotation_count)
    peak = np.flip(np.unravel_index(support.argmax(), support.shape)) * network.CELL
    assert np.hypot(*(np.r_[print_.truth.cores, print_.truth.deltas] - peak).T).min() < 45
