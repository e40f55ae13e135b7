"""Separate the prints in a large image from their surroundings.

The spectral test detects a faint or smudged print only in fragments. The segmentation network detects more
of it, and rejects text. It is slow on a whole page, so it runs only in a window around each such fragment.
"""

import cv2
import numpy as np

from fpwb.core.regions import (
    TILE_STEP,
    Tiles,
    check_one_finger,
    count_fingers,
    find_ridge_tiles,
    group_fingertips,
)
from fpwb.ridges.grids import NOMINAL_PERIOD, rescale_image, smooth_gaussian

MAX_PRINT_SIDE = 115  # In ridge periods: the box of a rolled print on a tenprint card.
BACKGROUND_QUANTILE = 0.9  # Quantile of the intensities around a print that estimates the paper's intensity.
MIN_MULTIPLE_SIDE = 650  # Minimum length of an image of two fingers, in px at 500 dpi.
_MARGIN = 8  # In ridge periods. It includes ridges too faint to be detected.
_CLEAR_POWER_FRACTION = 0.38  # Of a tile's power in its dominant wave. A fragment's median is lower.
_MIN_TILE_COUNT, _MAX_TILE_COUNT = 25, 600  # In a fragment.
_MAX_COHERENCE = 0.75  # Of a fingertip's orientation field. The ridges of a lower phalanx are more parallel.
_WINDOW_RADIUS = 22  # In tiles, around a fragment's centroid.


def isolate_finger(image: np.ndarray, name: str) -> np.ndarray:
    """Blank the surroundings of the only print in a large image at 500 dpi. Coordinates are preserved.

    Text, shadows and a page's edges would otherwise add minutiae and bias the contrast and period estimates.
    Raise FpwbError if the image `name` shows several fingers.
    """
    if max(image.shape) < MIN_MULTIPLE_SIDE:
        return image
    tiles = find_ridge_tiles(image, NOMINAL_PERIOD)
    check_one_finger(count_fingers(group_fingertips(tiles, NOMINAL_PERIOD)), name)
    if max(image.shape) < MAX_PRINT_SIDE * NOMINAL_PERIOD:
        return image
    complete_faint_prints(tiles, image, NOMINAL_PERIOD)
    if len(regions := group_fingertips(tiles, NOMINAL_PERIOD)) != 1:
        return image
    hull, margin = cv2.convexHull(regions[0].points.astype(np.int32)), round(_MARGIN * NOMINAL_PERIOD)
    left, top = (hull.min(axis=(0, 1)) - 2 * margin).clip(0)
    right, bottom = hull.max(axis=(0, 1)) + 2 * margin
    window, hull = image[top:bottom, left:right], hull - (left, top)
    mask = cv2.fillConvexPoly(np.zeros(window.shape, np.float32), hull, 1)
    alpha = smooth_gaussian(cv2.polylines(mask, [hull], True, 1, 2 * margin), NOMINAL_PERIOD)
    background = round(np.quantile(window[alpha > 0.5], BACKGROUND_QUANTILE))
    isolated = np.full_like(image, background)
    isolated[top:bottom, left:right] = np.rint(window * alpha + background * (1 - alpha))
    return isolated


def complete_faint_prints(tiles: Tiles, image: np.ndarray, period: float) -> None:
    """Extend each fragment in `tiles` to its whole print, in place."""
    foreground, field, power_fraction = tiles
    opened = cv2.morphologyEx(foreground.view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
    fragment_labels = np.asarray(cv2.connectedComponents(opened)[1], int)  # The opening removes ruled lines.
    for label, tile_count in enumerate(np.bincount(fragment_labels.ravel())[1:], 1):
        if not _MIN_TILE_COUNT <= tile_count < _MAX_TILE_COUNT:
            continue
        fragment = np.nonzero(fragment_labels == label)
        if np.median(power_fraction[fragment]) < _CLEAR_POWER_FRACTION:  # False once its print is completed.
            center = (round(indices.mean()) for indices in fragment)
            window = tuple(slice(max(i - _WINDOW_RADIUS, 0), i + _WINDOW_RADIUS) for i in center)
            labels, vectors = np.zeros(foreground.shape, np.int32), np.zeros_like(field)
            labels[window], vectors[window] = _segment_window(image, period, window, labels[window].shape)
            component = np.bincount(labels[fragment]).argmax()
            if component and abs(vectors[mask := labels == component].mean()) < _MAX_COHERENCE:
                foreground[mask], field[mask] = True, vectors[mask]
                power_fraction[mask] = _CLEAR_POWER_FRACTION


def _segment_window(
    image: np.ndarray, period: float, window: tuple[slice, ...], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each tile's foreground component label (0 for background) and doubled-angle ridge normal."""
    from fpwb.ridges import ridge_field

    step = TILE_STEP * period
    crop = tuple(slice(max(round((s.start - 0.5) * step), 0), round((s.stop - 0.5) * step)) for s in window)
    field = ridge_field(rescale_image(image[crop], NOMINAL_PERIOD / period))
    grids = field.mask.astype(np.float32), np.cos(2 * field.orientation), np.sin(2 * field.orientation)
    mask, cosine, sine = (cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_AREA) for grid in grids)
    return cv2.connectedComponents((mask > 0.5).view(np.uint8))[1], -(cosine + 1j * sine)
