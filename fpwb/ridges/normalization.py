"""Local contrast normalization, which removes variation in illumination and ink density."""

import cv2
import numpy as np

from fpwb.ridges.grids import STEP, downsample_by_four, downsample_by_two, smooth_gaussian, upsample_grid

CONTRAST_FLOOR_FRACTION = 0.08
CONTRAST_RADIUS = 5.0  # Sigma of the local mean and contrast for the reference point and descriptor, in px.
_DENOISING_SIGMA = 0.8  # px; removes pores and sensor noise.
_MIN_FLOOR = 0.2  # Gray levels; about the contrast of quantization noise.


def normalize_contrast(
    image: np.ndarray, radius: float, floor_fraction: float = CONTRAST_FLOOR_FRACTION
) -> tuple[np.ndarray, np.ndarray]:
    """Return the image with positive ridges and unit local contrast, and the contrast in gray levels.

    The sides of `image` must be multiples of STEP; the contrast is a grid with that step. `radius` is the
    Gaussian sigma of the local mean and contrast, in px. `floor_fraction` of the maximum contrast is added
    to the divisor, so that background noise is not amplified.
    """
    detail = smooth_gaussian(image.astype(np.float32), _DENOISING_SIGMA)
    detail = upsample_grid(smooth_gaussian(downsample_by_two(detail), radius / 2), 2) - detail
    contrast = smooth_gaussian(downsample_by_four(np.abs(detail)), radius / STEP)
    floor = floor_fraction * contrast.max() + (0.01 if floor_fraction else _MIN_FLOOR)
    detail *= upsample_grid(1 / (contrast + floor), STEP)
    return detail, contrast


def normalize_half_resolution(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Approximate `normalize_contrast(image, CONTRAST_RADIUS)` at 250 dpi, which still resolves ridges."""
    pixels = cv2.pyrDown(image).astype(np.float32)
    detail = upsample_grid(smooth_gaussian(downsample_by_two(pixels), CONTRAST_RADIUS / STEP), 2) - pixels
    contrast = smooth_gaussian(downsample_by_two(np.abs(detail)), CONTRAST_RADIUS / STEP)
    detail *= upsample_grid(1 / (contrast + CONTRAST_FLOOR_FRACTION * contrast.max() + 0.01), 2)
    return detail, contrast
