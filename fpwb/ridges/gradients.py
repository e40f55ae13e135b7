"""Hong, Wan and Jain's segmentation, orientation and period, from variance, gradients and x-signatures."""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from fpwb.common import check_array, check_minimum
from fpwb.ridges.grids import NOMINAL_PERIOD, smooth_gaussian, smooth_weighted, upsample_grid
from fpwb.ridges.orientation import compute_orientation

BLOCK_SIZE = 16  # px.
SIGNATURE_LENGTH = 32  # px, across the ridges.
MIN_PERIOD, MAX_PERIOD = 3, 25  # px; an estimate outside this range is invalid.
_DENOISING_SIGMA = 1.2  # px; suppresses the peaks of pores and noise.


def _convert_to_float(image: np.ndarray) -> np.ndarray:
    """Validate `image` and return it as float32. These estimates are invariant to the gray scale."""
    array = check_array(image, "image", ("height", "width"))
    check_minimum(1, image_size=array.size)
    return array.astype(np.float32)


def _average_blocks(values: np.ndarray) -> np.ndarray:
    """Return the mean over the block centered on each pixel."""
    return cv2.blur(values, (BLOCK_SIZE + 1, BLOCK_SIZE + 1), borderType=cv2.BORDER_REFLECT)


def variance_mask(image: np.ndarray, threshold: float = 0.1) -> np.ndarray:
    """Segment the foreground by block variance.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi, on any gray scale.
    threshold : float
        Minimum variance of a block, as a fraction of the image's variance.

    Returns
    -------
    (height, width) bool array
        Foreground mask, after a majority filter that removes specks and pinholes.
    """
    check_minimum(0.0, threshold=threshold)
    gray = _convert_to_float(image) - np.float32(np.mean(image))
    variance = _average_blocks(gray**2) - _average_blocks(gray) ** 2
    return _average_blocks((variance > threshold * gray.var()).astype(np.float32)) > 0.5


def gradient_orientation(image: np.ndarray, smoothing: float = 6.0) -> np.ndarray:
    """Estimate the ridge orientation as the least-squares normal to each block's gradients.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi, on any gray scale.
    smoothing : float
        Sigma of the low-pass filter on the doubled-angle vectors, in pixels.

    Returns
    -------
    (height, width) float32 array
        Orientation in radians from 0 to pi, counter-clockwise from the x-axis.

    References
    ----------
    L. Hong, Y. Wan and A. Jain, "Fingerprint image enhancement: algorithm and performance evaluation",
    IEEE TPAMI 20(8), 1998.
    """
    check_minimum(0.0, smoothing=smoothing)
    gray = _convert_to_float(image)
    dx, dy = cv2.Sobel(gray, cv2.CV_32F, 1, 0), cv2.Sobel(gray, cv2.CV_32F, 0, 1)
    angles = np.arctan2(_average_blocks(2 * dx * dy), _average_blocks(dy**2 - dx**2))
    return compute_orientation(smooth_gaussian(np.dstack([np.cos(angles), np.sin(angles)]), smoothing))


def _compute_x_signatures(gray: np.ndarray, theta: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Sample gray levels across the ridges of the blocks at (x, y), averaged along the ridges."""
    across = np.arange(SIGNATURE_LENGTH)[:, None] - (SIGNATURE_LENGTH - 1) / 2
    along = np.arange(BLOCK_SIZE) - (BLOCK_SIZE - 1) / 2
    columns = x[..., None, None] + along * np.cos(theta) + across * np.sin(theta)
    rows = y[..., None, None] - along * np.sin(theta) + across * np.cos(theta)
    smooth_image = smooth_gaussian(gray, _DENOISING_SIGMA)
    return map_coordinates(smooth_image, [rows, columns], order=1, mode="nearest").mean(axis=-1)


def signature_period(image: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """Estimate the ridge period as the mean distance between the peaks of each block's x-signature.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi, on any gray scale.
    orientation : (height, width) array
        Ridge orientation in radians, as from `gradient_orientation`.

    Returns
    -------
    (height, width) float32 array
        Period in pixels. A block without a valid estimate is interpolated from its neighbors.

    References
    ----------
    L. Hong, Y. Wan and A. Jain, "Fingerprint image enhancement: algorithm and performance evaluation",
    IEEE TPAMI 20(8), 1998.
    """
    gray = _convert_to_float(image)
    height, width = gray.shape
    y, x = np.mgrid[:height:BLOCK_SIZE, :width:BLOCK_SIZE] + BLOCK_SIZE // 2
    y, x = y.clip(max=height - 1), x.clip(max=width - 1)
    theta = check_array(orientation, "orientation", gray.shape)[y, x, None, None]
    signatures = _compute_x_signatures(gray, theta, y, x)
    left, center, right = signatures[..., :-2], signatures[..., 1:-1], signatures[..., 2:]
    peaks = (center > left) & (center >= right) & (center > signatures.mean(axis=-1, keepdims=True))
    first, last = peaks.argmax(axis=-1), peaks.shape[-1] - 1 - peaks[..., ::-1].argmax(axis=-1)
    frequency = (peaks.sum(axis=-1) - 1) / np.maximum(last - first, 1)
    is_valid = (frequency >= 1 / MAX_PERIOD) & (frequency <= 1 / MIN_PERIOD) & variance_mask(image)[y, x]
    frequency = smooth_weighted(frequency, is_valid.astype(float), sigma=1.5, fallback=1 / NOMINAL_PERIOD)
    return 1 / upsample_grid(frequency.astype(np.float32), BLOCK_SIZE)[:height, :width]
