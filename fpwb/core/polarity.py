"""Polarity detection: whether the ridges are the dark or the light lines of an image.

The ridge detector predicts the polarity from the ridge pattern. The background adds weak evidence: it has
the gray level of the valleys, unless it is a mask, padding or vignetting.
"""

import cv2
import numpy as np

from fpwb.ridges.detector import iterate_tile_logits
from fpwb.ridges.grids import NOMINAL_PERIOD, rescale_image

_TILE_COUNT = 40
_MAX_BACKGROUND_LOGIT = 1.0
_MAX_RIDGE_LOGIT = 2.0  # Tiles above it have equal weights.
_DECISIVE_LOGIT, _MIN_LOGIT = 4.0, 0.5  # No more tiles are read above the first; below the second is a tie.


def detect_polarity(image: np.ndarray, period: float) -> str | None:
    """Return "dark" or "light" for ridges with this `period` in pixels, or None if it is ambiguous."""
    background_logit = _MAX_BACKGROUND_LOGIT * np.clip(_measure_border_excess(image), -1, 1)
    for logits in iterate_tile_logits(rescale_image(image, NOMINAL_PERIOD / period), _TILE_COUNT):
        ridge_logits, dark_logits = logits.T
        weights = np.exp(np.minimum(ridge_logits, _MAX_RIDGE_LOGIT), dtype=float)
        logit = background_logit + np.average(dark_logits, weights=weights)
        if abs(logit) > _DECISIVE_LOGIT and ridge_logits.max() > _MAX_RIDGE_LOGIT:
            break
    if abs(logit) < _MIN_LOGIT or ridge_logits.max() < 0:
        return None
    return "dark" if logit > 0 else "light"


def _measure_border_excess(image: np.ndarray) -> float:
    """Return the border's median minus the image's mean, in standard deviations. The inset avoids a frame."""
    inset, (mean, deviation) = min(image.shape) // 16, np.ravel(cv2.meanStdDev(image))
    inner = image[inset : len(image) - inset, inset : image.shape[1] - inset]
    return float((np.median(np.r_[inner[0], inner[-1], inner[:, 0], inner[:, -1]]) - mean) / (deviation + 1))
