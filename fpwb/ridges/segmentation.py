"""Foreground segmentation. Unless stated otherwise, arrays are grids of 4 px cells."""

from functools import partial

import cv2
import numpy as np

from fpwb.ridges.grids import CELL_CENTERS, STEP, downsample_by_four, smooth_gaussian

# Quantized smooth shading and the image border both produce faint stripes, which these two exclude.
_MIN_CONTRAST = 0.5  # Gray levels.
INTERIOR = np.s_[4:-4, 4:-4]
_MIN_COHERENCE = 0.4  # Above the coherence of noise.
_FULL_COHERENCE = 0.3  # Below it, a cell's contrast is attenuated.
_MIN_CELL_COUNT = 60  # Coherent cells in a component: about three ridge periods squared.
_MIN_CELL_FRACTION = 0.2  # Of the largest component's coherent cells.
_CLOSING_RADIUS, _OPENING_RADIUS, _MARGIN = 2, 3, 2  # Cells.
_HIGH_PROBABILITY, _MIN_FAINT_PROBABILITY = 0.9, 0.995
_FAINT_FRACTION = 0.6  # Of the foreground's mean contrast and ink density.
_INK_SIGMA = 2.0  # Cells; about one ridge period.
_BACKGROUND_QUANTILE = 0.95
_MARK_GAP, _RIDGE_WINDOW = 4, 11  # Cells that join letters into a group; px that contain part of a ridge.
_MAX_INK_RATIO, _MIN_MARK_PROBABILITY, _MIN_OUTSIDE_FRACTION = 0.88, 0.72, 0.1
_BLANK_SIZE = 13  # px; a constant square of this size contains no ridge.


def _apply_morphology(mask: np.ndarray, operation: int, radius: int) -> np.ndarray:
    """Apply an OpenCV morphological operation with a disk of `radius` cells."""
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return cv2.morphologyEx(mask.view(np.uint8), operation, disk) > 0


