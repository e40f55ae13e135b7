"""Cropping, rotation and alignment, and the truth that is transformed with the image."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import fpwb
from fpwb.prints import ExactSettings, crop_centers, exact_pattern, transform_print
from fpwb.prints.growth import find_true_minutiae
from fpwb.ridges import ridge_field


def test_quarter_rotation_is_counter_clockwise_and_exact():
    print_ = exact_pattern(ExactSettings("arched"))
    rotated, (x, y, angle_deg) = transform_print(print_, 90), print_.truth.minutiae.T[:3]
    np.testing.assert_array_equal(rotated.image, np.rot90(print_.image))
    np.testing.assert_array_equal(rotated.truth.ridges, np.rot90(print_.truth.ridges))
    expected = np.c_[y, len(print_.image) - 1 - x, (angle_deg + 90) % 360]
    np.testing.assert_allclose(rotated.truth.minutiae[:, :3], expected, atol=1e-3)
    assert abs(np.cos(rotated.truth.orientation - np.rot90(print_.truth.orientation))).max() < 1e-3
    assert rotated.truth.pose == pytest.approx((*print_.truth.pose[:2], 90))


@pytest.mark.parametrize("dpi", [500, 600])
def test_truth_matches_image_after_rotation_and_cropping(dpi):
    original = exact_pattern(ExactSettings("arched", seed=2, period=11)).corrected(dpi=dpi)
    print_ = transform_print(original, -125, center=(200, 170), size=190)
    truth, field = print_.truth, ridge_field(print_.image)
    assert print_.dpi == 500 and 3 < len(truth.minutiae) < len(original.truth.minutiae)
    assert np.mean(truth.ridges == (print_.image < 141)) > 0.95
    assert np.median(abs(np.sin(truth.orientation - field.per_pixel(field.orientation)))) < 0.03
    detected = find_true_minutiae(print_.image < 141)
    for row, identifier in zip(truth.minutiae, truth.minutia_ids, strict=True):
        radius = np.hypot(*original.truth.minutiae[identifier, :2] - (200, 170)) * 500 / dpi
        assert np.hypot(*row[:2] - 94.5) == pytest.approx(radius, abs=0.01)
        assert radius > 80 or np.hypot(*(detected[:, :2] - row[:2]).T).min() < 5


def test_crop_centers_translates_truth():
    print_ = fpwb.open_dataset("sample")[0]
    truth = crop_centers([print_], 200)[0].truth
    np.testing.assert_array_equal(truth.mask, print_.truth.mask[140:340, 108:308])
    np.testing.assert_allclose(truth.cores, print_.truth.cores - (108, 140), atol=1e-3)


@pytest.mark.parametrize("period", [7, 9, 13])
def test_true_period_is_that_of_the_carrier(period):
    truth = exact_pattern(ExactSettings("planar", minutiae=0, period=period)).truth
    np.testing.assert_allclose(truth.period[20:-20, 20:-20], period, rtol=0.02)


@pytest.mark.parametrize(("index", "angle_deg"), [(0, 0), (3, 50), (6, -100), (9, -35), (12, 170)])
def test_align_print_recovers_rotation(index, angle_deg):
    aligned = fpwb.align_print(transform_print(fpwb.open_dataset("sample")[index], angle_deg))
    assert abs(aligned.truth.pose[2]) < 10 and aligned.image.shape == (192, 192)
    if aligned.truth.pattern != "A":
        assert np.hypot(*(aligned.truth.cores - 95.5).T).min() < 30


def test_align_print_ignores_truth_and_resolution():
    print_ = fpwb.open_dataset("sample")[0]
    expected = fpwb.align_print(print_)
    assert fpwb.align_print(replace(print_, truth=None)).digest == expected.digest
    enlarged = fpwb.Fingerprint(
        cv2.resize(print_.image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), 1000
    )
    assert np.corrcoef(fpwb.align_print(enlarged).image.ravel(), expected.image.ravel())[0, 1] > 0.95


def test_invalid_input_is_rejected():
    blank = fpwb.Fingerprint(np.full((300, 300), 255, np.uint8))
    with pytest.raises(fpwb.NoRidgesError):
        fpwb.align_print(blank)
    with pytest.raises(fpwb.FpwbError, match="print_ must be"):
        fpwb.align_print(blank.image)
    for arguments in {"size": 10}, {"angle_deg": np.nan}, {"center": (1, 2, 3)}:
        with pytest.raises(fpwb.FpwbError, match=f"^{next(iter(arguments))} "):
            transform_print(blank, **arguments)
