"""Patch descriptors: a network's encoding of the image around each minutia, in the minutia's frame.

A descriptor is a grid of cells. Each is a unit vector times the network's confidence in that cell, so two
patches are compared only where both show ridges. `scripts/train_patch_network.py` rebuilds the weights.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from fpwb.common import kernel
from fpwb.common.networks import apply_layers, load_weights
from fpwb.ridges.detector import TILE_SIZE, make_blur_matrix, normalize_tiles

WEIGHTS = Path(__file__).with_name("patches.npz")
SAMPLE_STEP, SMOOTHING_SIGMA = 2, 0.8  # px: between a patch's samples, and of the anti-aliasing filter
BLUR = make_blur_matrix(2.5)
#: Kernel size, stride and output channels of each convolution.
LAYERS = ((9, 4, 32), (3, 2, 48), (3, 1, 48), (3, 2, 96), (3, 1, 96))
CELL_COUNT, CELL_CHANNELS = 16, 16
_NEUTRAL_COSINE = 0.25  # two cells with a lower cosine count against a match
_OFFSET, _PATCH_WEIGHT, _CYLINDER_WEIGHT = 0.5, 0.25, 0.2  # in the combined similarity
_INT8_SCALE = 127
_MAX_POSE_ERROR = 3.0  # px
NO_DESCRIPTORS = np.empty((0, CELL_COUNT, CELL_CHANNELS), np.int8)

#: Maps rows of x and y at 500 dpi and a clockwise direction in radians (poses) to their descriptors.
type PatchSource = Callable[[np.ndarray], np.ndarray]


def sample_patches(image: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the (pose, row, column) gray levels around each pose."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (5, 5), SMOOTHING_SIGMA)
    patches, center = np.empty((len(poses), TILE_SIZE, TILE_SIZE), np.float32), (TILE_SIZE - 1) / 2
    flags, fill_value = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.mean(image)
    for patch, (x, y, angle) in zip(patches, poses.tolist(), strict=True):
        cos, sin = SAMPLE_STEP * np.cos(angle), SAMPLE_STEP * np.sin(angle)
        matrix = np.array([[cos, -sin, x - center * (cos - sin)], [sin, cos, y - center * (sin + cos)]])
        cv2.warpAffine(smooth, matrix, patch.shape, patch, flags, borderValue=fill_value)
    return patches


def compute_descriptors(image: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the int8 (pose, cell, channel) descriptors of a uint8 image at 500 dpi."""
    weights, patches = load_weights(WEIGHTS), normalize_tiles(sample_patches(image, poses), BLUR)
    features = apply_layers(patches[..., None], weights, LAYERS).reshape(-1, CELL_COUNT, LAYERS[-1][2])
    cells = features @ weights["cells kernel"] + weights["cells bias"]
    vectors, confidence = cells[..., :-1], expit(cells[..., -1:])
    scale = _INT8_SCALE * confidence / (np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-9)
    return np.rint(vectors * scale).astype(np.int8)


def look_up_descriptors(stored_poses: np.ndarray, descriptors: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the stored descriptor at each pose or, where there is none, one with zero confidence."""
    if np.array_equal(poses, stored_poses):
        return descriptors
    distances = cdist(poses[:, :2], stored_poses[:, :2])
    return descriptors[distances.argmin(axis=1)] * (distances.min(axis=1) < _MAX_POSE_ERROR)[:, None, None]


def unpack_descriptors(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 vectors as (minutia, value), and their confidences as (minutia, cell)."""
    cells = descriptors / np.float32(_INT8_SCALE)
    return cells.reshape(len(cells), -1), np.linalg.norm(cells, axis=2)


def compute_patch_similarity(first: tuple[Any, Any], second: tuple[Any, Any]) -> Any:
    """Compare each unpacked descriptor in `first` with each in `second`, in NumPy or PyTorch."""
    overlap = first[1] @ second[1].T
    return (first[0] @ second[0].T - _NEUTRAL_COSINE * overlap) / (overlap + 1) ** 0.5


@kernel
def combine_similarities(patches: np.ndarray, cylinders: np.ndarray) -> None:
    """Replace the similarities `patches` with a weighted sum of them and `cylinders`.

    Each patch's mean similarity is subtracted, since a common orientation field raises all of them.
    """
    height, width = patches.shape
    row_means, column_means = np.zeros(height, np.float32), np.zeros(width, np.float32)
    for i in range(height):
        for j in range(width):
            row_means[i] += patches[i, j] / width
            column_means[j] += patches[i, j] / height
    for i in range(height):
        for j in range(width):
            excess = patches[i, j] - (row_means[i] + column_means[j]) / 2 - _OFFSET
            patches[i, j] = _PATCH_WEIGHT * excess + _CYLINDER_WEIGHT * cylinders[i, j]
