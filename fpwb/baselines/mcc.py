"""Minutia Cylinder-Code, with local similarity sort and relaxation (LSS-R), as published.

A cylinder describes a minutia's neighbors in its local frame: the base encodes their positions, and the
height their relative directions. The comment beside each constant gives its symbol in the paper.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import expit, ndtr

from fpwb.baselines.geometry import to_complex_plane, wrap_angles
from fpwb.core import Minutiae

RADIUS = 70  # R, px
CELLS_PER_SIDE, LAYER_COUNT = 16, 6  # N_S, N_D
SPATIAL_SIGMA, DIRECTION_SIGMA = 28 / 3, 2 * np.pi / 9  # sigma_S, sigma_D
HULL_MARGIN = 50  # Omega, px
MIN_VALID_FRACTION, MIN_NEIGHBORS, MIN_OVERLAP = 0.75, 2, 0.6  # min_VC, min_M, min_ME
MAX_ROTATION = np.pi / 2  # delta_theta
MIN_PAIRS, MAX_PAIRS = 4, 12  # min_nP, max_nP
RELAXATION_ITERATIONS, SELF_WEIGHT = 5, 0.5  # n_rel, w_R

# The midpoint (mu) and slope (tau) of each sigmoid.
CELL_SIGMOID, PAIRS_SIGMOID = (0.01, 400), (20, 0.4)
DISTANCE_SIGMOID, ANGLE_SIGMOID = (5, -1.6), (np.pi / 12, -30)

_OFFSETS = (np.arange(CELLS_PER_SIDE) - (CELLS_PER_SIDE - 1) / 2) * 2 * RADIUS / CELLS_PER_SIDE
_GRID = (_OFFSETS + 1j * _OFFSETS[:, None]).ravel()
#: The centers of the base's cells for a minutia at 0 that points east, and each layer's central angle.
BASE = _GRID[np.abs(_GRID) <= RADIUS]
HEIGHTS = (np.arange(LAYER_COUNT) + 0.5) * 2 * np.pi / LAYER_COUNT - np.pi


@dataclass(frozen=True, eq=False)
class Cylinders:
    """The valid cylinders of a template. `values` has axes (minutia, cell, layer), and 0 if not `valid`."""

    positions: np.ndarray
    directions: np.ndarray
    values: np.ndarray
    valid: np.ndarray


_cylinder_cache: WeakKeyDictionary[Minutiae, Cylinders] = WeakKeyDictionary()


def mcc_score(first: Minutiae, second: Minutiae) -> float:
    """Score two templates by Minutia Cylinder-Code, for rotations of up to 90 degrees.

    Parameters
    ----------
    first, second : Minutiae
        Templates to compare.

    Returns
    -------
    float
        From 0 to 1: the mean relaxed similarity of the cylinder pairs with the highest efficiency.

    References
    ----------
    R. Cappelli, M. Ferrara and D. Maltoni, "Minutia Cylinder-Code: a new representation and matching
    technique for fingerprint recognition", IEEE TPAMI 32(12), 2010.
    """
    for minutiae in (first, second):
        if not isinstance(minutiae, Minutiae) or minutiae not in _cylinder_cache:
            _cylinder_cache[minutiae] = build_cylinders(minutiae)
    a, b = _cylinder_cache[first], _cylinder_cache[second]
    if (count := min(len(a.positions), len(b.positions))) < 2:
        return 0.0
    similarities = compute_similarities(a, b)
    i, j = np.unravel_index(np.argsort(-similarities, axis=None)[:count], similarities.shape)
    initial_scores = scores = similarities[i, j]
    compatibility = compute_compatibility(a.positions[i], b.positions[j], a.directions[i] - b.directions[j])
    for _ in range(RELAXATION_ITERATIONS):
        scores = SELF_WEIGHT * scores + (1 - SELF_WEIGHT) * compatibility @ scores / (count - 1)
    pair_count = MIN_PAIRS + round((MAX_PAIRS - MIN_PAIRS) * float(apply_sigmoid(count, *PAIRS_SIGMOID)))
    efficiency = scores / np.maximum(initial_scores, 1e-9)
    return float(scores[np.argsort(-efficiency)[:pair_count]].sum() / pair_count)


def apply_sigmoid(value: np.ndarray | float, midpoint: float, slope: float) -> np.ndarray:
    """Evaluate the paper's function Z."""
    return expit(slope * (value - midpoint))


