"""Accuracy of extracted minutiae against ground truth: paper 2's A, precision, recall and F1."""

import operator
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from fpwb.common import STANDARD_DPI, Parameters, declare_parameter
from fpwb.core import Minutiae
from fpwb.ridges import sample_grid

_FORBIDDEN_COST = 1e6


@dataclass(frozen=True)
class Tolerance(Parameters):
    """Tolerances for pairing an extracted minutia with a true one.

    Minutia types are ignored, because pressure alone can turn an ending into a bifurcation.

    Examples
    --------
    >>> Tolerance(distance=12).angle
    30.0
    """

    distance: float = declare_parameter(16.0, "Just under two ridge periods.", unit="px", low=1, high=50)
    angle: float = declare_parameter(30.0, "Maximum direction difference.", unit="degrees", low=1, high=180)
    border: float = declare_parameter(
        14.0, "Width of a synthetic print's margin, whose minutiae are ignored.", unit="px", low=0, high=60
    )


@dataclass(frozen=True)
class MinutiaCounts:
    """Counts of extracted, spurious and missed minutiae. Instances can be added.

    Parameters
    ----------
    extracted : float or array
        Number of extracted minutiae: paper 2's m.
    spurious : float or array
        Number of spurious minutiae among them: paper 2's p.
    missed : float or array
        Number of missed minutiae: paper 2's l.

    Examples
    --------
    >>> print(MinutiaCounts(40, 4, 4).accuracy)
    0.8
    """

    extracted: float = 0
    spurious: float = 0
    missed: float = 0

    def __add__(self, other: MinutiaCounts) -> MinutiaCounts:
        return MinutiaCounts(*map(operator.add, astuple(self), astuple(other), strict=True))

    @property
    def accuracy(self) -> float:
        """A = 1 - (p + l) / (m - p + l). The divisor is the number of true minutiae, so A can be negative."""
        return 1 - _divide_counts(self.spurious + self.missed, self.extracted - self.spurious + self.missed)

    @property
    def precision(self) -> float:
        """Fraction of the extracted minutiae that are true."""
        return 1 - _divide_counts(self.spurious, self.extracted)

    @property
    def recall(self) -> float:
        """Fraction of the true minutiae that are extracted."""
        return 1 - _divide_counts(self.missed, self.extracted - self.spurious + self.missed)

    @property
    def f1(self) -> float:
        """Harmonic mean of precision and recall."""
        error_count = self.spurious + self.missed
        return 1 - _divide_counts(error_count, 2 * self.extracted - self.spurious + self.missed)


def _divide_counts(numerator: Any, denominator: Any) -> Any:
    """Divide element by element, with NaN where `denominator` is zero."""
    return numerator / np.where(denominator, denominator, np.nan)


def assign_minutiae(
    extracted: Minutiae, truth: Minutiae, tolerance: Tolerance = Tolerance()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair extracted and true minutiae one to one: the maximum number of pairs, at the minimum distance.

    Parameters
    ----------
    extracted, truth : Minutiae
        Minutiae in the pixels of the same image.
    tolerance : Tolerance
        Maximum distance and direction difference of a pair.

    Returns
    -------
    pairs : (n, 2) int array
        Indices into `extracted` and `truth`.
    distances, angles : (n,) array
        Distance in pixels at 500 dpi, and direction difference in degrees.
    """
    scale = STANDARD_DPI / extracted.dpi
    distances = scale * np.linalg.norm(extracted.points[:, None] - truth.points, axis=2)
    angles = np.abs((extracted.angle_deg[:, None] - truth.angle_deg + 180) % 360 - 180)
    is_valid = (distances <= tolerance.distance) & (angles <= tolerance.angle)
    rows, columns = linear_sum_assignment(np.where(is_valid, distances.astype(float), _FORBIDDEN_COST))
    rows, columns = rows[is_valid[rows, columns]], columns[is_valid[rows, columns]]
    return np.column_stack([rows, columns]), distances[rows, columns], angles[rows, columns]


def find_minutia_errors(
    extracted: Minutiae, truth: Minutiae, tolerance: Tolerance = Tolerance(), depth: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the correct, spurious and missed minutiae.

    Parameters
    ----------
    extracted, truth : Minutiae
        Minutiae in the pixels of the same image.
    tolerance : Tolerance
        Pairing tolerances and border width.
    depth : (height, width) array, optional
        Distance of each pixel from the background, in pixels. With it, true minutiae in the border, their
        partners and unpaired minutiae in the border are ignored. Minutiae in the background are spurious.
        A negative depth is ignored like the border.

    Returns
    -------
    correct, spurious : int array
        Indices into `extracted`.
    missed : int array
        Indices into `truth`.
    """
    rows, columns = assign_minutiae(extracted, truth, tolerance)[0].T
    is_counted, is_required = np.ones(len(extracted), bool), np.ones(len(truth), bool)
    if depth is not None:
        is_required = sample_grid(depth, truth.points, 1) > tolerance.border
        extracted_depth = sample_grid(depth, extracted.points, 1)
        is_counted = (extracted_depth > tolerance.border) | (extracted_depth == 0)
    correct_indices = rows[is_required[columns]]
    is_counted[rows] = is_required[columns] = False
    return correct_indices, np.flatnonzero(is_counted), np.flatnonzero(is_required)


def score_minutiae(
    extracted: Minutiae, truth: Minutiae, tolerance: Tolerance = Tolerance(), depth: np.ndarray | None = None
) -> MinutiaCounts:
    """Count the extracted, spurious and missed minutiae.

    Parameters
    ----------
    extracted, truth, tolerance, depth
        As for `find_minutia_errors`.

    Returns
    -------
    MinutiaCounts
    """
    hit_count, *error_counts = map(len, find_minutia_errors(extracted, truth, tolerance, depth))
    return MinutiaCounts(hit_count + error_counts[0], *error_counts)
