"""Minutia quality: the estimated probability that a candidate is a true minutia.

A perceptron with one hidden layer takes scalar features and an image patch around the candidate. It is
trained on generated prints only, by `scripts/train_minutia_quality.py`. On real prints it errs more often in
weak ridges and at cores, so those two features are added to its logit, with weights that are set by hand.
"""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.special import expit

from fpwb.common.networks import load_weights
from fpwb.core import ENDING
from fpwb.minutiae.detection import Candidates
from fpwb.ridges import RidgeField, sample_grid
from fpwb.ridges.grids import NOMINAL_PERIOD, downsample_by_four, find_cells, pad_zeros, smooth_gaussian

WEIGHTS_PATH = Path(__file__).with_name("quality.npz")
_NEIGHBOR_RADIUS = 32  # px
#: Patch sample offsets, in ridge periods: real along the candidate's direction, and imaginary across it.
_PATCH = (0.39 * np.arange(-4, 5)[:, None] + 0.27j * np.arange(-5, 6)).ravel()
_MAX_REMAP_ROWS = 30_000  # below OpenCV's limit for one call
_MAX_AMPLITUDE, _MIN_AMPLITUDE = 2, 0.05  # relative to the local contrast
_NETWORK_WEIGHT, _SUPPORT_WEIGHT, _CURVATURE_WEIGHT = 0.7, 9, -8
_NOMINAL_SUPPORT = 0.75
# The best candidates, up to this count and fraction, reach this logit, which passes the default filter.
_BEST_COUNT, _BEST_FRACTION, _MIN_BEST_LOGIT = 20, 0.125, -1.09


def _measure_neighbors(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Return the density of opposed neighbors, which noise produces, and the nearest neighbor's distance."""
    points, angles, count = candidates.points, candidates.angles, len(candidates)
    pairs = cKDTree(points).query_pairs(_NEIGHBOR_RADIUS, output_type="ndarray")
    i, j = pairs.T
    distances = np.hypot(*(points[i] - points[j]).T)
    weights = np.exp(-((distances / 16) ** 2)) * (np.cos(angles[i] - angles[j]) < 0)
    return np.bincount(pairs.ravel(), weights.repeat(2), count), _find_min_lengths(pairs, distances, count)


def _find_min_lengths(pairs: np.ndarray, lengths: np.ndarray, count: int) -> np.ndarray:
    """Return, for each of `count` candidates, the minimum length of the pairs that contain it."""
    min_lengths = np.full(count, np.inf, lengths.dtype)
    np.minimum.at(min_lengths, pairs.ravel(), lengths.repeat(2))
    return min_lengths


def _compute_support(normalized: np.ndarray, enhanced: np.ndarray) -> np.ndarray:
    """Return each cell's agreement in sign between the normalized and the enhanced image, up to 1."""
    values = normalized * (2 * (enhanced > 0).view(np.int8) - 1)
    mean, magnitude = (smooth_gaussian(downsample_by_four(image), 1.5) for image in (values, np.abs(values)))
    return mean / (magnitude + _MIN_AMPLITUDE)


def compute_quality_features(
    candidates: Candidates, field: RidgeField, enhanced: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each candidate's features, at about unit scale. Only the sign of `enhanced` is used."""
    points, angles = candidates.points, candidates.angles
    support = _compute_support(field.normalised, enhanced)
    step = NOMINAL_PERIOD * np.column_stack([np.cos(angles), -np.sin(angles)])
    depth = cv2.distanceTransform(pad_zeros(field.mask.view(np.uint8), 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    opposed_density, nearest_distance = _measure_neighbors(candidates)
    cells, ahead, behind = (find_cells(xy, support.shape) for xy in (points, points + step, points - step))
    return {
        "support": support[cells],
        "support ahead": support[ahead],
        "support behind": support[behind],
        "regional support": smooth_gaussian(support, 3.5)[cells],
        "ridge quality": field.quality[cells],
        "coherence": field.coherence[cells],
        "log period": np.log(field.period[cells] / NOMINAL_PERIOD),
        "curvature": 1 - field.straightness[cells],
        "orientation error": np.abs(np.sin(angles - field.orientation[cells])),
        "opposed neighbors": np.minimum(opposed_density, 3),
        "neighbor proximity": np.exp(-nearest_distance / 8),
        "short curve": np.exp(-_find_min_lengths(candidates.links, candidates.lengths, len(candidates)) / 12),
        "border proximity": np.exp(-field.step * depth[cells] / 8),
        "ending": candidates.kinds == ENDING,
    }


def sample_patches(candidates: Candidates, points: np.ndarray, field: RidgeField) -> np.ndarray:
    """Sample a patch at each point, aligned with its direction. A bifurcation's is negated (duality)."""
    axes = np.exp(-1j * candidates.angles) * sample_grid(field.period, points)
    grid = ((points @ (1, 1j))[:, None] + axes[:, None] * _PATCH).astype(np.complex64)[..., None]
    blocks = np.split(grid.view(np.float32), range(_MAX_REMAP_ROWS, len(grid), _MAX_REMAP_ROWS))
    samples = np.vstack([cv2.remap(field.normalised, block, None, cv2.INTER_LINEAR) for block in blocks])  # type: ignore[call-overload]
    signs = np.where(candidates.kinds == ENDING, 1, -1)
    return np.clip(samples, -_MAX_AMPLITUDE, _MAX_AMPLITUDE) * signs[:, None]


def predict_minutia_quality(
    candidates: Candidates, tips: np.ndarray, field: RidgeField, enhanced: np.ndarray
) -> np.ndarray:
    """Return each candidate's quality, from 0 to 1. `tips` is the result of `move_to_valley_tips`."""
    if not len(candidates):
        return np.zeros(0)
    features, weights = compute_quality_features(candidates, field, enhanced), load_weights(WEIGHTS_PATH)
    inputs = np.column_stack([*features.values(), sample_patches(candidates, tips, field)])
    activations = np.maximum(inputs @ weights["hidden kernel"] + weights["hidden bias"], 0)
    logit = _NETWORK_WEIGHT * (activations @ weights["kernel"] + weights["bias"])
    support = (features["support"] + features["regional support"]) / 2 - _NOMINAL_SUPPORT
    logit += _SUPPORT_WEIGHT * support + _CURVATURE_WEIGHT * features["curvature"]
    # In a wet print every logit is low, but the order still separates true minutiae from spurious ones.
    top_logits = np.sort(logit)[::-1][: min(_BEST_COUNT, int(_BEST_FRACTION * len(logit)))]
    return expit(logit + np.max(_MIN_BEST_LOGIT - top_logits, initial=0))
