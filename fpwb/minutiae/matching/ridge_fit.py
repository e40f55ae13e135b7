"""Phase agreement of two aligned prints' ridges, which is robust to missed and spurious minutiae.

In mated prints the ridge phase differs only by a smooth alignment error. In non-mated prints it slips by a
cycle around each minutia that only one has, and drifts wherever orientation or period differ. So the phase
differences of neighboring cells are averaged as vectors, and the mean's length measures their coherence.
Parallel ridges agree on any two fingers, so each cell is weighted by the detail that both have.

`warp` has shape (2, rows, columns): the x and y, in the second print, of the first map's sample points.
"""

import cv2
import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.matching import ridge_map
from fpwb.minutiae.matching.cylinder_code import X, Y
from fpwb.minutiae.matching.ridge_map import MAP_STEP, NORMAL_X, NORMAL_Y, ORIENTATION, PERIOD, PHASE, QUALITY
from fpwb.ridges.grids import NOMINAL_PERIOD

F = np.float32
#: Planes of the result of `compare_phases`. The sine's sign depends on the sense of the ridge normal, so it
#: is stored times that normal, which cancels the ambiguity.
WEIGHT, COSINE, SINE_X, SINE_Y = range(4)
_CORRECTION_SIGMA, _AGREEMENT_SIGMA = 3.0, 1.6  # cells
_MIN_WEIGHT = F(0.02)


@kernel
def compare_phases(a_map: np.ndarray, b_map: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Return, for each cell of `a_map`, its WEIGHT and the weighted cosine and sine of the phase difference.

    The weight is the product of the two qualities. The other planes fall to 0 where orientations differ.
    """
    rows, columns = a_map.shape[:2]
    differences, origin = np.zeros((rows, columns, 4), np.float32), F(ridge_map.SAMPLE_POINT)
    for row in range(rows - 1):
        for column in range(columns - 1):
            x, y = warp[X, row, column], warp[Y, row, column]
            b_column, b_row = (x - origin) / F(MAP_STEP), (y - origin) / F(MAP_STEP)
            i, j = int(np.rint(b_row)), int(np.rint(b_column))
            if not (0 <= i < b_map.shape[0] and 0 <= j < b_map.shape[1]):
                continue
            if a_map[row, column, PERIOD] == 0 or b_map[i, j, PERIOD] == 0:
                continue
            normal_x, normal_y = NORMAL_X[b_map[i, j, ORIENTATION]], NORMAL_Y[b_map[i, j, ORIENTATION]]
            offset = F(MAP_STEP) * (normal_x * (b_column - F(j)) + normal_y * (b_row - F(i)))
            b_phase = F(b_map[i, j, PHASE]) + F(256 / ridge_map.PERIOD_UNIT) * offset / F(b_map[i, j, PERIOD])
            # The second print's ridge normal, mapped to the first print by the warp's Jacobian.
            mapped_x = normal_x * (warp[X, row, column + 1] - x) + normal_y * (warp[Y, row, column + 1] - y)
            mapped_y = normal_x * (warp[X, row + 1, column] - x) + normal_y * (warp[Y, row + 1, column] - y)
            orientation = a_map[row, column, ORIENTATION]
            dot = mapped_x * NORMAL_X[orientation] + mapped_y * NORMAL_Y[orientation]
            difference = int(np.rint(np.copysign(F(a_map[row, column, PHASE]), dot) - b_phase)) & 255
            weight = F(a_map[row, column, QUALITY]) * F(b_map[i, j, QUALITY]) / F(255**2)
            length = weight * max(F(2) * dot**2 / (mapped_x**2 + mapped_y**2 + F(1e-6)) - F(1), F(0))
            differences[row, column, WEIGHT] = weight
            differences[row, column, COSINE] = length * ridge_map.PHASE_COS[difference]
            differences[row, column, SINE_X] = length * ridge_map.PHASE_SIN[difference] * normal_x
            differences[row, column, SINE_Y] = length * ridge_map.PHASE_SIN[difference] * normal_y
    return differences


@kernel
def _shift_along_normals(warp: np.ndarray, means: np.ndarray) -> None:
    """Move each point along the ridge normal by the local mean phase difference, times its coherence."""
    for row in range(means.shape[0]):
        for column in range(means.shape[1]):
            weight, cosine = means[row, column, WEIGHT], means[row, column, COSINE]
            sine_x, sine_y = means[row, column, SINE_X], means[row, column, SINE_Y]
            sine = np.sqrt(sine_x**2 + sine_y**2) + F(1e-6)
            cycles = (F(1) - cosine / (abs(cosine) + sine)) / F(4)  # the arctangent, to within 4 degrees
            coherence = min(F(2) * np.sqrt(sine**2 + cosine**2) / (weight + _MIN_WEIGHT), F(1))
            step = F(NOMINAL_PERIOD) * cycles * coherence / sine
            warp[X, row, column] += step * sine_x
            warp[Y, row, column] += step * sine_y


@kernel
def _sum_agreement(
    differences: np.ndarray, means: np.ndarray, warp: np.ndarray, a_detail: np.ndarray, b_detail: np.ndarray
) -> tuple[F, F, F]:
    """Sum weight, weight * detail, and weight * detail * coherence^4, with the lower of the two details."""
    overlap, shared_detail, agreement = F(0), F(0), F(0)
    origin, (b_rows, b_columns) = F(ridge_map.SAMPLE_POINT - MAP_STEP / 2), b_detail.shape
    for row in range(means.shape[0]):
        for column in range(means.shape[1]):
            weight = differences[row, column, WEIGHT]
            if weight > 0:
                i = min(int((warp[Y, row, column] - origin) / F(MAP_STEP)), b_rows - 1)
                j = min(int((warp[X, row, column] - origin) / F(MAP_STEP)), b_columns - 1)
                detail = weight * min(a_detail[row, column], b_detail[i, j])
                sines = means[row, column, SINE_X] ** 2 + means[row, column, SINE_Y] ** 2
                coherence_sq = (means[row, column, COSINE] ** 2 + sines) / means[row, column, WEIGHT] ** 2
                overlap += weight
                shared_detail += detail
                agreement += detail * coherence_sq**2
    return overlap, shared_detail, agreement


def _smooth_differences(differences: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(differences, (size, size), sigma, borderType=cv2.BORDER_CONSTANT)


def measure_phase_agreement(
    differences: np.ndarray, warp: np.ndarray, a_detail: np.ndarray, b_detail: np.ndarray
) -> tuple[float, float, float]:
    """Return three areas in cells: the overlap, its part with detail in both, and that part in phase."""
    means = _smooth_differences(differences, _AGREEMENT_SIGMA)
    return _sum_agreement(differences, means, warp, a_detail, b_detail)


def correct_coordinates(warp: np.ndarray, differences: np.ndarray) -> None:
    """Refine `warp` in place from the phase differences, which also constrain it away from the minutiae."""
    _shift_along_normals(warp, _smooth_differences(differences, _CORRECTION_SIGMA))
