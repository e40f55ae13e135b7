"""Accuracy of the ridge field: orientation, period, segmentation and singular points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fpwb.common import Failure, FpwbError, PathLike, check_array, check_minimum, check_type, resolve_path
from fpwb.core import Dataset, Fingerprint, as_images
from fpwb.experiments.metrics.intervals import Estimate, bootstrap_statistic
from fpwb.experiments.protocols import get_finger_keys
from fpwb.experiments.results import Result, map_prints
from fpwb.minutiae.stages import Extractor, estimate_field
from fpwb.ridges import FieldSettings, RidgeField, SingularSettings, singular_points

#: Each measure's numerator and denominator columns, and its upper limit.
_MEASURES = {
    "orientation RMSD": ("orientation_rmsd_deg", "prints", 90),
    "period error": ("period_error", "prints", None),
    "segmentation IoU": ("iou", "prints", 1),
    "singular point precision": ("paired_points", "detected_points", 1),
    "singular point recall": ("paired_points", "true_points", 1),
}
_PSEUDO_COUNTS = [(0, 1), (1, 1)]  # One unpaired or paired point, so that no interval has zero width.
_MAP_NAMES, _MAP_EXTENSIONS = ("mask", "orientation", "period"), ("png", "npy")
_UNMARKED = 255  # in an orientation map


@dataclass(frozen=True, eq=False)
class FieldAccuracy(Result):
    """Accuracy of estimated ridge fields. `evaluate_field` returns one.

    Parameters
    ----------
    rows : DataFrame
        The errors and the counts of singular points of each print; NaN where it lacks that truth.
    settings : dict
        Settings for the provenance record.
    prints : Dataset
        The evaluated prints.
    failures : sequence of Failure
        Prints that could not be used or have no ground truth.

    Examples
    --------
    >>> import fpwb
    >>> evaluate_field(fpwb.open_dataset("sample")[:2]).rows["true_points"].tolist()
    [2, 2]
    """

    rows: pd.DataFrame = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    prints: Dataset = field(repr=False)
    failures: Sequence[Failure] = ()

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the measures for which there is ground truth."""
        measures = {}
        for name, (*columns, maximum) in _MEASURES.items():
            rows = self.rows.assign(prints=1).reindex(columns=["finger", *columns]).dropna()
            if len(rows):
                pseudo_counts = 0 if "prints" in columns else _PSEUDO_COUNTS
                arguments = rows[columns], rows["finger"], pseudo_counts, (0, maximum)
                measures[name] = bootstrap_statistic(lambda sums: sums[:, 0] / sums[:, 1], *arguments)
        return measures

    def get_trial_table(self) -> pd.DataFrame:
        """Return `rows`."""
        return self.rows


def evaluate_field(
    prints: Sequence[Fingerprint],
    estimator: FieldSettings | Callable[[np.ndarray], RidgeField] = FieldSettings(),
    truth: PathLike | None = None,
    singular: SingularSettings = SingularSettings(),
    tolerance: float = 16.0,
) -> FieldAccuracy:
    """Score the orientation, period, mask and singular points of each print against ground truth.

    Orientation and period are scored over the true foreground, independently of the estimated mask.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints to evaluate. They must be synthetic unless `truth` is given.
    estimator : FieldSettings or callable
        As for `Extractor(field=...)`. A function maps a grayscale image at 500 dpi to a RidgeField.
    truth : path-like, optional
        Directory with any of NAME.mask, NAME.orientation (degrees) and NAME.period (pixels of the image), as
        .png or .npy, per pixel or per square block. It replaces the prints' own truth.
    singular : SingularSettings
        Settings of the detection of cores and deltas in the estimated field.
    tolerance : float
        Maximum distance between a detected and a true singular point of one type, in pixels at 500 dpi.

    Returns
    -------
    FieldAccuracy
        Its measures are the orientation RMSD in degrees, the relative period error and the segmentation IoU,
        as means over prints, and the precision and recall of all singular points.

    Examples
    --------
    >>> import fpwb
    >>> measures = evaluate_field(fpwb.open_dataset("sample")[:4]).compute_measures()
    >>> measures["orientation RMSD"].value < 10, measures["segmentation IoU"].value > 0.8
    (True, True)
    """
    prints, directory = as_images(prints), None if truth is None else resolve_path(truth).absolute()
    if not callable(estimator):
        check_type(estimator, "estimator", FieldSettings)
    check_type(singular, "singular", SingularSettings)
    check_minimum(0.0, tolerance=tolerance)
    if directory and not directory.is_dir():
        raise FpwbError(f"truth must be a directory of masks and orientation maps; got {truth}.")
    score_print = partial(_score_print, Extractor(field=estimator), directory, singular, tolerance)
    rows, failures = map_prints(score_print, prints, "Estimating fields")
    entries = zip(prints.names, get_finger_keys(prints).tolist(), rows, strict=True)
    table = pd.DataFrame({"name": name, "finger": finger} | row for name, finger, row in entries if row)
    settings = {"estimator": estimator, "truth": directory, "singular": singular, "tolerance": tolerance}
    return FieldAccuracy(table, settings, prints, failures)


