"""A small U-Net that predicts the foreground, ridge orientation and ridge period from local spectra.

A single spectrum cannot separate ridges from text, creases or halftone dots, so the network aggregates
context over cells of 8, 16 and 32 px. `scripts/train_ridge_network.py` rebuilds its weights.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fpwb.common import FpwbError, PathLike
from fpwb.common.networks import Weights, convolve_relu, load_weights
from fpwb.ridges.grids import CELL_CENTERS, STEP, downsample_by_four, upsample_grid
from fpwb.ridges.orientation import find_spectral_peak

WEIGHTS = Path(__file__).with_name("network.npz")

#: Output channels: the logits of foreground and of occlusion by other marks; the doubled-angle vector;
#: log(period / NOMINAL_PERIOD); and the logit of clear ridges.
FOREGROUND, OCCLUSION, COSINE, SINE, LOG_PERIOD, CLARITY = range(6)
POOL_SIZE = 9  # Side of the max-pooling window, in cells of 32 px.


def build_network_inputs(image: np.ndarray, contrast: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Stack each cell's spectral amplitudes, spectral peak and quadrant statistics, at about unit scale."""
    block = np.ones((STEP, STEP), np.uint8)
    minimum = cv2.erode(image, block)[CELL_CENTERS].astype(np.float32)
    maximum = cv2.dilate(image, block)[CELL_CENTERS].astype(np.float32)
    mean = downsample_by_four(image).astype(np.float32)
    planes = [np.log(contrast + 0.1) - 2, np.log(1 + maximum - minimum) - 3, mean / 64 - 2, minimum / 64 - 2]
    quadrants = [plane[row::2, column::2] for plane in planes for row in (0, 1) for column in (0, 1)]
    features = [np.sqrt(64 * spectra), 2 * find_spectral_peak(spectra), cv2.merge(quadrants)]
    return np.concatenate(features, axis=2)


def run_unet(
    cells: Any, apply_layer: Callable[..., Any], pool_max: Callable[..., Any], add_skip: Callable[..., Any]
) -> Any:
    """Apply the layers in order, with PyTorch's operations in training and NumPy's in `predict_cells`."""
    fine = apply_layer("fine", apply_layer("cells", cells))
    middle = apply_layer("middle", apply_layer("to middle", fine, stride=2))
    coarse = apply_layer("coarse", apply_layer("to coarse", middle, stride=2))
    coarse = apply_layer("context", coarse + pool_max(apply_layer("strongest", coarse)))
    middle = apply_layer("back to middle", add_skip(middle, coarse))
    return apply_layer("back to fine", add_skip(fine, middle))


def load_ridge_weights(path: PathLike | None = None) -> Weights:
    """Load the shipped weights, or those at `path`, which must have the same names and shapes."""
    if path is None:
        return load_weights(WEIGHTS)
    weights = load_weights(path)
    for name, array in load_weights(WEIGHTS).items():
        if name not in weights or weights[name].shape != array.shape:
            raise FpwbError(
                f"weights must have an array {name!r} of shape {array.shape}; "
                f"got {weights[name].shape if name in weights else None} in {path}."
            )
    return weights


def predict_cells(cells: np.ndarray, weights: Weights) -> np.ndarray:
    """Return the outputs for the result of `build_network_inputs`, as (rows, columns, channels)."""

    def apply_layer(name: str, maps: np.ndarray, stride: int = 1) -> np.ndarray:
        return convolve_relu(maps, weights[f"{name} kernel"], weights[f"{name} bias"], stride)

    feature_maps = run_unet(cells, apply_layer, _apply_max_pool, _add_skip)
    return feature_maps @ weights["outputs kernel"] + weights["outputs bias"]


def _apply_max_pool(maps: np.ndarray) -> np.ndarray:
    """Max-pool each channel with stride 1."""
    return cv2.dilate(maps, np.ones((POOL_SIZE, POOL_SIZE), np.uint8))


def _add_skip(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Upsample `coarse` and add the skip connection `fine`."""
    return fine + upsample_grid(coarse, 2)[: len(fine), : fine.shape[1]]
