"""Two impressions of a finger, real or generated, and the poses that correspond between them.

A pose is x, y and a direction in radians, clockwise on screen. The installed matcher labels the pairs.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from training_nist import IMAGE_SIZE, read_image

import fpwb
from fpwb.minutiae.matching import Matcher, pair_minutiae
from fpwb.minutiae.matching.patches import SMOOTHING_SIGMA
from fpwb.prints.ink import Ink
from fpwb.prints.synthesis import FingerSettings, ImpressionSettings, grow_finger, press

FIRST_FINGER_SEED = 500_000  # disjoint from the seeds of the sample, the tests and the other models
MATCHER = Matcher()
MIN_SCORE, MIN_PAIR_COUNT = 50, 10
MAX_RESIDUAL = 7  # px from a smooth warp; a pair with a larger residual is an outlier
MAX_EXTRAPOLATION = 30  # px from the nearest pair, for an unpaired minutia to be mapped by the warp


class ImpressionPair(NamedTuple):
    """Two smoothed images, the poses of each one's minutiae, and (correspondence, impression, pose)."""

    images: np.ndarray
    poses: list[np.ndarray]
    correspondences: np.ndarray


def map_unpaired_poses(poses: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return correspondences for the `poses` near the paired `source` poses, by a thin-plate spline."""
    distances = cdist(poses[:, :2], source[:, :2]).min(axis=1)
    poses = poses[(distances > 0) & (distances < MAX_EXTRAPOLATION)]
    warp = RBFInterpolator(source[:, :2], target[:, :2], smoothing=1000)
    points = warp(poses[:, :2])
    dx, dy = (warp(poses[:, :2] + np.column_stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])])) - points).T
    return np.stack([poses, np.column_stack([points, np.arctan2(dy, dx)])], axis=1)


def find_correspondences(images: list[np.ndarray]) -> ImpressionPair:
    """Extract and pair the minutiae of two images. There are no correspondences if they match poorly."""
    extractions = [fpwb.extract_minutiae(fpwb.Fingerprint(image, 500)) for image in images]
    poses = [np.column_stack([minutiae.points, -np.radians(minutiae.angle_deg)]) for minutiae in extractions]
    smoothed = np.array([cv2.GaussianBlur(image, (5, 5), SMOOTHING_SIGMA) for image in images])
    pairing = pair_minutiae(*extractions, MATCHER) if min(map(len, poses)) >= MIN_PAIR_COUNT else None
    if pairing is None or pairing.score < MIN_SCORE or len(pairing.pairs) < MIN_PAIR_COUNT:
        return ImpressionPair(smoothed, poses, np.empty((0, 2, 3)))
    first, second = poses[0][pairing.pairs[:, 0]], poses[1][pairing.pairs[:, 1]]
    predicted = RBFInterpolator(first[:, :2], second[:, :2], smoothing=20_000)(first[:, :2])
    is_inlier = np.linalg.norm(predicted - second[:, :2], axis=1) < MAX_RESIDUAL
    first, second = first[is_inlier], second[is_inlier]
    parts = [np.stack([first, second], axis=1)]
    if len(first) >= MIN_PAIR_COUNT:
        parts.append(map_unpaired_poses(poses[0], first, second))
        parts.append(map_unpaired_poses(poses[1], second, first)[:, ::-1])
    return ImpressionPair(smoothed, poses, np.concatenate(parts))


def read_nist_pair(paths: tuple[Path, Path]) -> ImpressionPair:
    """Return the pair of NIST-4 impressions at `paths`."""
    return find_correspondences([read_image(path) for path in paths])


def generate_pair(index: int) -> ImpressionPair:
    """Return two impressions of generated finger `index`, padded to the size of NIST-4's images."""
    rng, images = np.random.default_rng(index), []
    pattern, spot_count = "LWRWLRTA"[index % 8], int(rng.choice([100, 300, 900, 2000]))
    finger = grow_finger(FingerSettings(pattern, FIRST_FINGER_SEED + index, spots=spot_count))
    for impression in (1, 2):
        ink = Ink.level(rng.uniform(0.1, 0.9))
        settings = ImpressionSettings(ink=ink, stretch=rng.uniform(0, 25), contact=rng.uniform(0.7, 1))
        image = press(finger, settings, impression, with_truth=False).image[:IMAGE_SIZE, :IMAGE_SIZE]
        images.append(np.pad(image, [(0, IMAGE_SIZE - side) for side in image.shape], mode="edge"))
    return find_correspondences(images)
