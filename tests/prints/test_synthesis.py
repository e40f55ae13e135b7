"""The generator's ground truth, compared with independent measurements of its images."""

import hashlib
import pickle
from collections import Counter

import cv2
import numpy as np
import pytest
from scipy.ndimage import binary_erosion, map_coordinates
from scipy.spatial.distance import cdist

import fpwb
from fpwb.common.files import read_arrays
from fpwb.core.classes import PATTERNS
from fpwb.prints.growth import find_true_minutiae
from fpwb.prints.ink import Ink
from fpwb.prints.orientation_model import CENTER
from fpwb.prints.patterns import ExactSettings, exact_pattern
from fpwb.prints.sample import ARCHIVE
from fpwb.prints.synthesis import (
    FingerSettings,
    ImpressionSettings,
    draw_placement,
    grow_finger,
    press,
    synthetic_print,
)
from fpwb.prints.truth import select_foreground_rows
from fpwb.ridges.singular import compute_poincare_index

CLEAN = ImpressionSettings(turn=40, warp=5, variety=0, ink=Ink.level(0))


def compute_angle_error(first, second, period=360):
    return abs((first - second + period / 2) % period - period / 2)


def measure_orientation_error(print_):
    """Return the median difference in degrees between the expected and the gradient-based orientation."""
    dy, dx = np.gradient(cv2.GaussianBlur(print_.image.astype(float), (0, 0), 1))
    cosine, sine = (cv2.GaussianBlur(term, (0, 0), 6) for term in (dy**2 - dx**2, 2 * dx * dy))
    errors = compute_angle_error(
        np.degrees(np.arctan2(sine, cosine)) / 2, np.degrees(print_.truth.orientation), 180
    )
    return np.median(errors[binary_erosion(print_.truth.mask, iterations=15)])


@pytest.mark.parametrize(("pattern", "count"), [*zip(PATTERNS, (0, 1, 1, 1, 2), strict=True)])
def test_truth_matches_image_under_rotation_and_distortion(pattern, count):
    print_ = synthetic_print(pattern, 7, settings=CLEAN)
    truth = print_.truth
    assert measure_orientation_error(print_) < 3
    index = compute_poincare_index(truth.orientation)
    for points, sign in ((truth.cores, 1), (truth.deltas, -1)):
        singular_points = select_foreground_rows(np.argwhere(sign * index > 0)[:, ::-1], truth.mask)
        assert len(points) == len(singular_points) == count
        assert not count or cdist(points, singular_points).min(axis=1).max() < 3


@pytest.mark.parametrize("pattern", PATTERNS)
def test_true_minutiae_are_those_of_the_clean_impression(pattern):
    print_ = synthetic_print(pattern, 8, settings=CLEAN)
    interior = binary_erosion(print_.truth.mask, iterations=20)
    expected, detected = (
        select_foreground_rows(print_.truth.minutiae, interior),
        find_true_minutiae(print_.image < 141),
    )
    distances = cdist(expected[:, :2], detected[:, :2])
    nearest = detected[distances.argmin(axis=1)]
    agrees = (distances.min(axis=1) < 4) & (compute_angle_error(nearest[:, 2], expected[:, 2]) < 15)
    assert len(expected) > 15 and abs(
        len(select_foreground_rows(detected, interior)) - len(expected)
    ) <= 0.1 * len(expected)
    assert np.mean(agrees & (nearest[:, 3] == expected[:, 3])) > 0.9


def test_a_left_loop_has_its_delta_on_the_right():
    for seed in range(4):
        left, right = (grow_finger(FingerSettings(pattern, seed, passes=1)) for pattern in "LR")
        assert left.deltas[0, 0] > left.cores[0, 0] and right.deltas[0, 0] < right.cores[0, 0]


def test_seed_and_impression_determine_the_print():
    first, repeated, second = (synthetic_print("W", 3, number) for number in (1, 1, 2))
    assert first.digest == repeated.digest != second.digest
    assert first.finger == second.finger != synthetic_print("W", 4).finger


@pytest.mark.parametrize("period", [8, 12])
def test_ridges_have_requested_period(period):
    wave = grow_finger(FingerSettings("A", period=period)).wave[40:360, 48:368]
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(320), np.fft.fftfreq(320)))
    assert 1 / np.average(frequency, weights=abs(np.fft.fft2(wave)) ** 4) == pytest.approx(period, rel=0.1)


def test_growth_is_incremental_and_follows_explicit_core():
    finger = grow_finger(FingerSettings(spots=30), cores=[(150, 150)], deltas=[(300, 330)])
    ink_fractions = [(finger.picture(after) < 128).mean() for after in (0, 2, 16)]
    assert ink_fractions[0] < ink_fractions[1] < ink_fractions[2]
    undistorted = press(finger, CLEAN.replace(shift=0, turn=0, warp=0))
    np.testing.assert_allclose(undistorted.truth.cores, [(150, 150)], atol=0.01)
    assert measure_orientation_error(undistorted) < 3


@pytest.mark.parametrize("cores", [[], [(1, 2), (3, 4)], [(np.nan, 2)], "center"])
def test_grow_finger_rejects_invalid_cores(cores):
    with pytest.raises(fpwb.FpwbError, match="cores must"):
        grow_finger(cores=cores)


