"""Detect finger outlines in a photo, by fitting a model: a rounded tip between two nearly parallel sides.

The model is scored on edge orientation and not on a skin mask. So the background may be lighter or darker
than the skin, and the thin shadow between touching fingers counts as a side of both. Positions and
directions are complex numbers x + iy in image coordinates, with y downward.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fpwb.ridges.grids import rescale_image, smooth_gaussian

_RADIUS, _LEVEL_STEP = 11, 1.25  # Each pyramid level is searched for fingers with this half-width, in px.
_MIN_RADIUS, _MIN_RADIUS_FRACTION = 35, 0.02  # In px of the photo, and as a fraction of its longer side.
_CHANNEL_WEIGHTS = np.array([1, 2.5, 2.5], np.float32)  # Of L*, a* and b*. Shading changes mostly L*.
_EDGE_FLOOR, _FULL_CONTRAST = 2.0, 25  # The gradient of a negligible edge; the contrast of a clear tip.
_PEAK_COUNT, _DIRECTION_COUNT, _FIT_COUNT = 40, 24, 14  # Candidates per level.
_ITERATION_COUNT, _TRIAL_COUNT = 7, 30  # Of the random search that fits a candidate.
# For x, y, angle, log scale, taper and elongation: initial value, standard deviation of a step, and bounds.
_INITIAL, _STEPS = np.array([0, 0, 0, 0, 0.04, 1.1]), np.array([1.2, 1.2, 0.12, 0.07, 0.03, 0.1])
_BOUNDS = (-np.inf, -np.inf, -np.inf, -0.25, 0, 0.85), (np.inf, np.inf, np.inf, 0.25, 0.14, 1.45)
_CLIPPED_SUPPORT, _MIN_SCORE = 0.3, 0.25

# Model points, in half-widths from the tip's center. The real axis points to the tip.
_ARC = np.exp(1j * np.linspace(-1.2, 1.2, 13))
_DEPTHS = np.linspace(0, 2.6, 9)
_INTERIOR = np.add.outer(1j * np.linspace(-0.36, 0.36, 5), -_DEPTHS[::2])


class Outline(NamedTuple):
    """Outline of a finger's distal phalanx."""

    center: complex  # Of the rounded tip.
    axis: complex  # Toward the tip. Its length is the half-width at `center`.
    taper: float  # Growth of the half-width per unit of length.
    elongation: float  # Length of the rounded tip, in half-widths.
    score: float  # Edge support: about 1 for a clear outline.

    def to_model(self, point: complex) -> complex:
        """Convert a point of the photo to half-widths toward the tip (real) and sideways (imaginary)."""
        return (point - self.center) / self.axis

    def is_visible(self, photo: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """Test which model points are inside the photo."""
        x, y = (points := self.center + self.axis * grid).real, points.imag
        return (x > 0) & (y > 0) & (x < photo.shape[1]) & (y < len(photo))

    def sample_photo(self, photo: np.ndarray, grid: np.ndarray, step: float) -> np.ndarray:
        """Sample the photo without aliasing on a `grid` of model points that are `step` apart."""
        scale, extent = min(1.5 / (step * abs(self.axis)), 1), int(8 * abs(self.axis))
        left, top = (max(int(value - extent / 2), 0) for value in (self.center.real, self.center.imag))
        window = rescale_image(photo[top : top + extent, left : left + extent], scale).astype(np.float32)
        points = (self.center + self.axis * grid - complex(left, top)) * scale - 0.5 - 0.5j
        return interpolate_image(window, points, cv2.BORDER_REFLECT)  # Replication would draw stripes.


def find_outlines(lab: np.ndarray, photo_side: int) -> list[Outline]:
    """Fit outlines at all scales, best first. `lab` is a reduced CIELAB photo; results are at full size."""
    fits, reduction = [], max(lab.shape) / photo_side
    radius = max(_MIN_RADIUS, _MIN_RADIUS_FRACTION * photo_side)
    while radius * reduction < 0.6 * min(lab.shape[:2]):
        level = rescale_image(lab, _RADIUS / radius / reduction) * _CHANNEL_WEIGHTS
        for x, y, angle, log_scale, *shape in _fit_outlines(level).tolist():
            center = complex(x + 0.5, y + 0.5) * radius / _RADIUS
            fits.append(Outline(center, radius * np.exp(log_scale + 1j * angle), *shape))
        radius *= _LEVEL_STEP
    outlines: list[Outline] = []
    for fit in sorted(fits, key=lambda fit: -fit.score):
        distances = (abs(other.to_model(fit.center)) + abs(fit.axis / other.axis - 1) for other in outlines)
        if fit.score > _MIN_SCORE and min(distances, default=1) > 0.6:
            outlines.append(fit)
    return outlines


def interpolate_image(
    image: np.ndarray, points: np.ndarray, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """Interpolate a float32 image at an array of complex `points`, with at least two dimensions."""
    grid = points.astype(np.complex64, order="C").reshape(-1, points.shape[-1], 1).view(np.float32)
    values = cv2.remap(image, grid, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore[call-overload]
    return values.reshape(points.shape + image.shape[2:])


def _compute_edge_field(level: np.ndarray) -> np.ndarray:
    """Return the doubled-angle edge normals of the color structure tensor, near length 1 at a clear edge."""
    dx, dy = (cv2.Scharr(level, -1, order, 1 - order, scale=1 / 32) for order in (1, 0))
    products = (np.einsum("yxc,yxc->yx", *pair) for pair in ((dx, dx), (dy, dy), (dx, dy)))
    xx, yy, xy = (smooth_gaussian(product, 0.8) for product in products)
    # Division by the surrounding energy favors the crest of an edge over the shading beside it.
    return (xx - yy + 2j * xy) / (0.7 * (xx + yy) + 0.5 * smooth_gaussian(xx + yy, 2.5) + _EDGE_FLOOR**2)


def _fit_outlines(level: np.ndarray) -> np.ndarray:
    """Fit the model at the peaks of a circular Hough transform. Return rows of parameters and a score."""
    edges, steps = _compute_edge_field(level), np.arange(-_RADIUS - 2, _RADIUS + 3)
    offsets = np.add.outer(1j * steps, steps)
    ring = np.exp(2j * np.angle(offsets) - (np.abs(offsets) - _RADIUS) ** 2 / 2)
    votes = cv2.filter2D(edges.real, -1, ring.real) + cv2.filter2D(edges.imag, -1, ring.imag)
    peaks = np.argwhere(votes == cv2.dilate(votes, np.ones((5, 5))))
    peaks = peaks[np.argsort(-votes[*peaks.T])[:_PEAK_COUNT]]
    trials = np.tile(_INITIAL, (len(peaks), _DIRECTION_COUNT, 1))
    trials[..., :2] = peaks[:, None, ::-1]
    trials[..., 2] = np.linspace(0, 2 * np.pi, _DIRECTION_COUNT, endpoint=False)
    fits, rng = _select_trials(level, edges, trials), np.random.default_rng(0)
    fits = fits[np.argsort(-fits[:, -1])[:_FIT_COUNT]]
    for step in np.geomspace(1, 0.2, _ITERATION_COUNT):
        deltas = np.vstack([0 * _STEPS, rng.normal(0, step * _STEPS, (_TRIAL_COUNT, len(_STEPS)))])
        fits = _select_trials(level, edges, (fits[:, None, :-1] + deltas).clip(*_BOUNDS))
    return fits


def _select_trials(level: np.ndarray, edges: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return each candidate's best trial, followed by its score. `trials` is (candidates, trials, 6)."""
    x, y, angle, log_scale, taper, elongation = np.moveaxis(trials, -1, 0)[..., None]
    center, axis = x + 1j * y, _RADIUS * np.exp(log_scale + 1j * angle)
    edge_vectors = edges[..., None].view(np.float32)

    def measure_support(points: np.ndarray, normals: np.ndarray | complex, fallback: float) -> np.ndarray:
        vectors = interpolate_image(edge_vectors, center + axis * points, cv2.BORDER_CONSTANT)
        support = (vectors.view(np.complex64)[..., 0] * (normals**2 * np.exp(2j * angle)).conj()).real
        return np.where(support == 0, fallback, support)

    arc = _ARC.real * elongation + 1j * _ARC.imag
    tip = measure_support(arc, _ARC, _CLIPPED_SUPPORT).mean(axis=-1)
    # A crease is also an edge between two sides, but it has the same skin beyond it.
    inner, outer = (interpolate_image(level, center + axis * arc[..., 2::2][..., :5] * k) for k in (0.6, 1.5))
    contrast = (np.linalg.norm(inner - outer, axis=-1) / _FULL_CONTRAST).clip(max=1).mean(axis=-1)
    left, right = (
        measure_support(side * (1 + taper * _DEPTHS) - _DEPTHS, side, _CLIPPED_SUPPORT).mean(axis=-1)
        for side in (-1j, 1j)
    )
    # A gap inside the outline shows that it spans two fingers.
    gap = measure_support(_INTERIOR.ravel(), 1j, 0).reshape(*tip.shape, *_INTERIOR.shape).mean(-1).max(-1)
    side_score = (left + right + np.minimum(left, right)) / 3 - gap / 2
    scores = np.sqrt(tip.clip(0) * side_score.clip(0.01)) * (1 + contrast) / 2
    indices = np.arange(len(trials)), scores.argmax(axis=1)
    return np.column_stack([trials[indices], scores[indices]])
