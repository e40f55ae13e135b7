"""The matcher's template: minutiae and a ridge map at 500 dpi, with the features derived from them."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from fpwb.common import FpwbError, NoRidgesError, kernel
from fpwb.core import Minutiae
from fpwb.core.formats.contents import check_spacing, compute_area_per_minutia
from fpwb.minutiae.matching import ridge_map
from fpwb.minutiae.matching.attachment import MIN_RELIABILITY, standardize_ridge_map
from fpwb.minutiae.matching.cylinder_code import ANGLE, KIND, RELIABILITY, X, Y, encode_cylinders
from fpwb.minutiae.matching.patches import PatchSource, unpack_descriptors
from fpwb.minutiae.matching.ridge_map import PERIOD, QUALITY, MappedMinutiae, get_patch_source, get_ridge_map

MIN_MINUTIAE, MAX_MINUTIAE = 4, 250
_MIN_FOREGROUND_CELLS = 64  # of the ridge map, required of a print with fewer than MIN_MINUTIAE
_NOMINAL_RELIABILITY = 0.7
_MAX_EXTENT = 16384  # px at 500 dpi: the coordinate range of ISO and ANSI templates


@dataclass(frozen=True, eq=False)
class Template:
    """The matcher's representation of a print, at 500 dpi. Create it with `prepare_template`.

    Attributes
    ----------
    minutiae : (n, 5) float32 array
        x and y in pixels, direction in radians clockwise on screen, kind, and reliability from 0 to 1.
    ridges : (rows, columns, planes) uint8 array
        The ridge map or, for a minutiae-only template, a mask of the minutiae's convex hull.
    guessed_dpi : float or None
        The print's resolution if that is an estimate, else None.
    patches : callable or None
        The source of patch descriptors.
    poses : (n, 3) float32 array or None
        The argument of `patches`: the minutiae's x, y and direction in the uncropped image.
    """

    minutiae: np.ndarray = field(repr=False)
    ridges: np.ndarray = field(repr=False)
    guessed_dpi: float | None = None
    patches: PatchSource | None = field(default=None, repr=False)
    poses: np.ndarray | None = field(default=None, repr=False)
    _variants: dict[tuple[str, float], Template] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.minutiae.flags.writeable = self.ridges.flags.writeable = False

    @cached_property
    def cylinders(self) -> np.ndarray:
        """The minutiae's local descriptors, as packed bits."""
        return encode_cylinders(self.minutiae, self.ridges)

    @cached_property
    def descriptors(self) -> tuple[np.ndarray, np.ndarray]:
        """The minutiae's unpacked patch descriptors. Only inconclusive comparisons need them."""
        assert self.patches and self.poses is not None
        return unpack_descriptors(self.patches(self.poses))

    @cached_property
    def detail(self) -> np.ndarray:
        """Distinctiveness of the ridges in each cell of the ridge map, from 0 to 1."""
        return ridge_map.compute_detail_map(self.ridges)

    @cached_property
    def has_phases(self) -> bool:
        """Whether the ridge map has the phase plane that elastic refinement needs."""
        return self.ridges.shape[2] > ridge_map.PHASE

    @cached_property
    def cell_count(self) -> int:
        """Number of foreground cells in the ridge map."""
        return int(np.count_nonzero(self.ridges[..., QUALITY]))

    @cached_property
    def quality(self) -> float:
        """Mean reliability of the minutiae."""
        return fmean(self.minutiae[:, RELIABILITY].tolist())

    @cached_property
    def period(self) -> float:
        """Quality-weighted mean ridge period, in the map's unit; 0 for a minutiae-only template."""
        weights = np.square(self.ridges[..., QUALITY], dtype=float)
        return float((weights * self.ridges[..., PERIOD]).sum() / (weights.sum() + 1))

    @cached_property
    def spacing(self) -> float:
        """Typical distance between minutiae, in pixels: about 38 on a finger."""
        return compute_area_per_minutia(self.minutiae[:, :ANGLE]) ** 0.5

    @cached_property
    def sort_key(self) -> tuple[int, bytes, bytes]:
        """Content-based key that fixes the order of a comparison, which makes scores symmetric."""
        return len(self.minutiae), self.minutiae.tobytes(), self.ridges.tobytes()

    def rescale(self, scale: float) -> Template:
        """Return the template enlarged by the factor `scale`."""
        if ("scale", scale) not in self._variants:
            minutiae = self.minutiae * np.array([scale, scale, 1, 1, 1], np.float32)
            ridges = ridge_map.rescale_ridge_map(self.ridges, scale)
            self._variants["scale", scale] = Template(minutiae, ridges, self.guessed_dpi)
        return self._variants["scale", scale]

    def select_best_minutiae(self, count: int) -> Template:
        """Return the template with only its `count` most reliable minutiae, for matching without patches."""
        if len(self.minutiae) > count and ("count", count) not in self._variants:
            rows = np.argsort(-self.minutiae[:, RELIABILITY], kind="stable")[:count]
            self._variants["count", count] = Template(self.minutiae[rows], self.ridges, self.guessed_dpi)
        return self._variants.get(("count", count), self)


