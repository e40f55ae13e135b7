"""Minutia detection by paper 2's rule: the endpoint of one curve is an ending, and of three a bifurcation."""

from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import map_coordinates

from fpwb.common import check_minimum, check_type
from fpwb.core import BIFURCATION, ENDING
from fpwb.core.minutiae import OTHER
from fpwb.minutiae.principal.graph import Graph, compute_opposite_angles

_MAX_TIP_DISTANCE = 12  # px


@dataclass(frozen=True, eq=False)
class Candidates:
    """The endpoints and junctions of a skeleton, before filtering, at 500 dpi.

    Attributes
    ----------
    points : (n, 2) float32 array
        x and y, in pixels.
    angles : (n,) float array
        Directions in radians, counter-clockwise on screen.
    kinds : (n,) int array
        ENDING, BIFURCATION, or OTHER for a crossing of four curves.
    links : (m, 2) int array
        Indices of the two candidates that each open curve connects.
    lengths : (m,) float array
        Arc length of each of those curves, in pixels.
    """

    points: np.ndarray = field(repr=False)
    angles: np.ndarray = field(repr=False)
    kinds: np.ndarray = field(repr=False)
    links: np.ndarray = field(repr=False)
    lengths: np.ndarray = field(repr=False)

    def __len__(self) -> int:
        return len(self.points)

    def find_short_ridges(self, max_length: float) -> np.ndarray:
        """Return the index pairs of endings that one curve of at most `max_length` pixels connects."""
        return self.links[(self.kinds[self.links] == ENDING).all(axis=1) & (self.lengths <= max_length)]

    def find_enclosures(self, max_length: float) -> np.ndarray:
        """Return the index pairs of bifurcations that are connected by two curves of at most `max_length`."""
        pairs, counts = np.unique(np.sort(self.links[self.lengths <= max_length]), axis=0, return_counts=True)
        return pairs[counts > 1]


def find_candidates(graph: Graph, direction_length: float) -> Candidates:
    """Find the endings, bifurcations and crossings of a skeleton.

    Parameters
    ----------
    graph : Graph
        The skeleton.
    direction_length : float
        Arc length over which a curve's direction is measured, in pixels.

    Returns
    -------
    Candidates
    """
    check_type(graph, "graph", Graph)
    check_minimum(0.0, direction_length=direction_length)
    curves = graph.curves
    open_curves = np.flatnonzero(graph.degree[curves.ends[:, 0]] != 2)
    ends = curves.ends[open_curves].ravel()
    vertices, inverse, counts = np.unique(ends, return_inverse=True, return_counts=True)
    order, links = np.argsort(inverse, kind="stable"), inverse.reshape(-1, 2)
    targets = curves.interpolate_points(open_curves[order // 2], order % 2, direction_length)
    steps = targets - graph.points[ends[order]]
    directions = np.arctan2(-steps[:, 1], steps[:, 0])

    starts = np.cumsum(counts) - counts
    angles, is_bifurcation = directions[starts], counts == 3
    triples = directions[starts[is_bifurcation, None] + np.arange(3)]
    is_branch = np.arange(3) != compute_opposite_angles(triples).argmin(axis=1)[:, None]
    angles[is_bifurcation] = np.angle((np.exp(1j * triples) * is_branch).sum(axis=1))
    kinds = np.where(counts == 1, ENDING, np.where(is_bifurcation, BIFURCATION, OTHER))
    return Candidates(graph.points[vertices], angles, kinds, links, curves.lengths[open_curves])


def move_to_valley_tips(candidates: Candidates, enhanced: np.ndarray) -> np.ndarray:
    """Return the candidates' points, with each bifurcation moved to the valley ending between its branches.

    The curves meet about half a ridge period before that point. After the move, a minutia has the same
    position whether finger pressure makes it an ending or a bifurcation.
    """
    rows, points = np.flatnonzero(candidates.kinds == BIFURCATION), candidates.points.copy()
    directions = np.column_stack([np.cos(candidates.angles[rows]), -np.sin(candidates.angles[rows])])
    path = points[rows, None] + np.arange(_MAX_TIP_DISTANCE + 1)[:, None] * directions[:, None]
    is_valley = map_coordinates(enhanced, path.T[::-1], order=1).T <= 0
    points[rows] += directions * np.where(is_valley.any(axis=1), is_valley.argmax(axis=1) - 0.5, 0)[:, None]
    return points
