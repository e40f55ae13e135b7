"""Singular points (cores and deltas), by the Poincaré index."""

from dataclasses import dataclass

import cv2
import numpy as np

from fpwb.common import Parameters, check_array, check_type, declare_parameter
from fpwb.ridges.field import RidgeField
from fpwb.ridges.grids import sample_grid, smooth_gaussian


@dataclass(frozen=True)
class SingularSettings(Parameters):
    """Settings that suppress spurious cores and deltas."""

    smoothing: float = declare_parameter(
        5.0,
        "Sigma of orientation smoothing. A larger one removes spurious pairs, then true ones.",
        unit="px",
        low=0,
        high=40,
        label="core smoothing",
    )
    margin: float = declare_parameter(
        12.0, "Minimum distance from the noisy mask edge.", unit="px", low=0, high=60, label="core margin"
    )


@dataclass(frozen=True, eq=False)
class SingularPoints:
    """The cores and deltas of a ridge field.

    Attributes
    ----------
    cores, deltas : (n, 2) array
        (x, y) in pixels at 500 dpi, from top to bottom.
    index : (rows - 1, columns - 1) array
        Poincaré index of each 2 x 2 block of cells.
    """

    cores: np.ndarray
    deltas: np.ndarray
    index: np.ndarray


def doubled(orientation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Convert orientations to doubled-angle vectors, which can be averaged and interpolated.

    Parameters
    ----------
    orientation : (rows, columns) array
        Orientation a, in radians.
    weights : (rows, columns) array or float
        Length of each vector, such as a mask or the coherence.

    Returns
    -------
    (rows, columns, 2) array
        `weights` times (cos 2a, sin 2a).
    """
    orientation = check_array(orientation, "orientation", ("rows", "columns"), finite=False)
    weights = check_array(weights, "weights", orientation.shape if np.ndim(weights) else (), finite=False)
    return np.dstack([weights * np.cos(2 * orientation), weights * np.sin(2 * orientation)])


def compute_poincare_index(orientation: np.ndarray) -> np.ndarray:
    """Compute the total rotation of the orientation around each 2 x 2 block of cells.

    Parameters
    ----------
    orientation : (rows, columns) array
        Ridge orientation, in radians.

    Returns
    -------
    (rows - 1, columns - 1) array
        In full rotations: 1/2 at a core, -1/2 at a delta and 0 elsewhere.

    References
    ----------
    M. Kawagoe and A. Tojo, "Fingerprint pattern classification", Pattern Recognition 17(3), 1984.
    """
    orientation = check_array(orientation, "orientation", ("rows", "columns"), finite=False)
    path = [orientation[:-1, :-1], orientation[1:, :-1], orientation[1:, 1:], orientation[:-1, 1:]]
    return np.sum([np.rint((path[i - 1] - path[i]) / np.pi) for i in range(4)], axis=0) / 2


def singular_points(field: RidgeField, settings: SingularSettings = SingularSettings()) -> SingularPoints:
    """Detect at most two cores and two deltas by the Poincaré index.

    Noise creates adjacent core-delta pairs, so the closest pair is removed while either count exceeds 2.

    Parameters
    ----------
    field : RidgeField
        Result of `ridge_field`.
    settings : SingularSettings
        Smoothing and margin.

    Returns
    -------
    SingularPoints
        Empty for a plain arch.
    """
    check_type(field, "field", RidgeField)
    check_type(settings, "settings", SingularSettings)
    vectors = doubled(field.orientation, (field.coherence + 0.05) * field.mask)
    if settings.smoothing:
        vectors = smooth_gaussian(vectors, settings.smoothing / field.step)
    index = compute_poincare_index(np.arctan2(vectors[..., 1], vectors[..., 0]) / 2)
    depth = cv2.distanceTransform(np.pad(field.mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    index *= depth[1:, 1:] * field.step > max(settings.margin, field.step)
    cores, deltas = ((np.argwhere(sign * index > 0)[:, ::-1] + 1.0) * field.step - 0.5 for sign in (1, -1))
    while min(len(cores), len(deltas)) and max(len(cores), len(deltas)) > 2:
        distances = np.linalg.norm(cores[:, None] - deltas, axis=2)
        core, delta = np.unravel_index(distances.argmin(), distances.shape)
        cores, deltas = np.delete(cores, core, axis=0), np.delete(deltas, delta, axis=0)

    def select_inner_points(points: np.ndarray) -> np.ndarray:
        return points[np.sort(np.argsort(-sample_grid(depth, points, field.step), kind="stable")[:2])]

    return SingularPoints(select_inner_points(cores), select_inner_points(deltas), index)
