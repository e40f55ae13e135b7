"""Rebuild the matcher's weights, from generated prints and NIST-4's fingers 601 to 800.

    python scripts/train_matcher.py OUTPUT.json --nist DIRECTORY

The shipped file is fpwb/minutiae/matching/weights.json. Each impression is used in several variants, so that
the calibration holds for rolled, plain, poor and small prints alike.
"""

import argparse
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from training_hard_prints import render_latent
from training_nist import FIRST_MATCHER_FINGER, LAST_FINGER, find_nist_pairs, read_image
from training_prints import SIDE, simulate_scanner
from training_scenes import draw_scene

import fpwb
from fpwb.experiments.matcher_fitting import fit_to_pairs
from fpwb.minutiae.matching import Matcher, ScoreModel, Weights
from fpwb.minutiae.matching.enrollment import restore_matchable_minutiae, serialize_minutiae
from fpwb.prints.ink import Ink, make_smooth_noise
from fpwb.prints.synthesis import FingerSettings, ImpressionSettings, grow_finger, press

GENERATED_COUNT, FIRST_FINGER_SEED = 100, 400_000  # disjoint from the seeds of the sample and the networks
PLAIN_SHAPE = (384, 320)
#: The variants of the probe and of the reference in each trial.
NIST_TRIALS = [
    ("whole", "whole"),
    ("plain", "plain"),
    ("poor", "poor"),
    ("poor plain", "plain"),
    ("poor plain", "poor plain"),
    ("latent", "plain"),
    ("small", "small"),
    ("128 px", "plain"),
    ("80 px", "plain"),
    ("low resolution", "low resolution"),
]
GENERATED_TRIALS = [("whole", "whole"), ("poor", "whole"), ("small", "small"), ("128 px", "whole")]
NIST_PAIR_COUNT, GENERATED_PAIR_COUNT = 6000, 12_000  # non-mated pairs per trial
#: The initial weights: round values of the expected sign. A term that has none stays unused.
COMMON_WEIGHTS = {"same_kind": 10, "unpaired": -16, "rotation": -14, "size": -6, "support": 8}
MINUTIAE_WEIGHTS = Weights(18, closeness=15, precision=25, possible_pairs=-18, **COMMON_WEIGHTS)
RIGID_WEIGHTS = MINUTIAE_WEIGHTS.replace(
    precision=15,
    orientation_error=-20,
    period_error=-20,
    possible_pairs=-6,
    quality=-30,
    atypical_quality=-2,
    max_quality=1,
)
ELASTIC_WEIGHTS = RIGID_WEIGHTS.replace(
    closeness=4, precision=8, orientation_error=-5, overlap=-14, shared_detail=20, phase_agreement=20
)
PATCH_WEIGHTS = {"similarity": 50, "peak_similarity": 50}
INITIAL_MATCHER = Matcher(
    ridge_model=ScoreModel(RIGID_WEIGHTS, ELASTIC_WEIGHTS),
    patch_model=ScoreModel(RIGID_WEIGHTS.replace(**PATCH_WEIGHTS), ELASTIC_WEIGHTS.replace(**PATCH_WEIGHTS)),
    minutiae_model=ScoreModel(MINUTIAE_WEIGHTS, MINUTIAE_WEIGHTS),
)


def simulate_plain(image, rng):
    """Cut an elliptical contact area from a rolled print, with a random pose and elastic distortion."""
    y, x = np.indices(PLAIN_SHAPE) - np.reshape(PLAIN_SHAPE, (2, 1, 1)) / 2
    points = (x + 1j * y) * np.exp(rng.normal(0, 0.02) + 1j * rng.normal(0, 0.2))
    center, amplitude = rng.normal((256, 240), 22), rng.uniform(1, 7)
    maps = [
        (values + offset + amplitude * make_smooth_noise(rng, PLAIN_SHAPE, 150)).astype(np.float32)
        for values, offset in zip((points.real, points.imag), center, strict=True)
    ]
    depth = rng.uniform(105, 160) - np.hypot(1.12 * x, 0.88 * y)
    darkness = 255.0 - cv2.remap(image, *maps, cv2.INTER_CUBIC, borderValue=255)
    return (255 - darkness * np.clip(depth / 8, 0, 1)).astype(np.uint8)


def degrade_image(image, rng):
    """Fade the ridges in patches, and add white and correlated noise to the foreground."""
    ridges = image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 5)
    fading = np.clip(rng.uniform(0.2, 0.6) + 0.35 * make_smooth_noise(rng, image.shape, 50), 0, 0.95)
    noise = rng.standard_normal(image.shape, np.float32) + make_smooth_noise(rng, image.shape, 3)
    foreground = cv2.GaussianBlur(abs(ridges), (0, 0), 6) > 0.15 * ridges.std()
    noise *= rng.uniform(0.3, 0.9) * ridges.std() * foreground
    return np.clip(image - fading * ridges + noise, 0, 255).astype(np.uint8)


