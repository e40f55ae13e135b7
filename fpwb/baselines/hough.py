"""Rigid minutiae matching by the generalized Hough transform."""

import numpy as np

from fpwb.baselines.geometry import to_complex_plane, wrap_angles
from fpwb.core import Minutiae

ROTATION_BIN, TRANSLATION_BIN = np.radians(15), 24  # accumulator cell size, in radians and px
PEAK_COUNT = 10  # The votes for the true transform may be split among neighboring cells.
DISTANCE_TOLERANCE, ANGLE_TOLERANCE = 15, np.radians(25)  # for pairing aligned minutiae, in px and radians


def hough_score(first: Minutiae, second: Minutiae) -> float:
    """Score two templates by the maximum pair count over the accumulator's peak transforms.

    Each pair of minutiae votes for the rotation and translation that aligns them. Elastic distortion is
    not modeled.

    Parameters
    ----------
    first, second : Minutiae
        Templates to compare.

    Returns
    -------
    float
        From 0 to 1: the squared number of paired minutiae over the product of the two minutia counts.

    References
    ----------
    N. K. Ratha, K. Karu, S. Chen and A. K. Jain, "A real-time matching system for large fingerprint
    databases", IEEE TPAMI 18(8), 1996.
    """
    (a, a_directions), (b, b_directions) = to_complex_plane(first), to_complex_plane(second)
    if not (len(a) and len(b)):
        return 0.0
    a = a[:, None] - a.mean()  # Centering reduces the effect of a rotation error on the translation.
    rotations = wrap_angles(b_directions - a_directions[:, None])
    translations = b - a * np.exp(1j * rotations)
    pair_count = max(
        count_pairs(np.abs(a * np.exp(1j * rotation) + translation - b), wrap_angles(rotations - rotation))
        for rotation, translation in find_peaks(rotations.ravel(), translations.ravel())
    )
    return pair_count**2 / rotations.size


def find_peaks(rotations: np.ndarray, translations: np.ndarray) -> list[tuple[float, complex]]:
    """Return the mean rotation and translation in each of the PEAK_COUNT highest accumulator peaks."""
    x, y = translations.real / TRANSLATION_BIN, translations.imag / TRANSLATION_BIN
    cells = np.rint([rotations / ROTATION_BIN, x, y]).astype(int)
    cells -= cells.min(axis=1, keepdims=True)
    votes = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
    indices, counts = np.unique(votes, return_counts=True)
    peaks = indices[np.argsort(-counts, kind="stable")[:PEAK_COUNT]]
    return [(rotations[votes == peak].mean(), translations[votes == peak].mean()) for peak in peaks]


def count_pairs(distances: np.ndarray, angles: np.ndarray) -> int:
    """Count the mutual nearest neighbors among the pairs that are within both tolerances."""
    costs = np.where((distances <= DISTANCE_TOLERANCE) & (abs(angles) <= ANGLE_TOLERANCE), distances, np.inf)
    rows, columns = np.arange(len(costs)), costs.argmin(axis=1)
    return int(np.sum((costs.argmin(axis=0)[columns] == rows) & np.isfinite(costs[rows, columns])))