def test_errors_name_the_invalid_argument():
    with pytest.raises(fpwb.FpwbError, match="impression is -1"):
        synthetic_print(impression=-1)
    with pytest.raises(fpwb.FpwbError, match="difficulty is 2"):
        exact_pattern(noise=2)
    with pytest.raises(fpwb.FpwbError, match="fit in this pattern"):
        exact_pattern(ExactSettings(size=100))


@pytest.mark.parametrize("bound", ["low", "high"])
def test_every_setting_works_at_its_limit(bound):
    def get_limits(settings):
        return {
            name: getattr(declaration, bound)
            for name, declaration in settings.get_declarations().items()
            if not declaration.choices
        }

    finger = grow_finger(FingerSettings().replace(get_limits(FingerSettings())))
    print_ = press(finger, ImpressionSettings().replace(get_limits(ImpressionSettings())))
    assert print_.truth.mask.any() and np.isfinite(print_.truth.minutiae).all()


@pytest.mark.parametrize("shape", ["planar", "arched", "concentric"])
def test_thinning_recovers_exactly_the_phase_spirals(shape):
    print_ = exact_pattern(ExactSettings(shape, seed=5))
    expected = print_.truth.minutiae
    detected = select_foreground_rows(
        find_true_minutiae(print_.image < 141), binary_erosion(print_.truth.mask, iterations=20)
    )
    distances = cdist(expected[:, :2], detected[:, :2])
    nearest = detected[distances.argmin(axis=1)]
    assert len(detected) == len(expected) == 24 and distances.min(axis=1).max() < 4.5
    assert compute_angle_error(nearest[:, 2], expected[:, 2]).max() < 10
    assert (nearest[:, 3] == expected[:, 3]).all() and expected[:, 3].sum() == 12
    assert measure_orientation_error(print_) < 2


def test_directions_follow_the_iso_convention():
    print_ = exact_pattern()
    x, y, angle, kind, _ = print_.truth.minutiae.T
    coordinates = [y - 6 * np.sin(np.radians(angle)), x + 6 * np.cos(np.radians(angle))]
    assert ((map_coordinates(print_.image, coordinates, order=1) > 141) == kind).all()


def test_noise_degrades_an_exact_pattern_and_leaves_its_truth():
    clean, *noisy = (exact_pattern(noise=level) for level in (0, 0.3, 0.6, 1))
    correlations = [np.corrcoef(clean.image.ravel(), print_.image.ravel())[0, 1] for print_ in noisy]
    assert 1 > correlations[0] > correlations[1] > correlations[2] > 0.3
    assert all(np.array_equal(print_.truth.minutiae, clean.truth.minutiae) for print_ in noisy)


def test_the_sample_is_balanced_small_and_picklable():
    sample = pickle.loads(pickle.dumps(fpwb.open_dataset("sample")))
    assert Counter(classes[0] for classes in sample.classes) == dict.fromkeys(PATTERNS, 54)
    assert set(Counter(sample.fingers).values()) == {3}
    assert ARCHIVE.stat().st_size < 1.5e6
    assert sample[0].classes == ("L",) and len(sample[0].truth.cores) == len(sample[0].truth.deltas) == 1


def test_sample_is_reproducible_within_one_gray_level():
    stored = (cv2.imdecode(webp, 0) for name, webp in read_arrays(ARCHIVE).items() if "ridges" in name)
    assert hashlib.sha256(b"".join(stored)).hexdigest()[:16] == "a5c17fa3489fa396"
    images = np.array([print_.image for print_ in fpwb.open_dataset("sample")[:28:7]], int)
    assert images.mean(axis=(1, 2)) == pytest.approx([180.95, 166.23, 189.94, 179.02], abs=0.02)
    expected = [234, 228, 102, 241, 188, 124, 228, 215, 15, 91, 130, 189, 75, 232, 211, 229]
    assert images[:, 150:350:50, 200].ravel() == pytest.approx(expected, abs=1)


def test_sample_returns_independent_copies():
    modified = fpwb.open_dataset("sample")[0]
    modified.truth.mask[:] = False
    repeated = fpwb.open_dataset("sample")[0]
    assert repeated.truth.mask.any() and not np.shares_memory(repeated.image, modified.image)


def test_sample_truth_matches_its_images():
    for print_ in fpwb.open_dataset("sample")[:15:3]:
        assert measure_orientation_error(print_) < 4
        assert (
            len(select_foreground_rows(print_.truth.minutiae, print_.truth.mask))
            == len(print_.truth.minutiae)
            > 20
        )


def test_stretch_displaces_periphery_but_not_center():
    undistorted, distorted = (
        draw_placement(ImpressionSettings(shift=0, stretch=stretch), np.random.default_rng(1))
        for stretch in (0, 40)
    )
    points = CENTER + np.array([0, 200, 200j, -130])
    displacements = np.abs(distorted.to_skin(points) - undistorted.to_skin(points))
    assert displacements == pytest.approx([0, 36.2, 36.2, 25.3], abs=0.1)
    assert distorted.to_image(distorted.to_skin(points)) == pytest.approx(points, abs=0.01)
