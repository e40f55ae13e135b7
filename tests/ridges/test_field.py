from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import fpwb
from fpwb import ridges
from fpwb.ridges import FieldSettings, gradient_orientation, ridge_field
from fpwb.ridges.network import load_ridge_weights

INTERIOR = np.s_[10:-10, 10:-10]
METHODS = ("network", "spectra", "gradients")
IMAGE = fpwb.open_dataset("sample")[0].image
IMAGE_FUNCTIONS = [
    "ridge_field",
    "segment_foreground",
    "estimate_orientation",
    "estimate_frequency",
    "gradient_flow",
]


def compute_error_degrees(first, second):
    return np.degrees(np.abs(np.arcsin(np.sin(first - second))))


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 112, 170])
@pytest.mark.parametrize(("period", "tolerance"), [(6.5, 1), (9, 1), (13, 3)])
def test_field_recovers_plane_wave(degrees, period, tolerance, make_wave, render_ridges):
    field = ridge_field(render_ridges(make_wave(degrees, period)))
    assert field.mask[INTERIOR].all()
    assert compute_error_degrees(field.orientation[INTERIOR], np.radians(degrees)).max() < 1.5 * tolerance
    assert field.period[INTERIOR] == pytest.approx(period, rel=0.04 * tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_separate_stages_recover_plane_wave_and_equal_field(method, make_wave, render_ridges):
    image, settings = render_ridges(make_wave(30, 8)), FieldSettings(method=method)
    mask = ridges.segment_foreground(image, settings)
    orientation = ridges.estimate_orientation(image, settings)
    frequency = ridges.estimate_frequency(image, settings)
    assert mask[INTERIOR].all()
    assert np.degrees(orientation[INTERIOR]) == pytest.approx(30, abs=2)
    assert frequency[INTERIOR] == pytest.approx(1 / 8, rel=0.05)
    field = ridge_field(image, settings)
    np.testing.assert_array_equal(
        [mask, orientation, frequency], [field.mask, field.orientation, 1 / field.period]
    )


@pytest.mark.parametrize("method", ["spectra", "gradients"])
def test_classical_methods_do_not_run_network(method, monkeypatch):
    monkeypatch.delattr("fpwb.ridges.network.predict_cells")
    assert ridge_field(IMAGE, FieldSettings(method=method)).mask.mean() > 0.3


def test_orientation_is_counter_clockwise_on_screen(render_ridges):
    y, x = np.indices((96, 96))
    field = ridge_field(render_ridges(np.cos((x + y) / 2)))  # Ridges rise to the right.
    assert np.degrees(field.orientation[12, 12]) == pytest.approx(45, abs=2)


def test_field_matches_synthetic_ground_truth():
    for print_ in fpwb.open_dataset("sample")[:15:2]:
        field, truth = ridge_field(print_.image), print_.truth
        mask = field.per_pixel(field.mask)
        assert (mask & truth.mask).sum() / (mask | truth.mask).sum() > 0.8
        errors = compute_error_degrees(field.per_pixel(field.orientation), truth.orientation)
        assert np.median(errors[truth.mask]) < 4


@pytest.mark.parametrize("sigma", [0, 0.8, 1.5, 3])
def test_noise_has_empty_mask(sigma, render_ridges):
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(400, 400)), sigma)
    assert not ridge_field(render_ridges(noise / noise.std())).mask.any()


def test_mask_excludes_ruled_line(make_wave, render_ridges):
    image = np.full((400, 400), 200, np.uint8)
    image[150:353, 90:311] = render_ridges(make_wave(30, 9))
    image[60:63] = 20
    field = ridge_field(image)
    mask = field.per_pixel(field.mask)
    assert mask[160:340, 100:300].all()
    assert not mask[:120].any()


@pytest.mark.parametrize("fill_value", [0, 128, 255])
@pytest.mark.parametrize("method", METHODS)
def test_padding_produces_no_minutiae(fill_value, method, make_wave, render_ridges):
    original = render_ridges(make_wave(60, 9, (260, 260)))
    extractor = fpwb.Extractor().replace({"field.method": method})
    padded = np.pad(original, ((0, 32), (0, 0)), constant_values=fill_value)
    for image in (padded, ndimage.rotate(original, 25, order=1, cval=fill_value)):
        minutiae = fpwb.extract_minutiae(fpwb.Fingerprint(image, dpi=500), extractor)
        assert minutiae.steps.field.mask.sum() > 0.8 * original.size / 16
        assert len(minutiae) == 0


def test_nist4_padding_produces_no_minutiae(real_data):
    for print_ in fpwb.open_dataset(real_data("nist4"))[::20]:
        assert fpwb.extract_minutiae(print_).points[:, 1].max() < 472


