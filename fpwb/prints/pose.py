"""Pose estimation: a print's orientation field is correlated with upright fields of the generator's model."""

from functools import cache

import cv2
import numpy as np

from fpwb.core import PATTERNS
from fpwb.prints.orientation_model import SHAPE, draw_orientation_model, make_grid_points
from fpwb.prints.truth import make_affine_matrix
from fpwb.ridges import COARSE_STEP, CoarseField, doubled, reference_point

_PROTOTYPE_COUNT = 200
_RADIUS, _SPACING = 176, 16  # px, of the disk of sample points around the reference point
_SECTOR_DEG, _STEP_DEG = 45, 3  # The reference point is found once per sector of rotations.
_CONCENTRATION = 25.0  # Log likelihood per unit of correlation.
_UPRIGHT_PRIOR = 3.0  # Concentration of the von Mises prior on the rotation.


def estimate_pose(field: CoarseField) -> tuple[np.ndarray, float]:
    """Return the reference point (x, y), and the counter-clockwise rotation from upright in degrees."""
    offsets_deg = np.arange(_STEP_DEG - _SECTOR_DEG, _SECTOR_DEG, 2 * _STEP_DEG) / 2
    angles = np.radians(np.arange(0, 360, _SECTOR_DEG)[:, None] + offsets_deg)
    samples = np.vstack([_sample_field(field, _find_reference(field, row.mean()), row) for row in angles])
    correlations, angles = samples @ _make_prototypes().T, angles.ravel()
    posterior = np.exp(_CONCENTRATION * correlations.astype(float)).sum(axis=1)
    posterior *= np.exp(_UPRIGHT_PRIOR * np.cos(angles))
    posterior *= np.cos(angles - angles[posterior.argmax()]) > np.cos(np.radians(_SECTOR_DEG))
    angle = float(np.angle(posterior @ np.exp(1j * angles)))
    return _find_reference(field, angle), float(np.degrees(angle))


def _find_reference(field: CoarseField, angle: float) -> np.ndarray:
    """Return the reference point of a print that is rotated counter-clockwise by `angle` radians."""
    rows, columns = field.mask.shape
    size, factor = int(np.hypot(rows, columns)) + 2, np.exp(1j * angle)
    offset = complex(size // 2, size // 2) - factor * complex(columns // 2, rows // 2)
    layers = np.dstack([field.vectors, field.mask]).astype(np.float32)
    cosine, sine, mask = cv2.split(cv2.warpAffine(layers, make_affine_matrix(factor, offset), (size, size)))
    vectors = ((cosine + 1j * sine) / factor**2).astype(np.complex64)[..., None].view(np.float32)
    cell = complex(*(reference_point(CoarseField(vectors, mask >= mask.max() / 2)) + 0.5) / COARSE_STEP - 0.5)
    cell = (cell - offset) / factor
    return (np.array([cell.real, cell.imag]) + 0.5) * COARSE_STEP - 0.5


def _sample_field(field: CoarseField, center: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Sample a disk around `center` at each rotation, as rows of vectors whose lengths sum to 1."""
    square = make_grid_points((2 * _RADIUS,) * 2, _SPACING) - _RADIUS * (1 + 1j)
    rotations = np.exp(-1j * angles[:, None])
    points = (complex(*center + 0.5) + rotations * square[abs(square) < _RADIUS]) / COARSE_STEP - 0.5 - 0.5j
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    samples = cv2.remap(field.vectors, x, y, cv2.INTER_LINEAR) @ (1, 1j) * rotations**2
    return (samples / (abs(samples).sum(axis=1, keepdims=True) + 1e-6)).astype(np.complex64).view(np.float32)


@cache
def _make_prototypes() -> np.ndarray:
    """Return upright fields of every pattern class, as rows of unit vectors at the sample points."""
    rng, points, rows = np.random.default_rng(0), make_grid_points(SHAPE, COARSE_STEP), []
    mask = np.ones(points.shape, bool)
    for index in range(_PROTOTYPE_COUNT):
        orientation = draw_orientation_model(PATTERNS[index % len(PATTERNS)], rng).compute_orientation(points)
        field = CoarseField(doubled(orientation, mask).astype(np.float32), mask)
        samples = _sample_field(field, reference_point(field), np.zeros(1))[0]
        rows.append(samples * len(samples) / 2)
    return np.array(rows)
