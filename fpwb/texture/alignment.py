"""The aligned descriptor: maps of ridge orientation and period, compared over translations and rotations.

Unlike paper 1's descriptor, it includes the ridge period; it weights each cell by quality, which discounts
smudges and missing areas; and it searches over translations and rotations of the probe, which tolerates
errors in the reference point.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fpwb.common import Parameters, declare_parameter
from fpwb.ridges import FieldSettings, RidgeField, reference_point
from fpwb.ridges.grids import NOMINAL_PERIOD, downsample_by_two, smooth_gaussian

_MAP_STEP = 8
_CENTER_OFFSET = 24  # px from the reference point down to the center of a grid.
#: Channels of a sampled grid, each multiplied by the cell's weight. VALUES is cos 2a, sin 2a and log period.
ENERGY, VALUES, PERIOD, WEIGHT = 0, slice(1, 4), 3, 4
# A prior of this fraction of the cells, at this distance, keeps a small overlap from having the best score.
_PRIOR_FRACTION, _PRIOR_DISTANCE = 0.008, 0.3


@dataclass(frozen=True)
class AlignedDescriptor(Parameters):
    """Settings of the descriptor of `Gallery(method="texture")`."""

    shift: float = declare_parameter(
        80.0, "Maximum error of the reference point.", label="max translation", unit="px", low=0, high=160
    )
    turn: float = declare_parameter(
        30.0, "Maximum rotation between impressions.", label="max rotation", unit="degrees", low=0, high=60
    )
    period_weight: float = declare_parameter(3.5, "Weight of log period against orientation.", low=0, high=10)
    weighted: bool = declare_parameter(True, "Weight cells by quality; otherwise background counts equally.")
    field: FieldSettings = FieldSettings()


@dataclass(frozen=True)
class Grid:
    """A disk of sample points: `diameter` points across, `spacing` px apart, smoothed by `sigma` px."""

    diameter: int
    spacing: float
    sigma: float

    @property
    def cells(self) -> np.ndarray:
        """Offset of each sample point from the reference point, as x + iy in pixels."""
        offsets = (np.arange(self.diameter) - (self.diameter - 1) / 2) * self.spacing
        square = (offsets + 1j * offsets[:, None]).ravel()
        return square[np.abs(square) <= 0.54 * self.diameter * self.spacing] + 1j * _CENTER_OFFSET


COARSE, FINE = Grid(7, 44, 14), Grid(16, 24, 0)


def compute_texture_map(field: RidgeField, descriptor: AlignedDescriptor) -> tuple[np.ndarray, np.ndarray]:
    """Return the map and its reference point. A cell is its weight times (cos 2a, sin 2a, log period, 1)."""
    weights = np.clip((field.quality - 0.25) / 0.55, 0.02, 1) * field.mask
    period = descriptor.period_weight * np.clip(np.log(field.period / NOMINAL_PERIOD), -0.35, 0.45)
    values = np.cos(2 * field.orientation), np.sin(2 * field.orientation), period
    factor, weights = (weights, weights) if descriptor.weighted else (field.mask, np.ones_like(weights))
    texture = cv2.merge([*(value * factor for value in values), weights])
    return downsample_by_two(texture), reference_point(field)


def rescale_texture_map(
    texture: np.ndarray, reference: np.ndarray, descriptor: AlignedDescriptor, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the map and reference point of the same print, enlarged by the factor `scale`."""
    scaled_map = cv2.resize(texture, None, fx=scale, fy=scale)
    period, weight = scaled_map[..., -2], scaled_map[..., -1]
    period += descriptor.period_weight * np.log(scale) * weight
    return scaled_map, (reference + 0.5) * scale - 0.5


@lru_cache(maxsize=8)
def make_poses(descriptor: AlignedDescriptor, grid: Grid) -> np.ndarray:
    """Return the candidate poses, as rows of (x, y, degrees).

    They are densest near zero translation and extend farther vertically, like reference point errors.
    """

    def make_lattice(extents: tuple[float, ...], steps: tuple[int, ...]) -> np.ndarray:
        counts = np.minimum(extents, (descriptor.shift * 0.6, descriptor.shift, descriptor.turn)) // steps
        return np.reshape(np.meshgrid(*(np.arange(-n, n + 1) for n in counts)), (3, -1)).T * steps

    if grid == COARSE:
        return make_lattice((0, 16, np.inf), (1, 16, 12))
    near_poses, sparse = make_lattice((16, 16, np.inf), (8, 8, 6)), make_lattice((np.inf,) * 3, (16, 16, 10))
    return np.unique(np.vstack([near_poses, sparse]), axis=0)


def sample_texture_map(
    texture: np.ndarray, reference: np.ndarray, grid: Grid, poses: np.ndarray = np.zeros((1, 3))
) -> np.ndarray:
    """Sample the map on the grid in each pose, as (poses, 4, cells), with angles in the grid's frame."""
    rotations = np.exp(-1j * np.radians(poses[:, 2:])).astype(np.complex64)
    origins = (poses[:, :2] + reference + 0.5) @ np.array([[1], [1j]]) / _MAP_STEP - (0.5 + 0.5j)
    points = origins.astype(np.complex64) + rotations * (grid.cells / _MAP_STEP).astype(np.complex64)
    smoothed = smooth_gaussian(texture, grid.sigma / _MAP_STEP) if grid.sigma else texture
    values = cv2.remap(smoothed, points[..., None].view(np.float32), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    values.view(np.complex64)[..., 0] *= rotations * rotations
    return np.ascontiguousarray(values.swapaxes(1, 2))


def add_energy_channel(samples: np.ndarray) -> np.ndarray:
    """Prepend the ENERGY channel: the weight times the squared norm of the three values."""
    grids = np.empty((len(samples), 5, samples.shape[2]), np.float32)
    grids[:, 1:] = samples
    values = grids[:, VALUES]
    grids[:, ENERGY] = np.einsum("ijk,ijk->ik", values, values) / (grids[:, WEIGHT] + 1e-6)
    return grids


def compute_log_periods(grids: np.ndarray, descriptor: AlignedDescriptor) -> np.ndarray:
    """Return each grid's weighted mean of log(period / NOMINAL_PERIOD)."""
    return grids[:, PERIOD].sum(axis=1) / (grids[:, WEIGHT].sum(axis=1) + 1e-6) / descriptor.period_weight


def compute_aligned_distances(probe: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return, for each reference, the minimum over the probe's poses of sum(v w |p - r|^2) / sum(v w).

    v and w are the weights of the cells p and r. Both arguments are results of `add_energy_channel`, in
    which form the two sums are matrix products.
    """
    probe = probe[np.arange(len(probe) + -len(probe) % 4) % len(probe)]  # BLAS is fastest on multiples of 4.
    factors = probe.take([WEIGHT, 1, 2, 3, ENERGY], axis=1)
    factors[:, VALUES] *= -2
    prior, distances = _PRIOR_FRACTION * probe.shape[2], np.empty(len(references), np.float32)
    for start in range(0, len(references), 1024):
        batch = references[start : start + 1024]
        sums = factors.reshape(len(probe), -1) @ batch.reshape(len(batch), -1).T + prior * _PRIOR_DISTANCE
        sums /= probe[:, WEIGHT] @ batch[:, WEIGHT].T + prior
        distances[start : start + 1024] = sums.min(axis=0)
    return np.maximum(distances, 0)