def _score_print(
    extractor: Extractor, directory: Path | None, singular: SingularSettings, tolerance: float, print_: Any
) -> dict[str, float]:
    """Return one print's row of `FieldAccuracy.rows`, without its name and finger."""
    if not directory and print_.truth is None:
        raise FpwbError(f"{print_.name} has no ground truth; pass a directory of maps as truth.")
    maps = _read_maps(directory, print_) if directory else {n: getattr(print_.truth, n) for n in _MAP_NAMES}
    ridges, row, is_center = estimate_field(print_.standard, extractor), {}, {}
    for name, values in maps.items():
        maps[name], is_center[name] = _sample_map(values, name, print_, ridges)
    mask = maps.get("mask", np.ones_like(ridges.mask))
    if "mask" in maps:
        row["iou"] = (mask & ridges.mask).sum() / union if (union := (mask | ridges.mask).sum()) else 1.0
    if (region := mask & (maps.get("period", 0) > 0)).any():
        row["period_error"] = abs(ridges.period[region] / (maps["period"][region] * print_.scale) - 1).mean()
    if (region := mask & np.isfinite(orientation := maps.get("orientation", np.nan))).any():
        errors = (np.degrees(ridges.orientation - orientation) + 90) % 180 - 90
        row["orientation_rmsd_deg"] = np.sqrt(np.mean(errors[region & is_center["orientation"]] ** 2))
        if directory:
            orientation, coherence = np.where(region, orientation, 0), np.ones(region.shape)
            true_field = replace(ridges, mask=region, orientation=orientation, coherence=coherence)
            points = singular_points(true_field)
            targets = points.cores, points.deltas
        else:
            targets = print_.to_standard(print_.truth.cores), print_.to_standard(print_.truth.deltas)
        points = singular_points(ridges, singular)
        counts = map(partial(_count_points, tolerance), (points.cores, points.deltas), targets, strict=True)
        row |= zip(("paired_points", "detected_points", "true_points"), np.add(*counts), strict=True)
    return row


def _count_points(tolerance: float, points: np.ndarray, true_points: np.ndarray) -> np.ndarray:
    """Return the numbers of one-to-one pairs within `tolerance`, of detected points and of true points."""
    is_close = cdist(points, true_points) <= tolerance
    return np.array([is_close[linear_sum_assignment(~is_close)].sum(), len(points), len(true_points)])


def _sample_map(values: np.ndarray, name: str, print_: Fingerprint, ridges: RidgeField) -> tuple[Any, Any]:
    """Return the value of a map at each cell of `ridges`, and whether the cell has a block's center.

    The block size follows from the map's shape. Incomplete blocks may be missing.
    """
    sizes = np.arange(1, 65)
    mismatches = abs(np.divide(print_.image.shape, sizes[:, None]) - values.shape).max(axis=1)
    if mismatches.min() >= 1:
        expected = f"one value per pixel or per square block of the image's {print_.image.shape}"
        raise FpwbError(f"The {name} map of {print_.name} must have {expected}; got shape {values.shape}.")
    cell_side = ridges.step / print_.scale / sizes[mismatches.argmin()]  # in blocks
    blocks, offsets = np.divmod((np.indices(ridges.mask.shape) + 0.5) * cell_side, 1)
    is_center = (abs(offsets - 0.5) <= cell_side / 2 + 1e-6).all(axis=0)
    return values.ravel()[np.ravel_multi_index(blocks.astype(int), values.shape, "clip")], is_center


def _read_maps(directory: Path, print_: Fingerprint) -> dict[str, np.ndarray]:
    """Read the maps that exist for `print_`, in the units of `Truth`."""
    maps = {}
    for name in _MAP_NAMES:
        paths = [directory / f"{print_.name}.{name}.{extension}" for extension in _MAP_EXTENSIONS]
        if len(paths := list(filter(Path.exists, paths))) > 1:
            raise FpwbError(f"{paths[0].name} and {paths[1].name} both exist; keep one.")
        if paths:
            maps[name] = _read_map(paths[0], name)
    if not maps:
        raise FpwbError(f"truth has no map of {print_.name}, such as {print_.name}.mask.png.")
    return maps


def _read_map(path: Path, name: str) -> np.ndarray:
    try:
        if path.suffix == ".npy":
            values = np.load(path)
        else:
            with Image.open(path) as image:
                values = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image)
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise FpwbError(f"{path.name} is not a readable PNG image or NumPy array.") from error
    values = check_array(values, path.name, ("rows", "columns"), finite=False).astype(float)
    if name == "mask":
        return values > 0
    values[np.isinf(values) | (values == _UNMARKED)] = np.nan
    maximum = np.abs(np.nan_to_num(values)).max(initial=0)
    if name == "period" and 0 < maximum < 1:
        raise FpwbError(f"{path.name} must be in pixels, not a frequency; got a maximum of {maximum:g}.")
    if name == "orientation" and (maximum > 180 or 0 < maximum < 6.3):
        raise FpwbError(f"{path.name} must be in degrees up to 180; got a maximum of {maximum:g}.")
    return np.radians(values) if name == "orientation" else values
