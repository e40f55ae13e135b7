"""The classical methods, on patterns whose answers are known exactly."""

import numpy as np
import pytest
from scipy.stats import norm

import fpwb
from fpwb.baselines import (
    gradient_orientation,
    hong_field,
    hough_score,
    mcc,
    mcc_score,
    signature_period,
    stft_enhancement,
    variance_mask,
)
from fpwb.ridges.field import FieldSettings, ridge_field

INTERIOR = np.s_[32:-32, 32:-32]


def make_wave(degrees, period, shape=(150, 170)):
    y, x = np.indices(shape)
    angle = np.radians(degrees)
    return np.cos(2 * np.pi * (x * np.sin(angle) + y * np.cos(angle)) / period)


def to_grayscale(pattern, noise=0.0):
    noisy = pattern + np.random.default_rng(0).normal(0, noise, pattern.shape)
    return np.clip(128 - 50 * noisy, 0, 255).astype(np.uint8)


@pytest.mark.parametrize(("degrees", "period"), [(5, 7), (30, 9), (90, 10), (140, 12)])
def test_gradients_and_signatures_recover_a_plane_wave(degrees, period):
    image = to_grayscale(make_wave(degrees, period), noise=0.2)
    orientation = gradient_orientation(image)
    np.testing.assert_allclose(np.degrees(orientation[INTERIOR]), degrees, atol=1.5)
    np.testing.assert_allclose(
        signature_period(image, orientation)[INTERIOR], period, atol=0.5
    )  # whole pixels


def test_variance_mask_excludes_flat_background():
    pattern = make_wave(30, 9)
    pattern[:, 90:] = -1
    mask = variance_mask(to_grayscale(pattern, noise=0.05))
    assert mask[:, :90].all() and not mask[:, 100:].any()


@pytest.mark.parametrize("shape", [(1, 1), (20, 45)])
def test_blank_image_has_empty_mask_and_nominal_period(shape):
    blank = np.full(shape, 200, np.uint8)
    assert not variance_mask(blank).any()
    np.testing.assert_allclose(signature_period(blank, gradient_orientation(blank)), np.full(shape, 9), 1e-5)


def test_the_stft_recovers_a_wave_from_noise():
    field = ridge_field(to_grayscale(make_wave(30, 9), noise=1.5))
    before, after = (
        np.corrcoef(image[INTERIOR].ravel(), make_wave(30, 9)[INTERIOR].ravel())[0, 1]
        for image in (field.normalised, stft_enhancement(field))
    )
    assert before < 0.85 and after > 0.97


@pytest.mark.parametrize("slot", [{"field": hong_field}, {"enhancement": stft_enhancement}])
def test_a_classical_stage_finds_the_true_minutiae(slot):
    print_ = fpwb.open_dataset("sample")[0]
    minutiae = fpwb.extract_minutiae(print_, fpwb.Extractor(**slot))
    distances = np.linalg.norm(minutiae.points[:, None] - fpwb.extract_minutiae(print_).points, axis=2)
    assert (distances.min(axis=0) < 8).mean() > 0.8 and (distances.min(axis=1) < 8).mean() > 0.8


def make_random_minutiae(seed, rotation=0, dpi=500):
    """Forty random minutiae, rotated counter-clockwise on screen by `rotation` degrees."""
    x, y, angle = np.random.default_rng(seed).uniform(0, [250, 250, 360], (40, 3)).T
    positions = ((x + 1j * y) * np.exp(-1j * np.radians(rotation)) + 300 + 300j) * dpi / 500
    return fpwb.Minutiae(
        np.c_[positions.real, positions.imag, (angle + rotation) % 360, np.zeros(40), np.ones(40)], dpi
    )


@pytest.mark.parametrize("score", [mcc_score, hough_score])
def test_matcher_is_invariant_to_rotation_and_dpi_and_rejects_impostor(score):
    probe = make_random_minutiae(0)
    assert score(probe, make_random_minutiae(0, rotation=50, dpi=1000)) == pytest.approx(
        score(probe, probe), abs=1e-3
    )
    assert score(probe, probe) > 0.95 and score(probe, make_random_minutiae(1)) < 0.1
    assert score(probe, probe[:0]) == 0 and all(0 <= score(probe, probe[:n]) < 0.1 for n in (1, 2, 3))
    with pytest.raises(fpwb.FpwbError, match="must be Minutiae"):
        score(probe, probe.table)


def test_cylinder_cell_and_similarity_follow_published_formulas():
    cylinders = mcc.build_cylinders(fpwb.Minutiae([(0, 0, 90, 0, 1), (0, -30, 60, 0, 1), (40, 0, 0, 0, 1)]))
    cell = np.abs(mcc.BASE - 30).argmin()  # 30 px ahead of the first minutia, where the second lies
    spatial = norm.pdf(abs(mcc.BASE[cell] - 30), scale=28 / 3)
    direction = np.diff(norm.cdf(np.linspace(-180, 180, 7), 30, 40))
    expected = 1 / (1 + np.exp(-400 * (spatial * direction - 0.01)))
    np.testing.assert_allclose(cylinders.values[0, cell], expected, atol=1e-3)

    a, b = mcc.build_cylinders(make_random_minutiae(0)), mcc.build_cylinders(make_random_minutiae(1))
    table = mcc.compute_similarities(a, b)
    i, j = np.unravel_index(table.argmax(), table.shape)
    x, y = (values[a.valid[i] & b.valid[j]] for values in (a.values[i], b.values[j]))
    length = np.linalg.norm
    assert table[i, j] == pytest.approx(1 - length(x - y) / (length(x) + length(y)), abs=1e-5)


def test_hong_field_equals_the_paper_extractors_field():
    print_ = fpwb.open_dataset("sample")[0]
    field, expected = hong_field(print_.image), ridge_field(print_.image, FieldSettings.paper())
    for name in ("mask", "orientation", "period", "quality"):
        np.testing.assert_array_equal(getattr(field, name), getattr(expected, name))
    paper = fpwb.Extractor.paper()
    extracted = (
        fpwb.extract_minutiae(print_, settings) for settings in (paper, paper.replace(field=hong_field))
    )
    np.testing.assert_array_equal(*(minutiae.table for minutiae in extracted))
