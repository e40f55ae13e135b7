"""The ridge map: four bytes per 8 px cell, from which a print's ridges can be reconstructed.

A cell encodes the plane wave cos(phase + 2 pi d / period), where d is the distance from the cell's sample
point along the ridge normal, which is the orientation rotated 90 degrees clockwise.
"""

from dataclasses import dataclass, field
from functools import lru_cache, partial

import cv2
import numpy as np

from fpwb.common import kernel
from fpwb.core import Minutiae
from fpwb.minutiae.extraction import Extraction
from fpwb.minutiae.matching.patches import PatchSource, compute_descriptors
from fpwb.ridges import RidgeField
from fpwb.ridges.grids import smooth_gaussian

MAP_STEP = 8  # px
SAMPLE_POINT = 5.5  # px from a cell's first pixel, in x and y: the center of a cell of the ridge field

#: Planes of a map. QUALITY is 0 in the background, and PERIOD is 0 in a minutiae-only template's map.
#: That map, and the maps in version 1 galleries, have no PHASE plane.
QUALITY, ORIENTATION, PERIOD, PHASE = range(4)
ORIENTATION_UNIT = np.pi / 256  # radians, clockwise on screen
PERIOD_UNIT = 1 / 16  # px
PHASE_UNIT = 2 * np.pi / 256  # radians
# Lookup tables by byte value: the unit ridge normal of an orientation, and the cosine and sine of a phase.
_CODES = np.arange(256, dtype=np.float32)
NORMAL_X, NORMAL_Y = (function(_CODES * ORIENTATION_UNIT + np.pi / 2) for function in (np.cos, np.sin))
PHASE_COS, PHASE_SIN = np.cos(_CODES * PHASE_UNIT), np.sin(_CODES * PHASE_UNIT)

_DETAIL_SIGMA = 1.0  # cells
HULL_MARGIN = 24  # px
_HULL_CELL = (180, 0, 0)  # moderate quality, with no orientation or period


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedMinutiae(Minutiae):
    """Minutiae with their print's ridge map, which is empty if unknown, and the source of patch descriptors.

    `quality_gain` converts another extractor's quality scale to that of the score's calibration.
    """

    ridges: np.ndarray = field(repr=False)
    patches: PatchSource | None = field(default=None, repr=False)
    quality_gain: float = 1.0


def has_ridge_map(minutiae: Minutiae) -> bool:
    """Test whether minutiae carry their print's ridge map, which the matcher then uses.

    Parameters
    ----------
    minutiae : Minutiae

    Returns
    -------
    bool
        True for the results of `extract_minutiae` and `attach_ridge_map`; False for a template file's.
    """
    return isinstance(minutiae, Extraction) or get_ridge_map(minutiae).size > 0


def get_ridge_map(minutiae: Minutiae) -> np.ndarray:
    """Return the ridge map of the minutiae's print, or an empty array if they have none."""
    if isinstance(minutiae, Extraction):
        return compute_ridge_map(minutiae.steps.field, minutiae.steps.enhanced)
    return minutiae.ridges if isinstance(minutiae, MappedMinutiae) else np.empty((0, 0, PHASE), np.uint8)


def get_patch_source(minutiae: Minutiae) -> PatchSource | None:
    """Return the function that gives the patch descriptors of the minutiae's print, if they have one."""
    if isinstance(minutiae, Extraction):
        return partial(compute_descriptors, minutiae.print_.standard)
    return minutiae.patches if isinstance(minutiae, MappedMinutiae) else None


def compute_ridge_map(ridges: RidgeField, enhanced: np.ndarray) -> np.ndarray:
    """Encode a ridge field and its enhanced image as a uint8 array of shape (row, column, plane)."""
    start, stride = int(SAMPLE_POINT) // ridges.step, MAP_STEP // ridges.step
    grids = ridges.mask, ridges.quality, ridges.orientation, ridges.period
    return _encode_cells(*(grid[start::stride, start::stride] for grid in grids), enhanced)


