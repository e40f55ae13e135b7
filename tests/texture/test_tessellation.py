import numpy as np
import pytest

import fpwb
from fpwb.texture.tessellation import compute_sector_deviations, make_sector_map

NOISE = np.random.default_rng(0).standard_normal((64, 64)).astype(np.float32)


def test_sector_map_has_expected_order_and_areas():
    labels = make_sector_map((301, 301), (150, 150), 5, 20, 20, 16)
    assert labels[[150, 149, 125, 151, 150], [150, 175, 149, 269, 270]].tolist() == [-1, 0, 4, 79, -1]
    areas = np.pi * np.diff(np.arange(20, 121, 20) ** 2).repeat(16) / 16
    np.testing.assert_allclose(np.bincount(labels[labels >= 0]), areas, rtol=0.05)


def test_deviations_follow_equation_2():
    labels = make_sector_map(NOISE.shape, (30, 33), 2, 10, 5, 6)
    expected = [np.abs(NOISE[labels == i] - NOISE[labels == i].mean()).mean() for i in range(12)]
    np.testing.assert_allclose(compute_sector_deviations(NOISE + 7, labels, 13), [*expected, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_sector_map((9, 9), (4, 4), 2, 0, 1, 4), "band_width must be a number of at least 1"),
        (lambda: make_sector_map((9, 9), (4, 4), 2.5, 2, 1, 4), "bands must be an integer"),
        (lambda: make_sector_map((9, 9), (4, np.nan), 2, 2, 1, 4), "center must be finite"),
        (lambda: compute_sector_deviations(NOISE, np.zeros((32, 32), int), 1), "images must have shape"),
        (lambda: compute_sector_deviations(NOISE, NOISE, 1), "labels must be integers"),
    ],
)
def test_tessellation_rejects_invalid_arguments(call, message):
    with pytest.raises(fpwb.FpwbError, match=message):
        call()
