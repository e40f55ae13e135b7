"""Crop the fingertips on a page: upright, on a blank background, and in reading order.

As in `core.regions`, coordinates and directions are complex numbers x + iy, with y upward.
"""

from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np

from fpwb.core.isolation import BACKGROUND_QUANTILE
from fpwb.core.regions import Region
from fpwb.ridges.grids import smooth_gaussian

type Corners = tuple[tuple[float, float], ...]
UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64)  # Clockwise from the top left.

_CARDINAL_DIRECTIONS = np.array([1j, -1, -1j, 1])  # Up, left, down and right.
UPRIGHT_PRIOR = 0.9  # Score needed to rotate a page. One print contributes about 0.7.
_AXIS_WEIGHT = 0.7
# A plain impression is elongated and narrow (in ridge periods). A rolled one has no reliable major axis.
_MIN_ELONGATION, _MAX_PLAIN_WIDTH = 0.3, 48
_MIN_TILT, _MAX_TILT = np.radians([10, 50])  # A smaller tilt is negligible, and a larger one unreliable.
_MAX_ROW_OFFSET = 1.3  # Vertical offset between neighbors in a row, in print heights. Slaps approach it.
_FEATHER_SIGMA = 1.0  # Of the transition to the background, in ridge periods.


class Crop(NamedTuple):
    """Image of a print, and the (x, y) page coordinates of its corners, clockwise from the top left."""

    image: np.ndarray
    corners: Corners


def crop_regions(
    page: np.ndarray,
    regions: list[Region],
    period: float,
    margin: float = 6,
    upright_prior: float = UPRIGHT_PRIOR,
) -> list[Crop]:
    """Crop each region with a `margin` in ridge periods, which includes ridges too faint to be detected."""
    page_up, crops = _estimate_page_direction(regions, upright_prior), []
    for region in _sort_regions(regions, page_up):
        neighbors = [other for other in regions if other is not region]
        direction = _estimate_finger_direction(region, page_up, period)
        crops.append(_crop_region(page, region, neighbors, direction, period, margin))
    return crops


def estimate_tip_direction(region: Region) -> complex:
    """Estimate the direction of the fingertip, where ridges are tangent to the outline.

    The estimate combines three rotation-equivariant moments of the orientation field. The weights are a
    least-squares fit to a unit vector toward the tip. The error exceeds 60 degrees for one print in ten.
    """
    field, radius = region.normals / np.abs(region.normals).mean(), np.abs(region.offsets)
    bearings = np.exp(1j * np.angle(region.offsets))
    tangency = np.average(field / bearings, weights=radius)
    divergence = np.average(field.conj() * bearings**3, weights=radius**4)
    elongation = region.axis.conjugate() * np.mean(field * bearings)
    return complex(1.2 * tangency + 1.45 * divergence - 2.6 * elongation)


def _estimate_page_direction(regions: list[Region], upright_prior: float) -> complex:
    """Return the cardinal direction in which most fingers point."""
    tip_sum, axis_sum = sum(map(estimate_tip_direction, regions)), sum(region.axis for region in regions)
    scores = (tip_sum / _CARDINAL_DIRECTIONS + _AXIS_WEIGHT * axis_sum / _CARDINAL_DIRECTIONS**2).real
    return complex(_CARDINAL_DIRECTIONS[np.argmax(scores + [upright_prior, 0, 0, 0])])


def _estimate_finger_direction(region: Region, page_up: complex, period: float) -> complex:
    """Return the major axis of a tilted plain impression, and otherwise `page_up`."""
    tilt = np.angle(region.axis / page_up**2) / 2
    direction = page_up * np.exp(1j * tilt)
    width = np.ptp((region.positions / direction).imag)
    is_plain = abs(region.axis) > _MIN_ELONGATION and width < _MAX_PLAIN_WIDTH * period
    return direction if is_plain and _MIN_TILT < abs(tilt) < _MAX_TILT else page_up


def _sort_regions(regions: list[Region], up: complex) -> list[Region]:
    """Sort into reading order. Rows are built greedily, by linking each region to its right neighbor."""
    points = [region.positions * 1j / up for region in regions]
    centers = [tiles.mean() for tiles in points]
    sizes = [(np.ptp(tiles.real), np.ptp(tiles.imag)) for tiles in points]
    links = []
    for left, right in permutations(range(len(regions)), 2):
        offset, (width, height) = centers[right] - centers[left], np.maximum(sizes[left], sizes[right])
        if offset.real > width / 3 and abs(offset.imag) < _MAX_ROW_OFFSET * height:
            links.append((np.hypot(offset.real, 2 * offset.imag), left, right))
    rows = [[index] for index in range(len(regions))]
    for _, left, right in sorted(links):
        left_row, right_row = (next(row for row in rows if index in row) for index in (left, right))
        if left_row[-1] == left and right_row[0] == right:
            rows.remove(right_row)
            left_row += right_row
    rows.sort(key=lambda row: -np.mean([centers[index].imag for index in row]))
    return [regions[index] for row in rows for index in row]


def _crop_region(
    page: np.ndarray, region: Region, others: list[Region], up: complex, period: float, margin: float
) -> Crop:
    phasor = 1j / up
    rotation = np.array([(phasor.real, phasor.imag), (-phasor.imag, phasor.real)])
    points, padding = region.points @ rotation.T, (max(margin, 0) + 2 * _FEATHER_SIGMA) * period
    origin = np.floor(points.min(axis=0) - padding)  # An integer, so that an upright print is not resampled.
    size = np.ceil(points.max(axis=0) + padding - origin).astype(int)
    warp = np.column_stack([rotation, -origin])
    image = cv2.warpAffine(page, warp, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    distance = _compute_distance([points - origin], image.shape)
    other_distance = _compute_distance([other.points @ rotation.T - origin for other in others], image.shape)
    page_mask = _fill_hulls([(UNIT_SQUARE * page.shape[::-1]) @ rotation.T - origin], image.shape)
    mask = (distance <= margin * period) & (distance <= other_distance) & page_mask
    background = np.quantile(image, BACKGROUND_QUANTILE)
    alpha = smooth_gaussian(mask.astype(np.float32), _FEATHER_SIGMA * period)
    corners = (UNIT_SQUARE * (size - 1) + origin) @ rotation
    return Crop(np.rint(background + (image - background) * alpha).astype(np.uint8), as_corners(corners))


def _fill_hulls(point_sets: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return a uint8 mask of the union of the convex hulls."""
    mask = np.zeros(shape, np.uint8)
    for points in point_sets:
        cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32)), 1)
    return mask


def _compute_distance(point_sets: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Compute the signed distance to the convex hulls, which is negative inside them."""
    mask = _fill_hulls(point_sets, shape)
    return cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) - cv2.distanceTransform(mask, cv2.DIST_L2, 3)


def as_corners(corners: np.ndarray) -> Corners:
    """Convert a (4, 2) array to tuples, rounded to 0.1 pixel."""
    return tuple((round(x, 1), round(y, 1)) for x, y in corners.tolist())
