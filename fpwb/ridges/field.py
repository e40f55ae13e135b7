"""The ridge field: foreground mask, orientation, period, coherence and quality."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fpwb.common import FpwbError, PathLike, check_array, freeze_array
from fpwb.ridges.estimation import FieldEstimator, FieldSettings
from fpwb.ridges.grids import NOMINAL_PERIOD, STEP, resample_to_grid, smooth_gaussian
from fpwb.ridges.orientation import compute_orientation

_STRAIGHTNESS_SIGMA = 5.2  # px.


@dataclass(frozen=True, eq=False)
class RidgeField:
    """Local ridge properties of an image, on a grid of 4 px cells.

    The arrays are read-only; `dataclasses.replace` makes a modified copy.

    Parameters
    ----------
    normalised : (height, width) float32 array
        Contrast-normalized image, with positive ridges.
    mask : (rows, columns) bool array
        Foreground cells.
    orientation : (rows, columns) float32 array
        Ridge orientation in radians from 0 to pi, counter-clockwise from the x-axis.
    coherence : (rows, columns) float32 array
        Orientation coherence, from 0 to 1.
    period : (rows, columns) float32 array
        Ridge period in pixels, the reciprocal of the ridge frequency.
    quality : (rows, columns) float32 array
        Local quality from 0 to 1; 0 in the background.
    contrast : (rows, columns) float32 array
        Local contrast in gray levels.
    step : int
        Side of a cell, in pixels.
    """

    normalised: np.ndarray = field(repr=False)
    mask: np.ndarray = field(repr=False)
    orientation: np.ndarray = field(repr=False)
    coherence: np.ndarray = field(repr=False)
    period: np.ndarray = field(repr=False)
    quality: np.ndarray = field(repr=False)
    contrast: np.ndarray = field(repr=False)
    step: int = STEP

    def __post_init__(self) -> None:
        image = check_array(self.normalised, "normalised", ("height", "width"), finite=False)
        vars(self)["normalised"] = freeze_array(image, np.float32)
        grid_shape = tuple(-(-side // STEP) for side in image.shape)
        for name in ("mask", "orientation", "coherence", "period", "quality", "contrast"):
            grid = check_array(getattr(self, name), f"{name} (one value per {STEP} px cell)", grid_shape)
            vars(self)[name] = freeze_array(grid, bool if name == "mask" else np.float32)

    @cached_property
    def straightness(self) -> np.ndarray:
        """Local orientation consistency: 1 for parallel ridges, near 0 at a core or delta."""
        components = np.cos(2 * self.orientation), np.sin(2 * self.orientation)
        cosine, sine = (smooth_gaussian(component, _STRAIGHTNESS_SIGMA / STEP) for component in components)
        return freeze_array(np.hypot(cosine, sine))

    def per_pixel(self, grid: np.ndarray) -> np.ndarray:
        """Expand a (rows, columns) `grid` to the image's (height, width) by repeating each cell."""
        height, width = self.normalised.shape
        grid = check_array(grid, "grid", self.mask.shape + np.shape(grid)[2:], finite=False)
        return grid.repeat(self.step, axis=1).repeat(self.step, axis=0)[:height, :width]


def ridge_field(
    image: np.ndarray,
    settings: FieldSettings = FieldSettings(),
    *,
    orientation: np.ndarray | None = None,
    mask: np.ndarray | None = None,
    period: np.ndarray | float | None = None,
    weights: PathLike | None = None,
) -> RidgeField:
    """Estimate the foreground, ridge orientation, ridge period and local quality of an image.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi with dark ridges, in gray levels from 0 to 255.
    settings : FieldSettings
        Method and its parameters.
    orientation, mask, period : 2-D array, optional
        Overrides for the estimates: radians, foreground (positive) and pixels. Each covers the whole image,
        per pixel or per block of any size. NaN marks a block without an estimate. `period` may be a scalar.
    weights : path-like, optional
        NPZ file with other weights for the network, such as `scripts/train_ridge_network.py` writes.

    Returns
    -------
    RidgeField
        Its mask is empty if the image has no ridges.

    Raises
    ------
    FpwbError
        If an array has the wrong shape, dtype or range, such as an image scaled from 0 to 1, or if
        `weights` does not fit the network.
    """
    estimator = FieldEstimator(image, settings, weights)
    foreground, (coherence, quality) = estimator.segment_foreground(), estimator.measure_coherence()
    grids = foreground, estimator.estimate_orientation(), coherence, estimator.estimate_period()
    contrast, shape = estimator.contrast[estimator.cells], estimator.normalized.shape
    result = RidgeField(estimator.normalized, *grids, quality * foreground, contrast)
    if mask is not None:
        mask = resample_to_grid(_check_override(mask, "mask") > 0, shape) > 0.5
        result = replace(result, mask=mask, quality=np.where(foreground, quality, coherence) * mask)
    if orientation is not None:
        angles = _check_override(orientation, "orientation")
        if (maximum := np.abs(angles).max()) > np.float32(2 * np.pi):
            raise FpwbError(f"orientation must be in radians, within 2 pi; got a magnitude of {maximum:g}.")
        vectors = np.dstack([resample_to_grid(function(2 * angles), shape) for function in (np.cos, np.sin)])
        result = replace(result, orientation=compute_orientation(vectors))
    if period is not None:
        period = _check_override(period, "period")
        if 0 < period.max() < 1:
            raise FpwbError(f"period must be in pixels, not a frequency; got a maximum of {period.max():g}.")
        result = replace(result, period=resample_to_grid(np.where(period > 0, period, NOMINAL_PERIOD), shape))
    return result


def _check_override(values: Any, name: str) -> np.ndarray:
    """Return a user's map or scalar as a 2-D float32 array, with non-finite values set to 0."""
    array = check_array(values if np.ndim(values) else [[values]], name, ("rows", "columns"), finite=False)
    if not array.size:
        raise FpwbError(f"{name} must not be empty; got shape {array.shape}.")
    return np.nan_to_num(array.astype(np.float32), posinf=0, neginf=0)
