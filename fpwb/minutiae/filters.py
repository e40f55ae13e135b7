"""Filters for spurious minutiae, each named for its defect. Border, broken ridge and bridge are paper 2's."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import cv2
import numpy as np
from scipy.spatial import cKDTree

from fpwb.common import FpwbError, Parameters, check_minimum, check_type, declare_parameter
from fpwb.core import BIFURCATION, ENDING, Minutiae
from fpwb.core.minutiae import OTHER
from fpwb.minutiae.detection import Candidates
from fpwb.ridges import RidgeField
from fpwb.ridges.grids import STEP

#: The reasons for rejecting a candidate. Index 0 means that it was kept.
REASONS = ("", "crossing", "border", "broken ridge", "bridge", "spur", "low quality", "your filter")
CUSTOM_FILTER = REASONS.index("your filter")

_declare_length = partial(declare_parameter, unit="px", low=0, high=40)


@dataclass(frozen=True, eq=False, kw_only=True)
class RatedCandidates(Minutiae):
    """The input of a filter function: the candidates as Minutiae at 500 dpi, with their quality.

    Attributes
    ----------
    curve_ends : Candidates
        All of the print's candidates, with the curves that connect them.
    rows : (n,) int array
        Each row's index in `curve_ends`.
    enhanced : (height, width) float32 array
        The enhanced image.
    ridges : RidgeField
    """

    curve_ends: Candidates = field(repr=False)
    rows: np.ndarray = field(repr=False)
    enhanced: np.ndarray = field(repr=False)
    ridges: RidgeField = field(repr=False)

    def __getitem__(self, rows: np.ndarray | slice | list[int] | int) -> Self:
        return replace(super().__getitem__(rows), rows=np.ravel(self.rows[rows]))


@dataclass(frozen=True)
class FilterSettings(Parameters):
    """The threshold of each filter. A threshold of 0 disables its filter."""

    border: float = _declare_length(11.0, "Minimum distance from the foreground's hull.", high=60, paper=14.0)
    broken_ridge: float = _declare_length(7.0, "Closer opposed endings are a gap in one ridge.", paper=20.0)
    facing: float = declare_parameter(
        45.0, "Angle tolerance for opposed endings.", label="break angle", unit="degrees", low=0, high=90
    )
    bridge: float = _declare_length(6.0, "Closer bifurcations are a bridge between two ridges.", paper=12.0)
    spur: float = _declare_length(6.0, "Both ends of a shorter branch are spurious.", paper=0.0)
    low_quality: float = declare_parameter(
        0.25, "Most minutiae of lower quality are spurious.", label="min quality", low=0, high=1, paper=0.0
    )


def compute_hull_depth(points: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return each point's signed distance inside the convex hull of the foreground, in pixels."""
    if not mask.any():
        return np.zeros(len(points))
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.convexHull(np.concatenate(contours))[:, 0] @ (STEP, STEP * 1j) + (STEP - 1) / 2 * (1 + 1j)
    sides = np.roll(corners, -1) - corners
    depths = (((points @ (1, 1j))[:, None] - corners) * np.conj(sides) / (np.abs(sides) + 1e-9)).imag
    return depths.min(axis=1) + STEP / 2


def _find_close_pairs(candidates: Candidates, kind: int, max_distance: float) -> np.ndarray:
    """Return the index pairs of this `kind` within `max_distance`, closest first."""
    check_minimum(0.0, max_distance=max_distance)
    indices = np.flatnonzero(candidates.kinds == kind)
    pairs = indices[cKDTree(candidates.points[indices]).query_pairs(max_distance, output_type="ndarray")]
    offsets = candidates.points[pairs[:, 0]] - candidates.points[pairs[:, 1]]
    return pairs[np.argsort(np.hypot(*offsets.T), kind="stable")]


