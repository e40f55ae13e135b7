"""The print quality score and its advice."""

import cv2
import numpy as np
import pytest

import fpwb
from fpwb.experiments import verify
from fpwb.minutiae.matching import Matcher


def erase_rows(image, top, bottom, gray_level):
    """Replace the ridges between two rows with noise around one gray level."""
    degraded = image.astype(np.float32)
    noise = np.random.default_rng(0).normal(0, 12, degraded[top:bottom, 30:-30].shape)
    degraded[top:bottom, 30:-30] = gray_level + cv2.GaussianBlur(noise, (0, 0), 1.5)
    return degraded.clip(0, 255).astype(np.uint8)


def test_clear_print_scores_high_without_problems(print_, extraction):
    quality = fpwb.assess_quality(print_)
    assert 70 < quality.score <= 100 and quality.problems == ()
    assert quality.score == fpwb.assess_quality(extraction).score


def test_blank_image_scores_zero():
    quality = fpwb.assess_quality(fpwb.Fingerprint(np.full((300, 300), 255, np.uint8), 500))
    assert (quality.score, quality.problems, quality.map.max()) == (0, ("no ridges",), 0)


@pytest.mark.parametrize(
    "settings",
    [
        fpwb.Extractor().replace({"enhancement.passes": 0}),
        fpwb.Extractor().replace({"filters.low_quality": 0, "filters.border": 0}),
        fpwb.Extractor(enhancement=lambda field: 100 * field.normalised),
        fpwb.Extractor(filters=lambda candidates: candidates.kind == "ending"),
        fpwb.Extractor.paper(),
        fpwb.Extractor(),
    ],
)
def test_quality_is_independent_of_extractor_and_selection(print_, settings):
    smudged = print_.with_image(erase_rows(print_.image, 130, 290, 40))
    expected, extraction = fpwb.assess_quality(smudged), fpwb.extract_minutiae(smudged, settings)
    for quality in fpwb.assess_quality(extraction), fpwb.assess_quality(extraction[:5]):
        assert (quality.score, quality.problems) == (expected.score, ("smudged",))
        assert np.array_equal(quality.map, expected.map)


@pytest.mark.parametrize(
    ("degrade", "problem"),
    [
        (lambda image: image[130:270, 100:240], "too small"),
        (lambda image: 235 + image // 14, "too faint"),
        (lambda image: 15 + image // 14, "smudged"),
        (lambda image: erase_rows(image, 130, 290, 225), "too faint"),
        (lambda image: erase_rows(image, 130, 290, 40), "smudged"),
        (lambda image: cv2.erode(image, np.ones((6, 6))), "smudged"),
        (lambda image: cv2.dilate(image, np.ones((5, 5))), "too faint"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 3.5), "out of focus"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 9), "out of focus"),
    ],
)
def test_advice_names_degradation(print_, degrade, problem):
    quality = fpwb.assess_quality(print_.with_image(degrade(print_.image)))
    assert quality.problems == (problem,) and problem in quality.advice


def test_low_resolution_is_reported(print_):
    image = cv2.resize(print_.image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    assert fpwb.assess_quality(fpwb.Fingerprint(image, 125)).problems == ("too few pixels",)


def test_erased_ridges_lower_score_and_map(print_):
    upscaled = cv2.resize(erase_rows(print_.image, 220, 360, 40), None, fx=2, fy=2)
    quality = fpwb.assess_quality(fpwb.Fingerprint(upscaled, 1000))
    assert quality.score < fpwb.assess_quality(print_).score - 3
    assert quality.map.shape == upscaled.shape
    assert quality.map[200:400, 200:450].mean() > 0.7 > 0.2 > quality.map[500:650, 200:450].mean()


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("fvc2004/DB1_B/101_8.tif", "smudged"),
        ("fvc2002/DB3_B/110_5.tif", "smudged"),
        ("fvc2004/DB1_B/107_2.tif", "too faint"),
        ("minex/a021_04.png", "too faint"),
    ],
)
def test_advice_separates_real_wet_and_dry_prints(name, problem, real_data):
    assert fpwb.assess_quality(fpwb.read_print(real_data(name))).problems == (problem,)


def test_quality_predicts_real_genuine_scores(real_data):
    prints = fpwb.open_dataset(real_data("minex"))
    prints = prints[[finger in sorted(set(prints.fingers))[:40] for finger in prints.fingers]]
    result = verify(prints, matcher=Matcher(patches=False), most_strangers=10)  # Patches raise poor prints.
    qualities = np.array([fpwb.assess_quality(print_).score for print_ in prints])
    assert np.corrcoef(qualities[result.pairs[result.mates]].min(axis=1), result.genuine)[0, 1] > 0.6
