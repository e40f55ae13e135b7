import copy
import pickle

import cv2
import numpy as np
import pytest
from image_forms import make_rings
from PIL import Image

from fpwb import Fingerprint, FpwbError, open_dataset
from fpwb.core.resolution import estimate_ridge_period
from fpwb.ridges.grids import rescale_image


@pytest.fixture(scope="module")
def image():
    return open_dataset("sample")[0].image[110:370, 90:330]


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_fingerprint_accepts_any_dtype(dtype, image):
    for array in (image, image[..., None], np.dstack([image] * 3), np.asfortranarray(image)):
        actual = Fingerprint(array.astype(dtype)).image
        assert np.array_equal(actual, image) and actual.dtype == np.uint8 and actual.flags.c_contiguous


@pytest.mark.parametrize("low, high", [(-1.0, 1.0), (30000, 30510), (0, 1e9), (0, 1.2), (0, 0.001)])
def test_fingerprint_stretches_unusual_ranges(low, high, image):
    actual = Fingerprint(low + (high - low) * (image / 255)).image
    assert np.ptp(actual) == 255 and np.corrcoef(actual.ravel(), image.ravel())[0, 1] > 0.999


def test_fingerprint_copies_pixels_and_applies_polarity(image):
    array = 255 - image
    prints = Fingerprint(array), Fingerprint(array, polarity="light")
    array[:] = 0
    assert np.array_equal(prints[0].image, 255 - image) and np.array_equal(prints[1].image, image)


@pytest.mark.parametrize("dpi", [500, 600])
def test_fingerprint_pixels_are_immutable(dpi, image):
    print_ = Fingerprint(image, dpi)
    digest, standard = print_.digest, print_.standard
    for instance in (print_, copy.copy(print_), copy.deepcopy(print_), pickle.loads(pickle.dumps(print_))):
        for pixels in (instance.image, instance.standard):
            with pytest.raises(ValueError, match="read-only"):
                pixels[150:] = 255
            with pytest.raises(ValueError, match="WRITEABLE"):
                pixels.setflags(write=True)
        assert instance.digest == digest and np.array_equal(instance.standard, standard)
    edited = print_.image.copy()
    edited[150:] = 255
    other = print_.with_image(edited)
    assert other.digest != digest and other.dpi == dpi and other.standard[-1].min() == 255


@pytest.mark.parametrize(
    "array, options, message",
    [
        (np.zeros((5, 90)), {}, "too small"),
        (np.zeros((0, 0)), {}, "too small"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.zeros(900), {}, "shape"),
        (np.zeros((3, 90, 90)), {}, "shape"),
        (np.full((90, 90), np.nan), {}, "NaN"),
        ("print.png", {}, "read_print"),
        (np.zeros((90, 90)), {"dpi": 0}, "dpi must be .*got 0"),
        (np.zeros((90, 90)), {"dpi": "500"}, "dpi must be .*got '500'"),
        (np.zeros((90, 90)), {"polarity": "white"}, "polarity"),
        (np.zeros((90, 90)), {"classes": "spiral"}, "class 'spiral'"),
        (np.zeros((2000, 2000), np.uint8), {"dpi": 100}, "over the limit"),
    ],
)
def test_fingerprint_rejects_invalid_arrays(array, options, message):
    with pytest.raises(FpwbError, match=message):
        Fingerprint(array, **options)


@pytest.mark.parametrize("period", [3.5, 4.5, 7, 9, 12, 18, 25])
def test_estimate_ridge_period_of_rings(period):
    assert estimate_ridge_period(make_rings(period)) == pytest.approx(period, rel=0.04)


def test_estimate_ridge_period_rejects_noise_and_blank():
    assert estimate_ridge_period(np.random.default_rng(0).integers(0, 256, (1500, 1500), np.uint8)) is None
    assert estimate_ridge_period(np.full((400, 400), 200, np.uint8)) is None


@pytest.mark.parametrize("scale", [1, 2])
def test_dpi_estimate_ignores_lines_and_text(scale, image):
    card = np.full((600, 800), 240, np.uint8)
    card[::90] = card[1::90] = card[:, ::170] = card[:, 1::170] = 0
    cv2.putText(card, "Name and address, 1234", (40, 80), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 0, 2)
    card[200:460, 300:540] = image
    assert Fingerprint(cv2.resize(card, None, fx=scale, fy=scale), dpi=None).dpi == pytest.approx(
        500 * scale, rel=0.1
    )


@pytest.mark.parametrize("scale", [0.33, 0.6, 1.45, 3, 5, 8])
def test_dpi_estimate_is_proportional_to_scale(scale, image):
    print_ = Fingerprint(rescale_image(image, scale), dpi=None)
    assert print_.dpi == pytest.approx(500 * scale * estimate_ridge_period(image) / 9, rel=0.04)
    assert print_.dpi_source == "ridges" and print_.standard.shape == pytest.approx(image.shape, rel=0.1)


def test_large_image_narrows_assumed_dpi_range():
    assert Fingerprint(make_rings(7.2), dpi=None).dpi == 500
    assert Fingerprint(np.pad(make_rings(7.2), 600), dpi=None).dpi == pytest.approx(400, rel=0.04)


@pytest.mark.parametrize("index", range(6))
def test_dark_border_does_not_invert_polarity(index):
    original = open_dataset("sample")[index].image
    ellipse = cv2.ellipse(np.zeros(original.shape, np.float32), ((208, 240), (260, 320), 0), 1, cv2.FILLED)
    rotated = Image.fromarray(original).rotate(30, expand=True)
    for variant in (
        original * ellipse,
        original * cv2.GaussianBlur(ellipse, (0, 0), 20),
        np.pad(original, 80),
        rotated,
    ):
        assert not Fingerprint(variant, polarity=None).inverted