def _fill_holes(mask: np.ndarray) -> np.ndarray:
    """Fill the interior of each external contour."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, 1, cv2.FILLED) > 0


def _clean_mask(mask: np.ndarray) -> np.ndarray:
    """Close gaps, fill holes and remove thin parts."""
    closed_mask = _apply_morphology(mask, cv2.MORPH_CLOSE, _CLOSING_RADIUS)
    return _apply_morphology(_fill_holes(closed_mask), cv2.MORPH_OPEN, _OPENING_RADIUS)


def _count_seeds(mask: np.ndarray, seeds: np.ndarray, connectivity: int) -> np.ndarray:
    """Return, for each cell, the number of `seeds` in its connected component; 0 outside `mask`."""
    label_count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    return np.bincount(labels[seeds & mask], minlength=label_count).take(np.asarray(labels, int))


def find_coherent_cells(contrast: np.ndarray, coherence: np.ndarray) -> np.ndarray:
    """Return the interior cells whose contrast and coherence indicate parallel lines."""
    seeds = np.zeros(contrast.shape, bool)
    seeds[INTERIOR] = ((coherence > _MIN_COHERENCE) & (contrast > _MIN_CONTRAST))[INTERIOR]
    return seeds


def select_main_components(mask: np.ndarray, coherent: np.ndarray) -> np.ndarray:
    """Keep the connected components with enough `coherent` cells, which noise and stray marks lack."""
    counts = _count_seeds(mask, coherent, connectivity=4)
    return counts >= max(_MIN_CELL_COUNT, _MIN_CELL_FRACTION * counts.max())


def segment_by_contrast(contrast: np.ndarray, coherence: np.ndarray, threshold: float) -> np.ndarray:
    """Segment the cells whose contrast exceeds `threshold` times that of the coherent cells."""
    seeds = find_coherent_cells(contrast, coherence)
    if not seeds.any():
        return seeds
    strength = contrast * np.minimum(coherence / _FULL_COHERENCE, 1)
    mean_contrast = np.square(contrast[seeds]).sum() / contrast[seeds].sum()
    return select_main_components(_clean_mask(strength > threshold * mean_contrast), seeds)


def _estimate_background(gray: np.ndarray) -> np.float32:
    """Return the gray level of the paper or platen. Sorting is several times faster than `np.quantile`."""
    return np.float32(np.sort(gray, axis=None)[int(_BACKGROUND_QUANTILE * gray.size)])


def find_faint_cells(gray: np.ndarray, contrast: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """Return the cells with both low contrast and low ink density. Smudged ink is therefore not faint."""
    gray = smooth_gaussian(gray.astype(np.float32), _INK_SIGMA)
    contrast = smooth_gaussian(contrast, _INK_SIGMA)
    ink = _estimate_background(gray[::3, ::3]) - gray
    weights = np.square(contrast) * foreground
    weights /= weights.sum() + 1e-9
    has_low_contrast = contrast < _FAINT_FRACTION * np.vdot(contrast, weights)
    return has_low_contrast & (ink < _FAINT_FRACTION * np.vdot(ink, weights))


def find_marks(image: np.ndarray, foreground: np.ndarray, occlusion: np.ndarray) -> np.ndarray:
    """Return the cells under text, lines and other marks, by hysteresis thresholding of `occlusion`.

    Wet ridges merge into blots that resemble handwriting. Unlike those, a group of marks extends beyond
    the `foreground` mask, or is darker than the ridges around it and has a high probability.
    """
    is_occluded = _count_seeds(occlusion > 0.5, occlusion > _HIGH_PROBABILITY, connectivity=8) > 0
    if not (is_occluded & foreground).any():
        return is_occluded
    group_mask = _apply_morphology(is_occluded, cv2.MORPH_DILATE, _MARK_GAP)
    _, groups = cv2.connectedComponents(group_mask.view(np.uint8))
    minima = cv2.erode(image, np.ones((_RIDGE_WINDOW, _RIDGE_WINDOW), np.uint8))[CELL_CENTERS]
    ink = _estimate_background(image[CELL_CENTERS]) - minima

    def average_groups(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        count_cells = partial(np.bincount, groups[cells], minlength=groups.max() + 1)
        return count_cells(values[cells]) / np.maximum(count_cells(), 1)

    ridge_ink = average_groups(ink, foreground & (occlusion < 0.5))
    is_darker = ridge_ink < _MAX_INK_RATIO * average_groups(ink, is_occluded)
    is_mark = is_darker & (average_groups(occlusion, is_occluded) > _MIN_MARK_PROBABILITY)
    is_mark |= average_groups(~_fill_holes(foreground), is_occluded) > _MIN_OUTSIDE_FRACTION
    return is_occluded & is_mark[groups]


def segment_by_probability(
    image: np.ndarray, contrast: np.ndarray, probabilities: list[np.ndarray], threshold: float
) -> np.ndarray:
    """Segment from the network's `probabilities` of foreground, occlusion and clear ridges.

    Faint ridges may be a previous finger's residue, so beyond a narrow margin they need a higher probability.
    """
    foreground, occlusion, clarity = probabilities
    candidates, seeds = foreground > threshold, (foreground > _HIGH_PROBABILITY) & (occlusion < 0.5)
    is_faint = find_faint_cells(downsample_by_four(image), contrast, seeds)
    mask = _clean_mask(candidates & (~is_faint | (foreground > _MIN_FAINT_PROBABILITY)))
    mask = select_main_components(mask, seeds & ~is_faint & (clarity > 0.5))
    mask |= candidates & _apply_morphology(mask, cv2.MORPH_DILATE, _MARGIN)
    return _apply_morphology(mask, cv2.MORPH_DILATE, 1) & ~find_marks(image, candidates, occlusion)


def find_padding(image: np.ndarray, margin: int) -> np.ndarray:
    """Return the cells within `margin` cells of a constant area that touches the border of `image`.

    The edge of such an area has ridge-like contrast and truncates ridges, which causes spurious minutiae.
    """
    square = np.ones((_BLANK_SIZE, _BLANK_SIZE), np.uint8)
    is_textured = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square)[CELL_CENTERS] != 0
    return _apply_morphology(~_fill_holes(is_textured), cv2.MORPH_DILATE, _BLANK_SIZE // 2 // STEP + margin)