@kernel
def _encode_cells(
    mask: np.ndarray, quality: np.ndarray, orientation: np.ndarray, period: np.ndarray, enhanced: np.ndarray
) -> np.ndarray:
    """Quantize each cell. The mean of 2 x 2 pixels gives the phase's cosine, and their gradient its sine."""
    ridges = np.zeros(((enhanced.shape[0] + 1) // MAP_STEP, (enhanced.shape[1] + 1) // MAP_STEP, 4), np.uint8)
    for row, column in np.ndindex(ridges.shape[:2]):
        if mask[row, column]:
            y, x = MAP_STEP * row + int(SAMPLE_POINT), MAP_STEP * column + int(SAMPLE_POINT)
            falling, rising = enhanced[y + 1, x + 1] - enhanced[y, x], enhanced[y, x + 1] - enhanced[y + 1, x]
            mean = (enhanced[y, x] + enhanced[y, x + 1] + enhanced[y + 1, x] + enhanced[y + 1, x + 1]) / 4
            code = int(np.rint(-orientation[row, column] / ORIENTATION_UNIT)) % 256
            slope = (NORMAL_X[code] * (falling + rising) + NORMAL_Y[code] * (falling - rising)) / 2
            phase = np.arctan2(np.float32(-slope * period[row, column] / (2 * np.pi)), np.float32(mean))
            ridges[row, column, QUALITY] = min(max(quality[row, column] * 255, 1), 255)
            ridges[row, column, ORIENTATION] = code
            ridges[row, column, PERIOD] = min(period[row, column] / PERIOD_UNIT, 255)
            ridges[row, column, PHASE] = int(np.rint(phase / PHASE_UNIT)) % 256
    return ridges


def compute_detail_map(ridges: np.ndarray) -> np.ndarray:
    """Return each cell's deviation from parallel ridges, which any finger has, from 0 to 1."""
    return np.minimum(smooth_gaussian(_compute_phase_residuals(ridges), _DETAIL_SIGMA), 1)


@kernel
def _compute_phase_residuals(ridges: np.ndarray) -> np.ndarray:
    """Sum (1 - cos e) / 2 over each cell's four neighbors, where e is the error in predicting their phase."""
    residuals = np.zeros(ridges.shape[:2], np.float32)
    for row, column in np.ndindex(ridges.shape[0] - 1, ridges.shape[1] - 1):
        for i, j in ((row, column + 1), (row + 1, column)):
            a, b = ridges[row, column], ridges[i, j]
            if a[PERIOD] and b[PERIOD]:
                normal = NORMAL_X if i == row else NORMAL_Y
                # Where the orientation wraps, the neighbor's normal is reversed.
                sign = 1 if abs(np.int64(a[ORIENTATION]) - np.int64(b[ORIENTATION])) < 128 else -1
                frequency_sum = normal[a[ORIENTATION]] / a[PERIOD] + sign * normal[b[ORIENTATION]] / b[PERIOD]
                advance = 256 * frequency_sum / 2 * MAP_STEP / PERIOD_UNIT
                error = int(np.rint(sign * np.int64(b[PHASE]) - np.int64(a[PHASE]) - advance)) % 256
                residuals[row, column] += (1 - PHASE_COS[error]) / 2
                residuals[i, j] += (1 - PHASE_COS[error]) / 2
    return residuals


@lru_cache(maxsize=256)
def make_sample_points(rows: int, columns: int) -> np.ndarray:
    """Return the x and y of each cell's sample point, with shape (2, rows * columns)."""
    return (MAP_STEP * np.indices((rows, columns), np.float32)[::-1] + SAMPLE_POINT).reshape(2, -1)


def rescale_ridge_map(ridges: np.ndarray, scale: float) -> np.ndarray:
    """Enlarge a map by the factor `scale`. Each new cell extrapolates the nearest original cell's wave."""
    rows, columns = (int(np.ceil(side * scale)) for side in ridges.shape[:2])
    x, y = (make_sample_points(rows, columns) / scale - SAMPLE_POINT) / MAP_STEP
    row = np.clip(np.rint(y), 0, ridges.shape[0] - 1).astype(int)
    column = np.clip(np.rint(x), 0, ridges.shape[1] - 1).astype(int)
    cells = ridges[row, column]
    if ridges.shape[2] > PHASE:
        offset = NORMAL_X[cells[:, ORIENTATION]] * (x - column) + NORMAL_Y[cells[:, ORIENTATION]] * (y - row)
        cycles = MAP_STEP * offset / (PERIOD_UNIT * np.maximum(cells[:, PERIOD], 1))
        cells[:, PHASE] = (cells[:, PHASE] + np.rint(256 * cycles)) % 256
    cells[:, PERIOD] = np.minimum(np.rint(cells[:, PERIOD] * scale), 255)
    return cells.reshape(rows, columns, -1)


def make_hull_map(points: np.ndarray) -> np.ndarray:
    """Build a minutiae-only template's map, whose foreground is the convex hull dilated by HULL_MARGIN."""
    hull, margin = cv2.convexHull((points // MAP_STEP).astype(np.int32)), HULL_MARGIN // MAP_STEP
    width, height = hull.max(axis=(0, 1)) + margin + 1
    ridges = np.zeros((height, width, len(_HULL_CELL)), np.uint8)
    cv2.fillConvexPoly(ridges, hull, _HULL_CELL)
    return cv2.polylines(ridges, [hull], True, _HULL_CELL, 2 * margin)
