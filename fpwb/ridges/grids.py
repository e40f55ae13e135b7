"""Smoothing, resampling and conversion between images and the cell grids of ridge fields.

Cell (i, j) of a grid with step s covers rows s*i to s*i + s - 1, and columns likewise.
"""

import cv2
import numpy as np

from fpwb.common import FpwbError, check_array

STEP = 4  # Side of a ridge field's cell, in px.
CELL_CENTERS = np.s_[STEP // 2 :: STEP, STEP // 2 :: STEP]
NOMINAL_PERIOD = 9.0  # Mean ridge period at 500 dpi, in px.
MAX_FINGER_PIXELS = 25_000_000  # At 500 dpi. An A4 page with one print on it has 24.2 million.


def check_image(image: np.ndarray) -> np.ndarray:
    """Return a non-empty 2-D array of gray levels as uint8, or raise FpwbError. No range is inferred."""
    array = check_array(image, "image", ("height", "width"))
    if not 0 < array.size <= MAX_FINGER_PIXELS:
        raise FpwbError(f"image must have 1 to {MAX_FINGER_PIXELS:,} pixels; got shape {array.shape}.")
    if array.dtype == np.uint8 and array.max() != 1:
        return array
    minimum, maximum = float(array.min()), float(array.max())
    if minimum < 0 or maximum > 255 or (maximum <= 1 and minimum < maximum):
        raise FpwbError(
            f"image must have gray levels on the scale 0 to 255; got {array.dtype} from {minimum:g} to "
            f"{maximum:g}. fpwb.Fingerprint(image, dpi).standard converts any range."
        )
    return np.rint(array).astype(np.uint8)


def smooth_gaussian(values: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian filter with reflected borders. `sigma` is in elements of `values`."""
    size = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(values, (size, size), sigma, borderType=cv2.BORDER_REFLECT)


def smooth_weighted(values: np.ndarray, weights: np.ndarray, sigma: float, fallback: float) -> np.ndarray:
    """Apply a normalized convolution, which tends to `fallback` where `weights` is zero."""
    numerator = smooth_gaussian(values * weights, sigma) + 1e-4 * fallback
    return numerator / (smooth_gaussian(weights, sigma) + 1e-4)


def downsample_by_two(values: np.ndarray) -> np.ndarray:
    """Average each 2 x 2 block."""
    return cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def downsample_by_four(values: np.ndarray) -> np.ndarray:
    """Average each 4 x 4 block, in two passes of OpenCV's fast 2 x 2 path."""
    return downsample_by_two(downsample_by_two(values))


def upsample_grid(values: np.ndarray, factor: int) -> np.ndarray:
    """Interpolate bilinearly onto a grid that is `factor` times finer."""
    return cv2.resize(values, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)


def rescale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Resample by the factor `scale`: area averaging to reduce, bicubic interpolation to enlarge."""
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation)


def pad_zeros(values: np.ndarray, width: int) -> np.ndarray:
    """Add `width` zeros on each side of the first two axes."""
    return cv2.copyMakeBorder(values, width, width, width, width, cv2.BORDER_CONSTANT)


def pad_to_multiple(image: np.ndarray, step: int) -> np.ndarray:
    """Replicate the bottom and right edges until both sides are multiples of `step`."""
    return cv2.copyMakeBorder(image, 0, -len(image) % step, 0, -image.shape[1] % step, cv2.BORDER_REPLICATE)


def resample_to_grid(values: np.ndarray, image_shape: tuple[int, ...]) -> np.ndarray:
    """Resample a map of a whole image, at any resolution, to its mean in each cell of STEP px."""
    pixels = cv2.resize(values.astype(np.float32), image_shape[::-1], interpolation=cv2.INTER_LINEAR)
    return downsample_by_four(pad_to_multiple(pixels, STEP))


def find_cells(points: np.ndarray, shape: tuple[int, ...], step: int = STEP) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column of the nearest cell to each (x, y), in a grid of this `shape`."""
    cells = np.minimum(np.maximum(((points + 0.5) / step).astype(np.intp), 0), (shape[1] - 1, shape[0] - 1))
    return cells[..., 1], cells[..., 0]


def sample_grid(grid: np.ndarray, points: np.ndarray, step: int = STEP) -> np.ndarray:
    """Look up the grid cell that contains each point.

    Parameters
    ----------
    grid : (rows, columns, ...) array
        A grid such as `RidgeField.orientation`.
    points : (..., 2) array
        (x, y) in pixels. A point outside the grid takes the nearest cell.
    step : int
        Side of a cell, in pixels.

    Returns
    -------
    array
        One value for each point.
    """
    points = check_array(points, "points", (*np.shape(points)[:-1], 2), finite=False)
    return grid[find_cells(points, grid.shape, step)]
