"""Fingertip detection.

A fingertip is a wide periodic region with a smoothly varying orientation. Ruled lines and handwriting are
too narrow; text, barcodes and hatching are too straight.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

from fpwb.common import FpwbError
from fpwb.ridges.grids import NOMINAL_PERIOD, rescale_image
from fpwb.ridges.waves import BEST_PERIOD, TILE, find_dominant_waves

_STRIDE = 10
TILE_STEP = _STRIDE / BEST_PERIOD  # Distance between tiles, in ridge periods.
_FULL_PEAK_FRACTION = 0.5  # A tile with this fraction of its power in one wave has full weight.
_MIN_COHERENCE = 0.29  # Of the orientation among neighboring tiles.
# Radius of the largest inscribed disk, in ridge periods: of a region, and of a fragment to discard.
_MIN_RADIUS, _FRAGMENT_RADIUS = 7, 5.5
_MAX_HOLE_AREA = 300  # Tiles: a blot or a punched hole, but not the interior of a printed box.
_NECK_RATIO = 0.78  # A component is split where it narrows to this fraction of its width.
# Text is straight and has low clarity, so the straightness limit is the clarity plus a margin.
_MAX_STRAIGHTNESS, _STRAIGHTNESS_MARGIN, _MIN_CLARITY = 0.88, 0.33, 0.26

# A fragment of a print is near the rest (in ridge periods) and small (in tiles). Or it is stacked above or
# below the rest, so that its ridges cross the line between them; if both regions' do, it may be farther away.
_FRAGMENT_DISTANCE, _MAX_FRAGMENT_AREA = 31, 210
_MIN_STACKED_ALIGNMENT, _STACKED_DISTANCE = 0.4, 39
_ROLLED_AREA = 1000  # Tiles in a rolled print. Overlapping rolled prints have no neck between them.
_MIN_ROLLED_WIDTH = 48  # Ridge periods. A thumb with its lower phalanx has the area of two, but is narrower.

# A lower phalanx has coherent ridges, is near the tip (in ridge periods), and lies along its ridge normal.
_PHALANX_COHERENCE, _PHALANX_DISTANCE, _PHALANX_ANGLE = 0.8, 62, np.radians(35)

_MIN_RIDGE_LENGTH = 540  # Of the ridge area of two fingers, in px at 500 dpi.
# Minimum area of a whole finger, as a fraction of the largest; higher if the image border clips it.
_MIN_AREA_FRACTION, _MIN_CLIPPED_FRACTION = 0.3, 0.45


class Tiles(NamedTuple):
    """Coherence mask, ridge normal and spectral peak fraction of each image tile."""

    mask: np.ndarray  # Whether the tile's orientation is coherent with its neighbors'.
    normals: np.ndarray  # Complex doubled-angle ridge normal, as in Region.
    peak_fraction: np.ndarray  # Fraction of the tile's power in its dominant wave.


@dataclass(frozen=True, eq=False)
class Region:
    """A ridge region as a set of tiles. Positions and directions are complex, x + iy with y upward."""

    positions: np.ndarray  # Tile centers, in px.
    normals: np.ndarray  # Doubled-angle ridge normals, of length 1 for clear ridges.
    clarity: float  # Median fraction of a tile's power in its dominant wave.
    clipped: bool  # Whether the region touches the image border.

    @property
    def points(self) -> np.ndarray:
        """Tile centers, as (x, y) in the image."""
        return np.column_stack([self.positions.real, -self.positions.imag])

    @cached_property
    def centroid(self) -> complex:
        """Mean of the tile centers."""
        return complex(self.positions.mean())

    @cached_property
    def straightness(self) -> float:
        """1 if all lines are parallel or perpendicular, as in text and tables; near 0 for a whorl."""
        return abs(np.average(np.exp(2j * np.angle(self.normals)), weights=np.abs(self.normals)))

    @cached_property
    def offsets(self) -> np.ndarray:
        """Tile centers relative to the centroid, scaled to unit variance."""
        return (self.positions - self.centroid) / self.positions.std()

    @property
    def axis(self) -> complex:
        """Doubled-angle major axis, of length 0 for a disk and 1 for a line."""
        return complex(np.mean(self.offsets**2))

    def measure_alignment(self, direction: complex) -> complex:
        """Return the mean ridge normal relative to `direction`: 1 if all ridges are perpendicular to it."""
        return complex(self.normals.sum() / np.abs(self.normals).sum() * np.exp(-2j * np.angle(direction)))

    def merge_region(self, other: Region) -> Region:
        """Return a copy that also has the tiles of `other`."""
        positions = np.r_[self.positions, other.positions]
        return replace(self, positions=positions, normals=np.r_[self.normals, other.normals])


def find_regions(image: np.ndarray, period: float = NOMINAL_PERIOD) -> list[Region]:
    """Find the fingertips in a grayscale image whose ridge period is about `period` pixels."""
    return group_fingertips(find_ridge_tiles(image, period), period)


def find_ridge_tiles(image: np.ndarray, period: float) -> Tiles:
    """Analyze the image in tiles that are TILE_STEP ridge periods apart."""
    padded_image = np.pad(rescale_image(image, BEST_PERIOD / period), TILE // 2, "edge")
    waves = find_dominant_waves(padded_image, _STRIDE)
    peak_fraction = waves.peak_fraction * waves.select_periodic(0)
    normals = np.exp(2j * waves.normal) * np.minimum(peak_fraction / _FULL_PEAK_FRACTION, 1)
    smooth_grid = partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=1)
    coherence = smooth_grid(np.hypot(smooth_grid(normals.real), smooth_grid(normals.imag)))
    return Tiles(coherence > _MIN_COHERENCE, normals, peak_fraction)


def group_fingertips(tiles: Tiles, period: float) -> list[Region]:
    """Merge each curved region with its fragments, and drop straight regions and lower phalanges."""
    regions = _build_regions(tiles, period)
    tips: list[Region] = []
    for region in sorted(regions, key=lambda region: (not _is_curved(region), -len(region.positions))):
        if parents := [index for index, tip in enumerate(tips) if _is_fragment_of(region, tip, period)]:
            tips[parents[0]] = tips[parents[0]].merge_region(region)
        elif _is_curved(region):
            tips.append(region)
    return [region for region in tips if not any(_is_phalanx_of(region, tip, period) for tip in tips)]


def check_one_finger(count: int, name: str) -> None:
    """Raise FpwbError if the image `name` has a finger `count` above 1."""
    if count > 1:
        raise FpwbError(f"{name} contains {count} fingers; crop them with fpwb.find_prints or `fpwb split`.")


def count_fingers(regions: list[Region]) -> int:
    """Count the whole fingertips among regions at 500 dpi. Regions within one finger's extent count as 1."""
    max_area = max((len(region.positions) for region in regions), default=0)
    min_areas = {False: max_area * _MIN_AREA_FRACTION, True: max_area * _MIN_CLIPPED_FRACTION}
    fingers = [region for region in regions if len(region.positions) > min_areas[region.clipped]]
    if len(fingers) < 2:
        return 1
    points = np.concatenate([finger.points for finger in fingers]).astype(np.float32)
    return len(fingers) if max(cv2.minAreaRect(points)[1]) > _MIN_RIDGE_LENGTH else 1


