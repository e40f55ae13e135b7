import cv2
import numpy as np
import pytest

import fpwb
from fpwb.texture.decomposition import (
    decompose_image,
    make_gabor_bank,
    make_steerable_bank,
    reconstruct_image,
    steerable_residuals,
)

NOISE = np.random.default_rng(0).standard_normal((64, 64)).astype(np.float32)


@pytest.mark.parametrize("orientations", [4, 5, 8])
@pytest.mark.filterwarnings("ignore")
def test_steerable_bands_match_pyrtools(orientations):
    pyramid = pytest.importorskip("pyrtools").pyramids.SteerablePyramidFreq(NOISE, 3, orientations - 1)
    bands = decompose_image(NOISE, make_steerable_bank(64, 3, orientations))
    if orientations % 2:
        # pyrtools counts from vertical ridges, which only an even number of orientations includes.
        bands = decompose_image(NOISE.T, make_steerable_bank(64, 3, orientations)).swapaxes(2, 3)
    for (level, k), expected in ((key, band) for key, band in pyramid.pyr_coeffs.items() if len(key) == 2):
        index = k if orientations % 2 else (orientations // 2 - k) % orientations
        actual = bands[level, index, :: 2**level, :: 2**level] * 4**level
        assert (
            min(np.abs(actual - expected).max(), np.abs(actual + expected).max())
            < 1e-3 * np.abs(expected).max()
        )


@pytest.mark.parametrize(
    ("scales", "orientations", "first_level"), [(1, 1, 0), (2, 8, 1), (3, 5, 0), (2, 12, 2)]
)
def test_steerable_bands_and_residuals_reconstruct_image(scales, orientations, first_level):
    image = cv2.GaussianBlur(NOISE, (0, 0), 0.5)
    banks = (
        make_steerable_bank(64, scales, orientations, first_level),
        steerable_residuals(64, scales, first_level),
    )
    np.testing.assert_allclose(
        sum(reconstruct_image(decompose_image(image, bank), bank) for bank in banks), image, atol=1e-5
    )


def test_gabor_neighbors_intersect_at_half_peak():
    bank = make_gabor_bank(240, 2, 6).real
    assert bank[0, 0, 30, 0] == pytest.approx(1) and bank[1, 0, 20, 0] == pytest.approx(1)
    np.testing.assert_allclose(bank[:, 0, 24, 0], 0.5, atol=1e-3)
    assert np.minimum(bank[0, 0], bank[0, 1]).max() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_gabor_bank(64, 0, 4), "scales must be an integer of at least 1; got 0"),
        (lambda: make_gabor_bank(64, 2, 4, ratio=1), "ratio must be"),
        (lambda: make_steerable_bank(64, 2, 0), "orientations must be"),
        (lambda: decompose_image(NOISE, make_gabor_bank(32, 1, 2)), r"image must have shape \(32, 32\)"),
        (lambda: decompose_image(NOISE, np.ones(64)), "bank must be"),
        (lambda: reconstruct_image(NOISE, make_gabor_bank(64, 1, 2)), "responses must have shape"),
    ],
)
def test_decomposition_rejects_invalid_arguments(call, message):
    with pytest.raises(fpwb.FpwbError, match=message):
        call()