# Minutiae are immutable, so a template is cached for their lifetime. The index is `minutiae_only`.
_caches: list[WeakKeyDictionary[Minutiae, Template]] = [WeakKeyDictionary(), WeakKeyDictionary()]


def prepare_template(minutiae: Minutiae | Template, minutiae_only: bool = False) -> Template:
    """Return the cached template of `minutiae`. `match` calls this implicitly.

    Parameters
    ----------
    minutiae : Minutiae or Template
        A Template is returned unchanged.
    minutiae_only : bool
        Omit the ridge map, as `Matcher(minutiae_only=True)` does.

    Returns
    -------
    Template

    Raises
    ------
    NoRidgesError
        If there are fewer than 4 minutiae, except in a fragment with a ridge map.
    """
    if isinstance(minutiae, Template):
        return minutiae
    if not isinstance(minutiae, Minutiae):
        raise FpwbError(f"A {type(minutiae).__name__} cannot be matched; pass Minutiae (extract_minutiae).")
    cache = _caches[minutiae_only]
    return cache.get(minutiae) or cache.setdefault(minutiae, _build_template(minutiae, minutiae_only))


def is_matchable(minutiae: Minutiae) -> bool:
    """Return whether there are at least MIN_MINUTIAE minutiae, or one and a ridge map of sufficient area."""
    if len(minutiae) >= MIN_MINUTIAE or len(minutiae) == 0:
        return len(minutiae) > 0
    return bool(np.count_nonzero(get_ridge_map(minutiae)[..., QUALITY]) >= _MIN_FOREGROUND_CELLS)


def check_matchable(minutiae: Minutiae, name: str) -> None:
    """Raise NoRidgesError, citing `name`, unless `is_matchable(minutiae)`."""
    if not is_matchable(minutiae):
        raise NoRidgesError(f"{name} has {len(minutiae)} minutiae, but matching needs {MIN_MINUTIAE}.")


def select_template_rows(minutiae: Minutiae) -> np.ndarray:
    """Return the indices of the minutiae that enter a template: the MAX_MINUTIAE of highest quality."""
    return np.sort(np.argsort(-minutiae.quality, kind="stable")[:MAX_MINUTIAE])


def compute_poses(minutiae: Minutiae) -> np.ndarray:
    """Return the poses of the minutiae that enter a template, as a PatchSource takes them."""
    return _standardize_table(minutiae.table[select_template_rows(minutiae)], 500 / minutiae.dpi)[:, :KIND]


def _build_template(minutiae: Minutiae, minutiae_only: bool) -> Template:
    check_matchable(minutiae, minutiae.name)
    minutiae = minutiae if minutiae_only else standardize_ridge_map(minutiae)
    rows, ridges = select_template_rows(minutiae), get_ridge_map(minutiae)
    table = _standardize_table(minutiae.table[rows], 500 / minutiae.dpi)
    points, guessed_dpi = table[:, :ANGLE], minutiae.dpi if minutiae.dpi_guessed else None
    if ridges.size and not minutiae_only:  # Crop the map to the foreground plus one cell.
        table[:, RELIABILITY] *= minutiae.quality_gain if isinstance(minutiae, MappedMinutiae) else 1
        left, top, width, height = cv2.boundingRect(cv2.extractChannel(ridges, QUALITY))
        poses, ridges = table[:, :KIND].copy(), ridges[top : top + height + 1, left : left + width + 1].copy()
        points -= np.array([left, top], np.float32) * ridge_map.MAP_STEP
        return Template(table, ridges, guessed_dpi, get_patch_source(minutiae), poses)
    if not (np.isfinite(table).all() and np.ptp(points, axis=0).max() < _MAX_EXTENT):
        raise FpwbError(f"{minutiae.name} spans over {_MAX_EXTENT} px at 500 dpi; check its x, y and dpi.")
    if not ridges.size:  # Minutiae from an image are in pixels, however close they are.
        check_spacing(minutiae.points[rows], minutiae.dpi, minutiae.name)
    # Quality scales differ between extractors.
    table[:, RELIABILITY] *= _NOMINAL_RELIABILITY / table[:, RELIABILITY].mean()
    points += ridge_map.HULL_MARGIN - points.min(axis=0)
    return Template(table, ridge_map.make_hull_map(points), guessed_dpi)


@kernel
def _standardize_table(table: np.ndarray, scale: float) -> np.ndarray:
    """Convert rows of `Minutiae.table`, in place, to rows of `Template.minutiae`."""
    for row in table:
        row[X], row[Y] = (row[X] + 0.5) * scale - 0.5, (row[Y] + 0.5) * scale - 0.5
        row[ANGLE] = -np.radians(row[ANGLE])
        row[RELIABILITY] = min(max(row[RELIABILITY], MIN_RELIABILITY), 1)
    return table
