"""Elastic alignment: estimate the skin distortion between two prints from their paired minutiae.

The residuals of the rigid transform are modeled as a smooth random field and interpolated by Gaussian process
regression (kriging). This gives each point a displacement, and a variance that grows away from the pairs.
Point arrays have shape (2, n): a row of x and a row of y. `a`, `b`, `partner` and `weight` are as in pairing.
"""

import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.matching.cylinder_code import ANGLE, X, Y
from fpwb.minutiae.matching.pairing import TOLERANCE, Transform, assign_pairs, fit_rigid_transform

F = np.float32
type Point = tuple[float, float]
#: The control points (the paired minutiae of `a`), their centroid, the upper triangular LU factor of their
#: covariance, and their regression weights.
type Model = tuple[np.ndarray, Point, np.ndarray, np.ndarray]

# Standard deviations of the displacement field's four components.
_TRANSLATION_SIGMA = F(10)  # px
_STRAIN_SIGMA = F(0.07)  # px per px from the centroid of the pairs
_LOCAL_SIGMA, _LENGTH_SCALE = F(6), F(120)  # px: amplitude and width of the nonlinear component
_NOISE_SIGMA = F(3)  # px: position error of a minutia whose pair has weight 1
_MIN_WEIGHT = F(0.1)

_Z_SCORE, _MAX_TOLERANCE = F(3.3), F(24)  # pairing tolerance, in standard deviations and in px


@kernel
def _compute_covariance(controls: np.ndarray, centroid: Point, points: np.ndarray) -> np.ndarray:
    """Return the covariance of the displacements at each control point and each point, in px^2."""
    covariance = np.empty((controls.shape[1], points.shape[1]), np.float32)
    mean_x, mean_y = F(centroid[X]), F(centroid[Y])
    for k in range(controls.shape[1]):
        x, y = controls[X, k], controls[Y, k]
        for i in range(points.shape[1]):
            decay = F(1) + ((points[X, i] - x) ** 2 + (points[Y, i] - y) ** 2) / _LENGTH_SCALE**2
            dot = (points[X, i] - mean_x) * (x - mean_x) + (points[Y, i] - mean_y) * (y - mean_y)
            covariance[k, i] = _TRANSLATION_SIGMA**2 + _STRAIN_SIGMA**2 * dot + (_LOCAL_SIGMA / decay) ** 2
    return covariance


@kernel
def _fit_gp(
    a: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray, rows: np.ndarray, rigid: Transform
) -> Model:
    """Fit the Gaussian process (GP) to the residuals of the paired `rows` under the `rigid` transform."""
    count, mean_x, mean_y, (cos, sin, dx, dy) = len(rows), 0.0, 0.0, rigid
    controls, weights = np.empty((2, count), np.float32), np.empty((2, count), np.float32)
    for k, i in enumerate(rows):
        controls[X, k], controls[Y, k] = x, y = a[i, X], a[i, Y]
        mean_x, mean_y = mean_x + x / count, mean_y + y / count
        weights[X, k] = b[partner[i], X] - (cos * x - sin * y + dx)
        weights[Y, k] = b[partner[i], Y] - (sin * x + cos * y + dy)
    factor = _compute_covariance(controls, (mean_x, mean_y), controls)
    for k in range(count):  # Gaussian elimination. np.linalg would take seconds to compile.
        factor[k, k] += _NOISE_SIGMA**2 / (weight[rows[k]] + _MIN_WEIGHT)
        for m in range(k + 1, count):
            ratio = factor[k, m] / factor[k, k]
            weights[X, m] -= ratio * weights[X, k]
            weights[Y, m] -= ratio * weights[Y, k]
            for i in range(count):
                factor[m, i] -= ratio * factor[k, i]
    for k in range(count - 1, -1, -1):
        weights[X, k], weights[Y, k] = x, y = weights[X, k] / factor[k, k], weights[Y, k] / factor[k, k]
        for m in range(k):
            weights[X, m] -= factor[m, k] * x
            weights[Y, m] -= factor[m, k] * y
    return controls, (mean_x, mean_y), factor, weights


@kernel
def _warp_points(points: np.ndarray, rigid: Transform, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Map `points` into the second print. Also return their covariance with the control points."""
    (cos, sin, dx, dy), (controls, centroid, _, weights) = rigid, model
    positions, covariance = np.empty(points.shape, F), _compute_covariance(controls, centroid, points)
    for i in range(points.shape[1]):
        positions[X, i] = cos * points[X, i] - sin * points[Y, i] + dx
        positions[Y, i] = sin * points[X, i] + cos * points[Y, i] + dy
    for k in range(len(covariance)):
        weight_x, weight_y = weights[X, k], weights[Y, k]
        for i in range(points.shape[1]):
            positions[X, i] += weight_x * covariance[k, i]
            positions[Y, i] += weight_y * covariance[k, i]
    return positions, covariance


@kernel
def _predict_minutiae(a: np.ndarray, rigid: Transform, model: Model) -> np.ndarray:
    """Predict each minutia of `a` in the second print, as the rows X, Y, ANGLE and TOLERANCE."""
    points, tips = np.empty((2, len(a)), np.float32), np.empty((2, len(a)), np.float32)
    for i in range(len(a)):  # The tip of each unit direction vector gives the warped direction.
        points[X, i], points[Y, i] = a[i, X], a[i, Y]
        tips[X, i], tips[Y, i] = a[i, X] + np.cos(a[i, ANGLE]), a[i, Y] + np.sin(a[i, ANGLE])
    (positions, covariance), (tips, _) = _warp_points(points, rigid, model), _warp_points(tips, rigid, model)
    (_, (mean_x, mean_y), factor, _), prediction = model, np.empty((4, len(a)), np.float32)
    for k in range(len(factor)):
        for m in range(k + 1, len(factor)):
            ratio = factor[k, m] / factor[k, k]
            for i in range(len(a)):
                covariance[m, i] -= ratio * covariance[k, i]
    for i in range(len(a)):
        variance = _TRANSLATION_SIGMA**2 + _LOCAL_SIGMA**2 + _NOISE_SIGMA**2
        variance += _STRAIN_SIGMA**2 * ((a[i, X] - mean_x) ** 2 + (a[i, Y] - mean_y) ** 2)
        for k in range(len(factor)):
            variance -= covariance[k, i] ** 2 / factor[k, k]
        prediction[X, i], prediction[Y, i] = positions[X, i], positions[Y, i]
        prediction[ANGLE, i] = np.arctan2(tips[Y, i] - positions[Y, i], tips[X, i] - positions[X, i])
        prediction[TOLERANCE, i] = min(_Z_SCORE * np.sqrt(max(variance, _NOISE_SIGMA**2)), _MAX_TOLERANCE)
    return prediction


def pair_elastically(
    a: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray, angle: float
) -> None:
    """Update `partner` and `weight` in place under the elastic model."""
    rigid, rows = fit_rigid_transform(a, b, partner, weight), (partner >= 0).nonzero()[0]
    model = _fit_gp(a, b, partner, weight, rows, rigid)
    assign_pairs(_predict_minutiae(a, rigid, model), b, partner, weight, angle)


def warp_elastically(
    a: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Map `points` from `a` to `b` by the elastic model of a pairing."""
    rigid, rows = fit_rigid_transform(a, b, partner, weight), (partner >= 0).nonzero()[0]
    return _warp_points(points, rigid, _fit_gp(a, b, partner, weight, rows, rigid))[0]