def simulate_latent(image, rng):
    """Smudge a plain print, and superimpose it on a textured surface."""
    absorbance = 1 - crop_square(simulate_plain(image, rng), SIDE, rng) / np.float32(255)
    absorbance = render_latent(absorbance, np.where(absorbance > 0, 10, -10), rng) * rng.uniform(0.4, 1)
    return simulate_scanner(((1 - absorbance) * (0.7 + 0.3 * draw_scene(rng))).astype(np.float32), rng)


def crop_square(image, side, rng):
    """Crop a square of `side` pixels near the center."""
    corner = rng.normal(np.subtract(image.shape, side) / 2, 20)
    top, left = np.clip(corner, 0, np.subtract(image.shape, side)).astype(int)
    return image[top : top + side, left : left + side]


def reduce_resolution(image):
    """Resample through 180 dpi."""
    small = cv2.resize(image, None, fx=0.36, fy=0.36, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[::-1], interpolation=cv2.INTER_CUBIC)


VARIANTS = {
    "whole": lambda image, rng: image,
    "plain": simulate_plain,
    "poor": degrade_image,
    "poor plain": lambda image, rng: degrade_image(simulate_plain(image, rng), rng),
    "small": lambda image, rng: crop_square(image, 180, rng),
    "128 px": lambda image, rng: crop_square(image, 128, rng),
    "80 px": lambda image, rng: crop_square(image, 80, rng),
    "low resolution": lambda image, rng: reduce_resolution(crop_square(image, 260, rng)),
    "latent": simulate_latent,
}


def read_nist_images(directory):
    """Return both impressions of each finger from 601 to 800, in finger order."""
    pairs = find_nist_pairs(directory, FIRST_MATCHER_FINGER, LAST_FINGER)
    return [read_image(path) for pair in pairs for path in pair]


def generate_images(seed):
    """Return two impressions of each generated finger, in finger order."""
    rng, images = np.random.default_rng(seed), []
    for index in range(GENERATED_COUNT):
        period, spot_count = rng.uniform(8.6, 10.4), int(rng.choice([200, 300, 300, 600]))
        finger = grow_finger(
            FingerSettings("LWRAT"[index % 5], FIRST_FINGER_SEED + index, period, spot_count)
        )
        for impression in (1, 2):
            ink, contact = Ink.level(rng.uniform(0.2, 0.8)), rng.uniform(0.7, 1)
            stretch = max(rng.uniform(-30, 30), 0)
            settings = ImpressionSettings(warp=rng.uniform(2, 4), stretch=stretch, contact=contact, ink=ink)
            images.append(press(finger, settings, impression, with_truth=False).image)
    return images


def enroll_variant(images, variant, seed):
    """Return the minutiae of one variant of each image, with None where there are too few."""
    rng = np.random.default_rng([seed, list(VARIANTS).index(variant)])
    prints = (fpwb.Fingerprint(VARIANTS[variant](image, rng), 500) for image in images)
    return [
        restore_matchable_minutiae(serialize_minutiae(fpwb.extract_minutiae(print_))) for print_ in prints
    ]


def build_trials(images, trials, pair_count, seed):
    """Yield each trial's pairs of minutiae and their mated flags. Images 2 k and 2 k + 1 are mates."""
    templates = {variant: enroll_variant(images, variant, seed) for variant in set(chain(*trials))}
    for first, second in trials:
        i, j = np.indices((len(images),) * 2).reshape(2, -1)
        pairs = np.column_stack([i, j])[i < j if first == second else i != j]
        mated = np.equal(*pairs.T // 2)
        non_mated = np.random.default_rng(seed).permutation(pairs[~mated])[:pair_count]
        pairs = np.vstack([pairs[mated], non_mated])
        yield [(templates[first][i], templates[second][j]) for i, j in pairs], np.equal(*pairs.T // 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_path", type=Path, help="the settings file to write")
    parser.add_argument("--nist", type=Path, required=True, help="a directory with NIST-4's images")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    trials = [
        *build_trials(read_nist_images(arguments.nist), NIST_TRIALS, NIST_PAIR_COUNT, arguments.seed),
        *build_trials(
            generate_images(arguments.seed), GENERATED_TRIALS, GENERATED_PAIR_COUNT, arguments.seed
        ),
    ]
    pairs, mated = (list(chain(*columns)) for columns in zip(*trials, strict=True))
    matcher = fit_to_pairs(pairs, np.array(mated), INITIAL_MATCHER)
    matcher = fit_to_pairs(pairs, np.array(mated), matcher.replace(minutiae_only=True))
    matcher.replace(minutiae_only=False).save(arguments.output_path)


if __name__ == "__main__":
    main()
