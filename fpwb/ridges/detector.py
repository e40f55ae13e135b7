"""The ridge detector: a small network that classifies image tiles as dark ridges, light ridges or neither.

Fur, wood grain and edges are locally oriented too, so the spectral estimates alone accept many photographs.
Pores, creases and the shapes of ridges reveal the polarity. `scripts/train_ridge_detector.py` rebuilds it.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpwb.common.networks import apply_layers, load_weights
from fpwb.ridges.grids import NOMINAL_PERIOD, downsample_by_two, rescale_image, smooth_weighted, upsample_grid
from fpwb.ridges.waves import BEST_PERIOD, TILE, find_dominant_waves

WEIGHTS = Path(__file__).with_name("detector.npz")
TILE_SIZE = 64  # px.
#: Kernel size, stride and output channels of each convolution.
LAYERS = ((5, 2, 16), (3, 2, 24), (3, 2, 48), (3, 2, 64), (3, 1, 64))
_CONTRAST_FLOOR = 1.0  # Gray levels.
_STRIDE = 22  # Between candidate tiles, in px at BEST_PERIOD: half a tile.
_BATCH_SIZE, _MAX_COUNT, _TOP_COUNT = 8, 16, 3  # Tiles.
_BAND_SIGMAS, _EROSION_SIZE = (0.6, 2.2), 5  # Cells of 4 px.
# Set by hand, between the poorest real prints and scikit-image's photographs.
_SUFFICIENT_LOG_RATIO, _MIN_LOG_RATIO, _MIN_LOGIT = 0.1, -0.1, 5.0


def make_blur_matrix(sigma: float) -> np.ndarray:
    """Return a Gaussian filter of `sigma` samples as a matrix that multiplies a tile."""
    weights = np.exp(-0.5 * (np.subtract(*np.indices((TILE_SIZE,) * 2, np.float32)) / sigma) ** 2)
    weights[weights < 1e-9] = 0  # Subnormal numbers are slow.
    return weights / weights.sum(axis=1, keepdims=True)


BLUR = make_blur_matrix(5)


def find_tile_centers(image: np.ndarray) -> np.ndarray:
    """Return the (x, y) of overlapping tiles that cover an image at 500 dpi, most periodic first."""
    scale = BEST_PERIOD / NOMINAL_PERIOD
    waves = find_dominant_waves(rescale_image(image, scale), _STRIDE)
    periodicity = waves.peak_fraction * waves.select_periodic(0)
    rows, columns = np.unravel_index(np.argsort(-periodicity, axis=None, kind="stable"), periodicity.shape)
    return (np.column_stack([columns, rows]) * _STRIDE + TILE / 2) / scale


def normalize_tiles(tiles: Any, blur: Any = BLUR) -> Any:
    """Remove the local mean and contrast of (tile, row, column) gray levels, in NumPy or PyTorch."""
    detail = tiles - blur @ (tiles @ blur.T)
    return detail / (blur @ (abs(detail) @ blur.T) + _CONTRAST_FLOOR)


def _classify_tiles(image: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return each tile's logits of ridges and of dark polarity. Inversion negates exactly the second."""
    corners = np.clip(centers - TILE_SIZE / 2, 0, np.subtract(image.shape[::-1], TILE_SIZE)).astype(int)
    tiles = normalize_tiles(sliding_window_view(image, (TILE_SIZE,) * 2)[*corners.T[::-1]].astype(np.float32))
    weights = load_weights(WEIGHTS)
    features = apply_layers(np.array([tiles, -tiles])[..., None], weights, LAYERS).mean(axis=(2, 3))
    original, inverted = features @ weights["output kernel"] + weights["output bias"]
    return (original + inverted * (1, -1)) / 2


def iterate_tile_logits(image: np.ndarray, max_count: int) -> Iterator[np.ndarray]:
    """Yield the (tile, 2) logits of ridges and of dark polarity, for a growing set of tiles.

    The first is the central tile, which decides most prints. Up to `max_count` of the most periodic follow.
    """
    image = np.pad(image, [(0, max(TILE_SIZE - side, 0)) for side in image.shape], "symmetric")
    yield _classify_tiles(image, np.array([image.shape[::-1]]) / 2)
    centers, logits = find_tile_centers(image)[:max_count], np.empty((0, 2))
    for start in range(0, len(centers), _BATCH_SIZE):
        yield (logits := np.vstack([logits, _classify_tiles(image, centers[start : start + _BATCH_SIZE])]))


def contains_ridges(image: np.ndarray) -> bool:
    """Return whether the network finds clear ridges, of either polarity, in a uint8 image at 500 dpi."""
    batches = (np.sort(logits[:, 0])[-_TOP_COUNT:] for logits in iterate_tile_logits(image, _MAX_COUNT))
    return any(logits.mean() > _MIN_LOGIT for logits in batches)


def is_fingerprint(image: np.ndarray, mask: np.ndarray) -> bool:
    """Return whether the oriented texture in `mask`, a grid that covers `image`, is a fingerprint.

    A print has more amplitude at the ridge period than at longer ones, and a photograph has less. Where the
    two are about equal, the network decides.
    """
    reduced = cv2.pyrDown(image).astype(np.float32)
    cells = downsample_by_two(reduced)
    interior = cv2.erode(cv2.resize(mask.view(np.uint8), cells.shape[::-1]), np.ones((_EROSION_SIZE,) * 2))
    if not interior.any():
        return bool(mask.any()) and contains_ridges(image)
    weights = interior.astype(np.float32)
    local, regional = (smooth_weighted(cells, weights, sigma, 0) for sigma in _BAND_SIGMAS)
    detail = downsample_by_two(cv2.absdiff(reduced, upsample_grid(local, 2)))
    fine, coarse = (math.log(cv2.mean(band, interior)[0] + 0.1) for band in (detail, abs(local - regional)))
    return fine - coarse > _SUFFICIENT_LOG_RATIO or (
        fine - coarse > _MIN_LOG_RATIO and contains_ridges(image)
    )