def find_broken_ridges(candidates: Candidates, max_distance: float, tolerance_deg: float) -> np.ndarray:
    """Find pairs of close endings whose ridges lead away from each other, as at a gap in one ridge.

    Parameters
    ----------
    candidates : Candidates
    max_distance : float
        Maximum gap, in pixels.
    tolerance_deg : float
        Maximum deviation of the two directions from opposite, in degrees from 0 to 180.

    Returns
    -------
    (n, 2) int array
        Candidate indices, closest pair first.
    """
    if not 0 <= tolerance_deg <= 180:
        raise FpwbError(f"tolerance_deg must be from 0 to 180; got {tolerance_deg!r}.")
    pairs = _find_close_pairs(candidates, ENDING, max_distance)
    angle_a, angle_b = candidates.angles[pairs.T]
    dx, dy = (candidates.points[pairs[:, 0]] - candidates.points[pairs[:, 1]]).T
    bearing = np.arctan2(-dy, dx)
    is_opposed = -np.cos(angle_a - angle_b) >= np.cos(np.radians(tolerance_deg))
    return pairs[is_opposed & (np.cos(angle_a - bearing) > np.cos(angle_b - bearing))]


def find_bridges(candidates: Candidates, max_distance: float) -> np.ndarray:
    """Find pairs of close bifurcations, as at a bridge between two ridges.

    Parameters
    ----------
    candidates : Candidates
    max_distance : float
        In pixels.

    Returns
    -------
    (n, 2) int array
        Candidate indices, closest pair first.
    """
    return _find_close_pairs(candidates, BIFURCATION, max_distance)


def find_spurs(candidates: Candidates, max_length: float) -> np.ndarray:
    """Find pairs of an ending and a bifurcation that a short curve connects.

    Parameters
    ----------
    candidates : Candidates
    max_length : float
        Maximum arc length of the curve, in pixels.

    Returns
    -------
    (n, 2) int array
        Candidate indices.
    """
    check_minimum(0.0, max_length=max_length)
    kinds = np.sort(candidates.kinds[candidates.links], axis=1)
    return candidates.links[(kinds == (ENDING, BIFURCATION)).all(axis=1) & (candidates.lengths <= max_length)]


def apply_filters(
    candidates: Candidates, quality: np.ndarray, mask: np.ndarray, settings: FilterSettings = FilterSettings()
) -> np.ndarray:
    """Return, for each candidate, the index in REASONS of the first filter that rejects it, or 0.

    A defect creates spurious minutiae in pairs, and a candidate belongs to at most one rejected pair.
    """
    reasons = np.where(candidates.kinds == OTHER, REASONS.index("crossing"), 0)

    def reject_values(reason: str, threshold: float, values: np.ndarray) -> None:
        if threshold:
            reasons[(reasons == 0) & (values < threshold)] = REASONS.index(reason)

    def reject_pairs(reason: str, threshold: float, pairs: np.ndarray) -> None:
        for i, j in pairs.tolist() if threshold else ():
            if not (reasons[i] or reasons[j]):
                reasons[i] = reasons[j] = REASONS.index(reason)

    reject_values("border", settings.border, compute_hull_depth(candidates.points, mask))
    reject_pairs("spur", settings.spur, find_spurs(candidates, settings.spur))
    gaps = find_broken_ridges(candidates, settings.broken_ridge, settings.facing)
    reject_pairs("broken ridge", settings.broken_ridge, gaps)
    reject_pairs("bridge", settings.bridge, find_bridges(candidates, settings.bridge))
    reject_values("low quality", settings.low_quality, quality)
    return reasons


def passes_filters(candidates: RatedCandidates, settings: FilterSettings = FilterSettings()) -> np.ndarray:
    """Apply the built-in filters, as a function for `Extractor(filters=...)`.

    Parameters
    ----------
    candidates : RatedCandidates
        A filter function's argument, or a subset. Defects are detected among all of the print's candidates,
        so `passes_filters(candidates[mask])` equals `passes_filters(candidates)[mask]`.
    settings : FilterSettings

    Returns
    -------
    (n,) bool array
        True for each candidate that is kept.
    """
    check_type(candidates, "candidates", RatedCandidates)
    quality = np.zeros(len(candidates.curve_ends), np.float32)
    quality[candidates.rows] = candidates.quality
    reasons = apply_filters(candidates.curve_ends, quality, candidates.ridges.mask, settings)
    return reasons[candidates.rows] == 0
