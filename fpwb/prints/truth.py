"""The ground truth of a synthetic print."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from fpwb.prints.orientation_model import as_points, as_rows
from fpwb.ridges.grids import smooth_gaussian

BLOCK_SIZE = 4  # px
_HARMONIC_SIGMA, _PERIOD_SIGMA = 1.5, 10.0  # px: to remove a square wave's harmonics, and of the window


@dataclass(frozen=True, eq=False)
class Truth:
    """Ground truth of one image, in its pixel coordinates. Only points inside `mask` are listed.

    Parameters
    ----------
    pattern : str
        Pattern class, or "" for an exact pattern.
    cores, deltas : (n, 2) float32 array
        Singular points as (x, y) rows.
    minutiae : (n, 5) float32 array
        Rows of x, y, angle_deg, kind (0 ending, 1 bifurcation) and quality (always 1).
    mask : (height, width) bool array
        Foreground mask.
    block_orientation : ndarray
        Ridge orientation in radians at the center of each 4 x 4 block.
    ridges : (height, width) bool array
        The noise-free ridges; false in the background.
    minutia_ids : (n,) int array
        Identifier of each row of `minutiae`, equal in all impressions of the finger.
    pose : (x, y, angle_deg)
        Position of the finger's center, and the finger's counter-clockwise rotation from upright, from -180
        to 180 degrees. It excludes the elastic distortion.
    """

    pattern: str
    cores: np.ndarray = field(repr=False)
    deltas: np.ndarray = field(repr=False)
    minutiae: np.ndarray = field(repr=False)
    mask: np.ndarray = field(repr=False)
    block_orientation: np.ndarray = field(repr=False)
    ridges: np.ndarray = field(repr=False)
    minutia_ids: np.ndarray = field(repr=False)
    pose: tuple[float, float, float] = field(repr=False)

    @cached_property
    def orientation(self) -> np.ndarray:
        """Ridge orientation at each pixel, in radians in [0, pi), counter-clockwise on screen."""
        angles, (height, width) = 2 * self.block_orientation.astype(np.float32), self.mask.shape
        sine, cosine = upsample_blocks(np.sin(angles)), upsample_blocks(np.cos(angles))
        return (np.arctan2(-sine, -cosine)[:height, :width] / 2 + np.pi / 2) % np.pi

    @cached_property
    def period(self) -> np.ndarray:
        """Ridge period at each pixel, in pixels, measured on `ridges`. NaN in the background.

        For a sinusoid, the energy of adjacent differences along an axis is 4 sin^2(k / 2) times its energy.
        """
        wave = smooth_gaussian(2 * self.ridges.astype(np.float32) - 1, _HARMONIC_SIGMA)
        weights = cv2.erode(self.mask.astype(np.float32), np.ones((9, 9)), borderValue=(0,))
        signals = wave, np.diff(wave, axis=0, prepend=0), np.diff(wave, axis=1, prepend=0)
        energy, *differences = (smooth_gaussian(weights * signal**2, _PERIOD_SIGMA) for signal in signals)
        with np.errstate(invalid="ignore", divide="ignore"):
            wavenumber = np.hypot(*2 * np.arcsin(np.sqrt(np.divide(differences, 4 * energy))))
            return np.where(self.mask, 2 * np.pi / wavenumber, np.nan).astype(np.float32)


def transform_truth(truth: Truth, factor: complex, offset: complex, shape: tuple[int, ...]) -> Truth:
    """Return the truth of an image of this `shape`, in which each point z has moved to factor z + offset."""

    def warp_mask(mask: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(mask * np.uint8(255), make_affine_matrix(factor, offset), shape[::-1]) > 127

    def transform_rows(rows: np.ndarray) -> np.ndarray:
        return np.c_[as_rows(factor * as_points(rows) + offset), rows[:, 2:]]

    mask, angle_deg = warp_mask(truth.mask), -float(np.angle(factor, deg=True))
    minutiae = transform_rows(np.c_[truth.minutiae, truth.minutia_ids])
    minutiae[:, 2] = (minutiae[:, 2] + angle_deg) % 360
    minutiae, origin = select_foreground_rows(minutiae, mask), factor * complex(*truth.pose[:2]) + offset
    block_offset = (offset + (factor - 1) * (1 + 1j) * (BLOCK_SIZE - 1) / 2) / BLOCK_SIZE
    vectors = np.dstack([np.cos(2 * truth.block_orientation), np.sin(2 * truth.block_orientation)])
    matrix, size = make_affine_matrix(factor, block_offset), [-(-n // BLOCK_SIZE) for n in shape[::-1]]
    vectors = cv2.warpAffine(vectors, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    return replace(
        truth,
        cores=select_foreground_rows(transform_rows(truth.cores), mask),
        deltas=select_foreground_rows(transform_rows(truth.deltas), mask),
        minutiae=minutiae[:, :5],
        mask=mask,
        block_orientation=(np.arctan2(vectors[..., 1], vectors[..., 0]) / 2 + np.radians(angle_deg)) % np.pi,
        ridges=warp_mask(truth.ridges),
        minutia_ids=minutiae[:, 5].astype(int),
        pose=(origin.real, origin.imag, (truth.pose[2] + angle_deg + 180) % 360 - 180),
    )


def make_affine_matrix(factor: complex, offset: complex) -> np.ndarray:
    """Return the 2 x 3 matrix of the similarity transform from z = x + iy to factor z + offset."""
    rows = [factor.real, -factor.imag, offset.real], [factor.imag, factor.real, offset.imag]
    return np.array(rows, float)


def upsample_blocks(blocks: np.ndarray) -> np.ndarray:
    """Interpolate per-block values to pixels, bilinearly."""
    return cv2.resize(blocks.astype(np.float32), None, fx=BLOCK_SIZE, fy=BLOCK_SIZE)


def select_foreground_rows(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the rows whose first two values, x and y, are inside `mask`."""
    x, y = np.rint(rows[:, :2]).astype(int).T
    in_bounds = (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])
    return rows[in_bounds][mask[y[in_bounds], x[in_bounds]]].astype(np.float32)
