import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import fpwb
from fpwb.ridges.field import RidgeField, ridge_field
from fpwb.ridges.reference import (
    COARSE_STEP,
    coarsen_field,
    compute_core_response,
    gradient_flow,
    reference_point,
)
from fpwb.ridges.singular import SingularSettings, compute_poincare_index, singular_points

SAMPLE = fpwb.open_dataset("sample")


def make_model_field(cores=(), deltas=()):
    """Build Sherlock and Monro's zero-pole model, whose singular points are exact."""
    y, x = np.mgrid[:100, :100] * 4 + 1.5
    angles = [np.arctan2(py - y, x - px) for px, py in cores]
    angles += [-np.arctan2(py - y, x - px) for px, py in deltas]
    orientation = (sum(angles, np.zeros_like(x)) / 2 % np.pi).astype(np.float32)
    ones = np.ones_like(orientation)
    return RidgeField(np.zeros((400, 400)), ones > 0, orientation, ones, 9 * ones, ones, ones)


@pytest.mark.parametrize(
    ("cores", "deltas"),
    [([], []), ([(170, 150)], [(260, 280)]), ([(200, 150), (190, 210)], [(90, 290), (310, 300)])],
)
def test_singular_points_match_model(cores, deltas):
    points = singular_points(make_model_field(cores, deltas))
    np.testing.assert_allclose(points.cores, np.reshape(cores, (-1, 2)), atol=4)
    np.testing.assert_allclose(points.deltas, np.reshape(deltas, (-1, 2)), atol=4)


def test_poincare_index_is_one_half():
    assert compute_poincare_index(make_model_field(cores=[(200, 200)]).orientation).sum() == 0.5
    assert compute_poincare_index(make_model_field(deltas=[(200, 200)]).orientation).sum() == -0.5


def test_closest_excess_pair_is_removed():
    field = make_model_field([(80, 80), (200, 150), (190, 210)], [(95, 90), (90, 290), (310, 300)])
    points = singular_points(field, SingularSettings(smoothing=0))
    np.testing.assert_allclose(points.cores, [(200, 150), (190, 210)], atol=4)


def test_reference_point_of_loop_is_core():
    assert np.hypot(*reference_point(make_model_field([(170, 150)], [(260, 280)])) - (170, 150)) < 12
    for print_ in (SAMPLE[i] for i in range(0, 60, 3) if SAMPLE.classes[i] in (("L",), ("R",))):
        assert np.hypot(*reference_point(gradient_flow(print_.image)) - print_.truth.cores[0]) < 25


def test_core_response_is_derivative_of_smoothed_vectors():
    coarse_field = coarsen_field(make_model_field([(170, 150)], [(260, 280)]))
    vectors = coarse_field.vectors @ (1, 1j)
    dy, dx = np.gradient(sum(sigma * gaussian_filter(vectors, sigma) for sigma in (1.5, 3, 5)))
    symmetry = 1j * dx - dy  # Real and positive at an upright core.
    expected, interior = symmetry.real + 0.3 * abs(symmetry), np.s_[12:-12, 12:-12]
    assert (
        np.corrcoef(compute_core_response(coarse_field)[interior].ravel(), expected[interior].ravel())[0, 1]
        > 0.995
    )
    assert (
        np.unravel_index(compute_core_response(coarse_field).argmax(), vectors.shape)[1] == 170 // COARSE_STEP
    )


def test_arch_reference_point_follows_translation():
    errors = []
    for print_ in [SAMPLE[i] for i in range(0, 120, 3) if SAMPLE.classes[i] == ("A",)]:
        noise = np.random.default_rng(0).normal(0, 15, print_.image.shape)
        translated = np.clip(print_.image + noise, 0, 255).astype(np.uint8)[21:, 13:]
        before, after = (reference_point(gradient_flow(image)) for image in (print_.image, translated))
        errors.append(np.hypot(*before - after - (13, 21)))
    assert len(errors) > 3 and max(errors) < 10


def test_empty_mask_has_no_points():
    field = ridge_field(np.full((100, 100), 200, np.uint8))
    assert len(singular_points(field).cores) == 0
    with pytest.raises(fpwb.NoRidgesError):
        reference_point(field)
