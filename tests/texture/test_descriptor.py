from dataclasses import replace

import cv2
import numpy as np
import pytest
from fixtures import RELEASED

import fpwb
from fpwb import Descriptor, describe
from fpwb.texture.descriptor import describe_steps
from fpwb.texture.tessellation import compute_sector_deviations

SAMPLE = fpwb.open_dataset("sample")


def make_wave(degrees, period, size=256):
    y, x = np.mgrid[:size, :size]
    angle = np.radians(degrees)
    return np.cos(2 * np.pi * (x * np.sin(angle) + y * np.cos(angle)) / period)


@pytest.mark.parametrize("transform", ["gabor", "steerable"])
def test_aligned_filter_has_maximum_response(transform):
    for k in range(8):
        print_ = fpwb.Fingerprint((128 + 100 * make_wave(22.5 * k, 8)).astype(np.uint8))
        discs = describe_steps(print_, Descriptor(transform=transform), centre=(128, 128)).discs
        assert np.all(discs.reshape(16, -1).argmax(axis=0) == k)


@pytest.mark.parametrize("transform", ["gabor", "steerable"])
def test_downsampled_features_match_full_resolution(transform):
    steps = describe_steps(SAMPLE[0], Descriptor(transform=transform))
    labels = np.where(steps.on_print, steps.descriptor.get_sector_map(), -1)
    assert steps.vector.shape == (1280,) and steps.vector.dtype == np.float32
    assert (
        np.corrcoef(compute_sector_deviations(steps.responses, labels, 80).ravel(), steps.vector)[0, 1]
        > 0.995
    )


def test_descriptor_is_invariant_to_resolution_and_contrast():
    print_ = SAMPLE[0]
    steps = describe_steps(print_)
    np.testing.assert_array_equal(describe(print_, centre=steps.centre), steps.vector)
    large = describe_steps(fpwb.Fingerprint(cv2.resize(print_.image, None, fx=2, fy=2), 1000))
    np.testing.assert_allclose(large.centre, 2 * steps.centre, atol=5)
    faint = describe(replace(print_, image=print_.image // 3 + 100))
    assert np.corrcoef([steps.vector, large.vector, faint]).min() > 0.97


def test_vectors_match_released_gallery():
    with np.load(RELEASED / "gallery-paper.npz") as stored:
        released = stored["vector"].reshape(5, -1)
    vectors = np.array([describe(print_) for print_ in SAMPLE[:15:3]])
    distances = np.linalg.norm(vectors[:, None] - released, axis=2)
    assert distances.diagonal().max() < 0.2 * distances[~np.eye(5, dtype=bool)].min()


def test_background_sectors_are_imputed():
    mean, zero = (
        describe_steps(SAMPLE[0], Descriptor(missing=missing), centre=(60, 240))
        for missing in ("mean", "zero")
    )
    background = mean.coverage < 0.25
    assert 5 < background.sum() < 75 and not zero.discs[..., background].any()
    np.testing.assert_allclose(mean.discs[0][:, background], mean.discs[0][:, ~background].mean(), rtol=1e-5)


def test_describe_rejects_invalid_arguments():
    noise = np.random.default_rng(1).integers(0, 256, (300, 300), np.uint8)
    with pytest.raises(fpwb.NoRidgesError, match="static"):
        describe(fpwb.Fingerprint(noise, name="static"))
    for centre in ((1, np.nan), "center", ("a", "b"), (1, 2, 3)):
        with pytest.raises(fpwb.FpwbError, match="centre"):
            describe(SAMPLE[0], centre=centre)