def test_paper_extractor_uses_gradient_orientation(tmp_path):
    fpwb.Extractor.paper().save(tmp_path / "paper.json")
    field = ridge_field(IMAGE, fpwb.Extractor.load(tmp_path / "paper.json").field)
    assert np.array_equal(field.orientation, gradient_orientation(IMAGE)[2::4, 2::4])


@pytest.mark.parametrize("function_name", IMAGE_FUNCTIONS)
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (IMAGE / 255, "scale 0 to 255; got float64"),
        (IMAGE > 128, "scale 0 to 255; got bool"),
        ((IMAGE > 128).astype(np.uint8), "scale 0 to 255; got uint8 from 0 to 1"),
        (IMAGE.astype(np.uint16) * 256, "scale 0 to 255; got uint16"),
        (IMAGE - 128.0, "scale 0 to 255"),
        (np.dstack([IMAGE] * 3), r"shape \(height, width\)"),
        (np.where(IMAGE > 128, np.nan, IMAGE), "finite"),
        (IMAGE[:0], "1 to 25,000,000 pixels"),
        (np.broadcast_to(np.uint8(9), (7000, 7000)), r"got shape \(7000, 7000\)"),
        (fpwb.Fingerprint(IMAGE), "numeric array; got Fingerprint"),
    ],
)
def test_stages_reject_invalid_image(function_name, image, message):
    with pytest.raises(fpwb.FpwbError, match=f"image must .*{message}"):
        getattr(ridges, function_name)(image)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint16])
def test_field_is_independent_of_dtype(dtype):
    assert np.array_equal(ridge_field(IMAGE.astype(dtype)).quality, ridge_field(IMAGE).quality)
    assert np.array_equal(gradient_orientation(IMAGE.astype(dtype)), gradient_orientation(IMAGE))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (9, 8)])
def test_tiny_image_has_empty_mask(method, shape):
    image = IMAGE[200:, 200:][: shape[0], : shape[1]]
    assert not ridge_field(image, FieldSettings(method=method)).mask.any()
    assert not ridges.gradient_flow(image).mask.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda field: ridge_field(IMAGE, "spectra"), "settings must be of type FieldSettings; got str"),
        (lambda field: ridge_field(IMAGE, orientation=np.degrees(field.orientation)), "must be in radians"),
        (lambda field: ridge_field(IMAGE, period=1 / field.period), "not a frequency"),
        (lambda field: ridge_field(IMAGE, mask=field.mask[0]), "mask must have shape"),
        (lambda field: replace(field, period=field.period[1:]), r"period .* must have shape \(120, 104\)"),
        (lambda field: field.per_pixel(IMAGE), "grid must have shape"),
        (lambda field: ridges.enhance_gabor(IMAGE), "field must be of type RidgeField"),
        (lambda field: ridges.singular_points(IMAGE), "field must be of type RidgeField"),
        (lambda field: ridges.reference_point(IMAGE), "RidgeField or CoarseField"),
        (lambda field: ridges.compute_core_response(field), "field must be of type CoarseField"),
        (lambda field: ridges.doubled(field.orientation, field.mask.T), "weights must have shape"),
        (lambda field: ridges.signature_period(IMAGE, field.orientation), "orientation must have shape"),
        (lambda field: ridges.variance_mask(IMAGE, -1), "threshold must be a number of at least 0; got -1"),
        (lambda field: ridges.sample_grid(field.mask, np.zeros((2, 5))), "points must have shape"),
    ],
)
def test_stages_reject_invalid_arguments(call, message):
    with pytest.raises(fpwb.FpwbError, match=message):
        call(ridge_field(IMAGE))


def test_ridge_field_uses_custom_weights(tmp_path):
    weights = dict(load_ridge_weights())
    np.savez(tmp_path / "same.npz", **weights)
    assert np.array_equal(ridge_field(IMAGE, weights=tmp_path / "same.npz").mask, ridge_field(IMAGE).mask)
    np.savez(path := tmp_path / "negative.npz", **weights | {"outputs bias": np.full(6, -30.0)})
    assert not ridge_field(IMAGE, weights=path).mask.any()
    with pytest.raises(fpwb.FpwbError, match="method='spectra'"):
        ridge_field(IMAGE, FieldSettings(method="spectra"), weights=path)
    np.savez(path := tmp_path / "short.npz", **weights | {"fine bias": np.zeros(3)})
    with pytest.raises(fpwb.FpwbError, match=r"'fine bias' of shape \(32,\)"):
        ridge_field(IMAGE, weights=path)
