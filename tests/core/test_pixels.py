import numpy as np
import pytest

import fpwb


@pytest.mark.parametrize("method", [fpwb.extract_minutiae, fpwb.describe, fpwb.classify_print])
@pytest.mark.parametrize(("side", "dpi"), [(7000, 500), (1400, 100)])
def test_methods_reject_oversized_finger_before_analysis(method, side, dpi, monkeypatch):
    monkeypatch.delattr("fpwb.core.fingerprint.rescale_image")
    monkeypatch.delattr("fpwb.core.fingerprint.isolate_finger")
    print_ = fpwb.Fingerprint(np.full((side, side), 200, np.uint8), dpi)
    with pytest.raises(fpwb.FpwbError, match=f"{side} x {side} pixels at {dpi} dpi.*25 million.*find_prints"):
        method(print_)


def test_finger_size_limit_applies_after_resampling():
    assert fpwb.Fingerprint(np.full((6000, 6000), 200, np.uint8), 5000).standard.shape == (600, 600)