def build_cylinders(minutiae: Minutiae) -> Cylinders:
    """Build the MCC cylinders that satisfy MIN_VALID_FRACTION and MIN_NEIGHBORS.

    Parameters
    ----------
    minutiae : Minutiae
        Template.

    Returns
    -------
    Cylinders
        Each cylinder's position (x - iy at 500 dpi), direction (radians), cell values and validity mask.
    """
    positions, directions = to_complex_plane(minutiae)
    centers = positions[:, None] + BASE * np.exp(1j * directions)[:, None]
    off_diagonal = ~np.eye(len(positions), dtype=bool)

    # A neighbor's contribution to a cell is the product of a spatial and a directional Gaussian.
    distances = np.abs(centers[:, :, None] - positions)
    is_near = (distances <= 3 * SPATIAL_SIGMA) & off_diagonal[:, None]
    weights = is_near * np.exp(-0.5 * (distances / SPATIAL_SIGMA) ** 2) / (SPATIAL_SIGMA * np.sqrt(2 * np.pi))
    angles = wrap_angles(HEIGHTS - (directions[:, None] - directions)[..., None])
    upper_cdf, lower_cdf = (ndtr((angles + sign * np.pi / LAYER_COUNT) / DIRECTION_SIGMA) for sign in (1, -1))

    is_valid = _is_near_hull(centers, positions)
    values = apply_sigmoid(weights @ (upper_cdf - lower_cdf), *CELL_SIGMOID) * is_valid[..., None]
    is_neighbor = off_diagonal & (np.abs(positions[:, None] - positions) <= RADIUS + 3 * SPATIAL_SIGMA)
    rows = (is_valid.mean(axis=1) >= MIN_VALID_FRACTION) & (is_neighbor.sum(axis=1) >= MIN_NEIGHBORS)
    return Cylinders(positions[rows], directions[rows], values[rows].astype(np.float32), is_valid[rows])


def _is_near_hull(points: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Return which `points` are in the convex hull of `vertices`, offset outwards by HULL_MARGIN."""
    if len(vertices) < 3:
        return np.zeros(points.shape, bool)
    hull = ConvexHull(np.c_[vertices.real, vertices.imag], qhull_options="QJ")  # QJ allows collinearity.
    normal_x, normal_y, offset = hull.equations.T
    distances = points.real[..., None] * normal_x + points.imag[..., None] * normal_y + offset
    return distances.max(axis=-1) <= HULL_MARGIN


def compute_similarities(a: Cylinders, b: Cylinders) -> np.ndarray:
    """Compute the local similarity of every pair of cylinders.

    Parameters
    ----------
    a, b : Cylinders
        Non-empty results of `build_cylinders`.

    Returns
    -------
    (len(a.values), len(b.values)) array
        ``1 - |a - b| / (|a| + |b|)`` over the cells that are valid in both; 0 for a non-matchable pair.
    """
    mask_a, mask_b = a.valid.astype(np.float32), b.valid.astype(np.float32)
    squares_a = np.einsum("mcl,mcl->mc", a.values, a.values) @ mask_b.T
    squares_b = mask_a @ np.einsum("mcl,mcl->cm", b.values, b.values)
    products = a.values.reshape(len(mask_a), -1) @ b.values.reshape(len(mask_b), -1).T
    difference = np.sqrt(np.maximum(squares_a + squares_b - 2 * products, 0))
    overlap_mask = mask_a @ mask_b.T >= MIN_OVERLAP * len(BASE)
    angle_mask = np.abs(wrap_angles(a.directions[:, None] - b.directions)) <= MAX_ROTATION
    return overlap_mask * angle_mask * (1 - difference / (np.sqrt(squares_a) + np.sqrt(squares_b) + 1e-9))


def compute_compatibility(a: np.ndarray, b: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Return the paper's rho: the geometric consistency of every two pairs of positions, from 0 to 1."""
    a_offsets, b_offsets = a - a[:, None], b - b[:, None]
    distance = np.abs(np.abs(a_offsets) - np.abs(b_offsets))
    direction = np.abs(wrap_angles(rotations[:, None] - rotations))
    radial_angle = np.abs(wrap_angles(rotations[:, None] - (np.angle(a_offsets) - np.angle(b_offsets))))
    rho = apply_sigmoid(distance, *DISTANCE_SIGMOID) * apply_sigmoid(direction, *ANGLE_SIGMOID)
    rho *= apply_sigmoid(radial_angle, *ANGLE_SIGMOID)
    np.fill_diagonal(rho, 0)
    return rho