def _build_regions(tiles: Tiles, period: float) -> list[Region]:
    """Return every wide periodic region, curved or straight."""
    mask, normals, peak_fraction = tiles
    regions = []
    for y, x in (part for component in _split_at_necks(mask) for part in _split_rolled_prints(*component)):
        is_clipped = min(y.min(), x.min(), len(mask) - 1 - y.max(), mask.shape[1] - 1 - x.max()) == 0
        positions = (x - 1j * y) * TILE_STEP * period
        regions.append(Region(positions, normals[y, x], np.median(peak_fraction[y, x]), is_clipped))
    return regions


def _split_at_necks(mask: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Return the rows and columns of each wide component, after a watershed on the distance transform."""
    from skimage.morphology import local_maxima, reconstruction  # Slow to import, and only pages need them.
    from skimage.segmentation import watershed

    holes = cv2.connectedComponents((~np.pad(mask, 1)).view(np.uint8), connectivity=4)[1].astype(int)
    is_small_hole = (np.bincount(holes.ravel()) < _MAX_HOLE_AREA)[holes] & (holes != holes[0, 0])
    solid_mask = ((holes == 0) | is_small_hole).view(np.uint8)
    depth = TILE_STEP * cv2.distanceTransform(solid_mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    # Morphological reconstruction merges the maxima that no neck separates into one plateau.
    peak_depth = reconstruction(_NECK_RATIO * depth, depth)
    plateaus = local_maxima(peak_depth) & (peak_depth > _NECK_RATIO * _FRAGMENT_RADIUS)
    _, markers = cv2.connectedComponents(plateaus.view(np.uint8))
    open_mask = cv2.morphologyEx(solid_mask, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))[1:-1, 1:-1]
    labels = watershed(-depth, markers, mask=open_mask > 0)
    return [np.nonzero(labels == label) for label in np.unique(labels[depth > _MIN_RADIUS]) if label]


def _split_rolled_prints(y: np.ndarray, x: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split a component with the size of a row of rolled prints into equal parts along its major axis."""
    _, sides, degrees = cv2.minAreaRect(np.column_stack([x, y]).astype(np.float32))
    print_count = round(min(len(x) / _ROLLED_AREA, max(sides) / max(min(sides), 1)))
    if print_count < 2 or min(sides) * TILE_STEP < _MIN_ROLLED_WIDTH:
        return [(y, x)]
    angle = np.radians(degrees + 90 * (sides[1] > sides[0]))
    order = np.argsort(x * np.cos(angle) + y * np.sin(angle))
    return [(y[indices], x[indices]) for indices in np.array_split(order, print_count)]


def _is_curved(region: Region) -> bool:
    """Test whether a region has clear ridges that are less straight than text."""
    max_straightness = min(region.clarity + _STRAIGHTNESS_MARGIN, _MAX_STRAIGHTNESS)
    return region.clarity > _MIN_CLARITY and region.straightness < max_straightness


def _is_fragment_of(region: Region, tip: Region, period: float) -> bool:
    """Test whether a smudge or text line separated `region` from `tip`, as opposed to an adjacent finger."""
    offset = tip.centroid - region.centroid
    alignments = region.measure_alignment(offset).real, tip.measure_alignment(offset).real
    is_stacked = max(alignments) > _MIN_STACKED_ALIGNMENT
    max_distance = period * (_STACKED_DISTANCE if is_stacked and min(alignments) > 0 else _FRAGMENT_DISTANCE)
    is_candidate = is_stacked or len(region.positions) < _MAX_FRAGMENT_AREA or not _is_curved(region)
    return is_candidate and abs(offset) < max_distance


def _is_phalanx_of(region: Region, tip: Region, period: float) -> bool:
    """Test whether `region` is a lower phalanx of the finger that ends in `tip`."""
    offset = tip.centroid - region.centroid
    alignment, is_near = region.measure_alignment(offset), abs(offset) < _PHALANX_DISTANCE * period
    is_transverse = abs(alignment) > _PHALANX_COHERENCE and abs(np.angle(alignment)) / 2 < _PHALANX_ANGLE
    return is_transverse and is_near and region.straightness > max(tip.straightness, 0.5)
