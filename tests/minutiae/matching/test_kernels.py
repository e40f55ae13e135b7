"""The matcher's compiled kernels, against reference implementations in NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from fpwb.minutiae.matching import Template, cylinder_code, elastic, pairing, ridge_fit, ridge_map
from fpwb.minutiae.matching.cylinder_code import CELLS, DIRECTIONS, FOREGROUND, HAS_ORIENTATION
from fpwb.ridges.field import RidgeField

SIDE = 240
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def make_template(seed, count=30):
    rng = np.random.default_rng(seed)
    minutiae = rng.uniform((20, 20, -np.pi, 0, 0.4), (220, 220, np.pi, 0, 1), (count, 5))
    return Template(minutiae.astype(np.float32), rng.integers(1, 256, (30, 30, 4), np.uint8))


def to_complex(minutiae):
    return minutiae[:, :2] @ (1, 1j)


def transform_minutiae(minutiae, rotation=0.4, translation=30 - 12j, noise=2.0):
    errors = np.random.default_rng(0).normal(0, noise, (len(minutiae), 3))
    positions = to_complex(minutiae) * np.exp(1j * rotation) + translation + errors[:, :2] @ (1, 1j)
    rows = np.c_[
        positions.real, positions.imag, minutiae[:, 2] + rotation + errors[:, 2] / 20, minutiae[:, 3:]
    ]
    return Template(rows.astype(np.float32), make_template(0).ridges).minutiae


def unpack_bits(template):
    """Return the cylinders as bools, with shape (plane, minutia, cell)."""
    words = template.cylinders.transpose(0, 2, 1).copy()
    return np.unpackbits(words.view(np.uint8), axis=2, bitorder="little")[..., : len(CELLS)] > 0


def test_cylinder_marks_cells_near_neighbors_by_direction():
    template = make_template(1)
    positions, angle, reliability = (
        to_complex(template.minutiae),
        template.minutiae[:, 2],
        template.minutiae[:, 4],
    )
    cells = positions[0] + CELLS @ (1, 1j) * np.exp(1j * angle[0])
    spatial = np.maximum(1 - np.abs(cells - positions[1:, None]) ** 2 / 26**2, 0) ** 4
    cosines = np.cos(angle[1:] - angle[0] - np.radians(60) * np.arange(6)[:, None])
    density = (((1 + cosines) / 2) ** 8 * (cosines > 0) * reliability[1:] / reliability.mean()) @ spatial
    foreground = (np.minimum(cells.real, cells.imag) >= 0) & (np.maximum(cells.real, cells.imag) < SIDE)
    assert np.array_equal(unpack_bits(template)[FOREGROUND, 0], foreground)
    assert (
        np.array_equal(unpack_bits(template)[:DIRECTIONS, 0], (density > 0.2) & foreground)
        and density.max() > 0.2
    )


def test_local_similarity_is_dice_minus_orientation_mismatch():
    a, b = unpack_bits(make_template(1))[:, :, None], unpack_bits(make_template(2))[:, None]
    union, intersection = (
        (cells[:3] | cells[3:6]).sum(axis=(0, 3))
        for cells in ((a | b) & a[FOREGROUND] & b[FOREGROUND], a & b)
    )
    valid = a[HAS_ORIENTATION] & b[HAS_ORIENTATION]
    mismatch = (((a ^ b)[DIRECTIONS:FOREGROUND] & valid).sum(axis=(0, 3)) + 3) / (valid.sum(axis=2) + 5)
    actual = cylinder_code.compute_local_similarity(make_template(1).cylinders, make_template(2).cylinders)
    np.testing.assert_allclose(
        actual, 0.1 + 2 * intersection / (union + intersection + 30) - 0.3 * mismatch, atol=1e-5
    )


def test_support_equals_relaxation_over_most_similar_pairs():
    a = make_template(1).minutiae
    b, similarity = (
        transform_minutiae(a),
        np.random.default_rng(0).random((30, 30), np.float32) / 2 + np.eye(30, dtype="f") / 4,
    )
    rotations = np.angle(np.exp(1j * (b[:, 2] - a[:, 2, None])))
    discounted = similarity * np.where(np.abs(rotations) > np.radians(60), 0.8, 1)
    i, j = np.unravel_index(np.argsort(-discounted, axis=None)[:32], (30, 30))
    similarities, rotation = discounted[i, j], np.exp(1j * rotations[i, j])
    segments_a, segments_b = (
        positions - positions[:, None] + 1e-9 for positions in (to_complex(a)[i], to_complex(b)[j])
    )

    def compute_chord(first, second):
        return np.abs(first / np.abs(first) - second / np.abs(second))

    rotation_error = compute_chord(rotation, rotation[:, None]) / (0.7 / 2)
    length_error = (np.abs(segments_a) - np.abs(segments_b)) / (14 * (0.85 + np.abs(segments_a) / 350))
    bearing_error = compute_chord(segments_b / segments_a, rotation + rotation[:, None]) / (
        0.7 / 4.5 + 14 / (np.abs(segments_a) + 1)
    )
    compatibility = (
        np.maximum(1 - rotation_error**2 - length_error**2 - bearing_error**2, 0)
        * (i != i[:, None])
        * (j != j[:, None])
    )
    support = similarities
    for _ in range(3):
        support = similarities * (compatibility @ support + 0.2 * support)
    ridges = make_template(1).ridges
    measures, partners, _ = pairing.align_templates(
        a, b, (ridges, ridges), similarity, (32, 1), (14.0, 0.7, np.pi)
    )
    assert measures[0, pairing.SUPPORT] == pytest.approx(support.max() ** 0.25, rel=1e-3)
    assert np.array_equal(partners[0], np.arange(30))


def test_rigid_transform_minimizes_squared_error():
    a, weight = make_template(1).minutiae, np.linspace(0.2, 1, 30, dtype=np.float32)
    b = transform_minutiae(a)

    def compute_error(parameters):
        residuals = to_complex(a) * np.exp(1j * parameters[0]) + complex(*parameters[1:]) - to_complex(b)
        levers = 20 * (np.exp(1j * (a[:, 2] + parameters[0])) - np.exp(1j * b[:, 2].astype(float)))
        return weight @ (np.abs(residuals) ** 2 + np.abs(levers) ** 2)

    cos, sin, dx, dy = pairing.fit_rigid_transform(a, b, np.arange(30), weight)
    assert [np.arctan2(sin, cos), dx, dy] == pytest.approx(minimize(compute_error, [0.3, 20, 0]).x, abs=0.01)


def test_elastic_warp_equals_scikit_learn_gaussian_process():
    a = make_template(1).minutiae
    b, partner, weight = transform_minutiae(a), np.arange(30), np.ones(30, np.float32)
    points = ridge_map.make_sample_points(30, 30)
    actual = elastic.warp_elastically(a, b, partner, weight, points)
    cos, sin, dx, dy = pairing.fit_rigid_transform(a, b, np.arange(30), np.ones(30, np.float32))
    rigid, centroid = np.array([[cos, sin], [-sin, cos]]), a[:, :2].mean(axis=0)
    covariance = (
        10**2 + 0.07**2 * kernels.DotProduct(0, "fixed") + 6**2 * kernels.RationalQuadratic(60, alpha=2)
    )
    model = GaussianProcessRegressor(covariance, alpha=3**2 / (weight + 0.1), optimizer=None)
    model.fit(a[:, :2] - centroid, b[:, :2] - a[:, :2] @ rigid - (dx, dy))
    np.testing.assert_allclose(
        actual.T, points.T @ rigid + (dx, dy) + model.predict(points.T - centroid), atol=0.05
    )


def make_wave_map(degrees=25, period=9.0, translation=0.0, minutia=False):
    """Return the ridge map of a plane wave, with a ridge ending at the center if `minutia` is true."""
    angle = np.radians(degrees)
    phase = 2 * np.pi * (X * np.sin(angle) + Y * np.cos(angle) + translation) / period
    enhanced = np.cos(phase + minutia * np.arctan2(Y - 120, X - 120)).astype(np.float32)
    ones = np.ones((SIDE // 4, SIDE // 4), np.float32)
    field = RidgeField(enhanced, ones > 0, ones * np.float32(angle), ones, ones * period, ones, ones)
    return ridge_map.compute_ridge_map(field, enhanced)


def compare_maps(a_map, b_map, scale=1.0):
    points = scale * ridge_map.make_sample_points(30, 30).reshape(2, 30, 30)
    return ridge_fit.compare_phases(a_map, b_map, points)


@pytest.mark.parametrize("degrees", [0.1, 25, 90, 160])
def test_phase_differences_measure_and_correct_normal_translation(degrees):
    actual = compare_maps(make_wave_map(degrees), make_wave_map(degrees, translation=-2))
    normal = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    expected = [1, np.cos(2 * np.pi * 2 / 9), *np.sin(2 * np.pi * 2 / 9) * normal]
    np.testing.assert_allclose(actual[:-1, :-1], np.broadcast_to(expected, (29, 29, 4)), atol=0.07)
    steps = np.zeros((2, 30, 30), np.float32)
    ridge_fit.correct_coordinates(steps, actual)
    np.testing.assert_allclose(steps[:, 15, 15], 2 * normal, atol=0.2)


def test_rescaled_map_preserves_phase():
    actual = compare_maps(make_wave_map(), ridge_map.rescale_ridge_map(make_wave_map(), 1.25), scale=1.25)
    assert actual[:-1, :-1, ridge_fit.COSINE].min() > 0.95


def test_detail_peaks_at_minutia_and_agrees_only_if_both_prints_have_it():
    parallel, ending = make_wave_map(), make_wave_map(minutia=True)
    detail = ridge_map.compute_detail_map(ending)
    assert (
        ridge_map.compute_detail_map(parallel).max() < 0.01
        and detail[14:16, 14:16].min() > 0.5 > 50 * detail[:5].max()
    )
    warp = ridge_map.make_sample_points(30, 30).reshape(2, 30, 30)
    mated, non_mated = (
        ridge_fit.measure_phase_agreement(
            compare_maps(ending, other), warp, detail, ridge_map.compute_detail_map(other)
        )
        for other in (ending, parallel)
    )
    assert mated == pytest.approx((29 * 29, detail.sum(), detail.sum()), rel=0.02)
    assert non_mated[0] == mated[0] and max(non_mated[1:]) < mated[2] / 10
