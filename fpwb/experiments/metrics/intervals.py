"""Confidence intervals that resample fingers, because the prints of one finger are not independent.

Each replicate gives every finger a random weight (the Bayesian bootstrap). That alone gives a zero-width
interval where no error was observed. One pseudo-finger is therefore added, and each replicate is evaluated
twice: with that finger entirely correct and entirely wrong. With one trial per finger, the result is the
mid-p binomial interval. With no errors among n fingers, its upper limit is about 3 / n.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import default_rng
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from fpwb.common import FpwbError, check_array

type Statistic = Callable[[np.ndarray], Any]

REPLICATE_COUNT = 1000
MAX_GROUP_COUNT = 2000  # Above this count, groups of fingers have one weight, which bounds the memory.
_UPPER_QUANTILE = 0.975


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A measured value with its bootstrap replicates and its 95% confidence interval.

    Equal sets of fingers get equal weights, so ``first - second`` is a paired difference.

    Parameters
    ----------
    value : float
        Point estimate.
    replicates : (n,) array
        Bootstrap values. The pseudo-finger lowers the first half and raises the second. If all are NaN, the
        interval is undefined.
    fingers : tuple of str
        Sorted names of the resampled fingers; empty if they are unknown.
    paired_replicates : (n,) array, optional
        Replicates to use in differences. In these, the pseudo-finger has only one failing print.

    Examples
    --------
    >>> estimate = Estimate(0.5, np.linspace(0.3, 0.7, 1001))
    >>> f"{estimate:.0%}"
    '50% (31% to 69%)'
    """

    value: float
    replicates: np.ndarray
    fingers: tuple[str, ...] = ()
    paired_replicates: np.ndarray | None = None

    @property
    def low(self) -> float:
        """Lower limit of the 95% confidence interval; NaN if it is undefined."""
        return float(np.minimum(self.value, pd.Series(self.replicates).quantile(1 - _UPPER_QUANTILE)))

    @property
    def high(self) -> float:
        """Upper limit of the 95% confidence interval; NaN if it is undefined."""
        return float(np.maximum(self.value, pd.Series(self.replicates).quantile(_UPPER_QUANTILE)))

    def __float__(self) -> float:
        return float(self.value)

    def has_same_fingers(self, other: Estimate) -> bool:
        """Return whether `other` resamples the same fingers. "101" equals "DB1_B/101"."""
        return len(self.fingers) == len(other.fingers) and all(
            f"/{name}".endswith(f"/{other_name}") or other_name.endswith(f"/{name}")
            for name, other_name in zip(self.fingers, other.fingers, strict=True)
        )

    def __sub__(self, other: Estimate) -> Estimate:
        if not self.has_same_fingers(other):
            counts = f"{len(self.fingers)} and {len(other.fingers)}"
            raise FpwbError(f"A paired difference requires the same fingers; got unequal sets of {counts}.")
        lhs = self.replicates if self.paired_replicates is None else self.paired_replicates
        rhs = other.replicates if other.paired_replicates is None else other.paired_replicates
        # Swap the halves, because the pseudo-finger may favor either side. Unknown fingers cannot be paired.
        rhs = np.roll(rhs, len(rhs) // 2) if self.fingers else default_rng(0).permuted(rhs)
        return Estimate(self.value - other.value, lhs - rhs, self.fingers)

    def __format__(self, spec: str) -> str:
        """Format the value and the limits with `spec`, such as ".1%"."""
        value, low, high = (format(number, spec or ".3f") for number in (self.value, self.low, self.high))
        return f"{value} (no interval)" if np.isnan(self.low) else f"{value} ({low} to {high})"

    def __repr__(self) -> str:
        return format(self)


def average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of several estimates of the same fingers."""
    replicates = np.mean([estimate.replicates for estimate in estimates], axis=0)
    return Estimate(float(np.mean(list(map(float, estimates)))), replicates, estimates[0].fingers)


@cache
def draw_finger_weights() -> tuple[np.ndarray, np.ndarray]:
    """Return exponential weights: random for the fingers, and evenly spaced quantiles for the pseudo-finger.

    Their shapes are (MAX_GROUP_COUNT, REPLICATE_COUNT) and (REPLICATE_COUNT,).
    """
    weights = default_rng(0).standard_exponential((MAX_GROUP_COUNT, REPLICATE_COUNT), np.float32)
    return weights, -np.log((np.arange(REPLICATE_COUNT) + 0.5) / REPLICATE_COUNT)


def bootstrap_counts(statistic: Statistic, counts: Any, fingers: Any, pseudo_counts: Any) -> Estimate:
    """Run `bootstrap_statistic` without its small-sample correction, for a worst-case pseudo-finger."""
    names, indices = np.unique(np.asarray(fingers, str), return_inverse=True)
    counts = check_array(counts, "counts", (len(indices), *np.shape(counts)[1:]), finite=False)
    totals = np.zeros((min(len(names), MAX_GROUP_COUNT), *counts.shape[1:]))
    np.add.at(totals, indices % MAX_GROUP_COUNT, counts)
    weights, pseudo_weights = draw_finger_weights()
    sums = np.tensordot(weights[: len(totals)].T, totals, 1)
    pseudo_rows = np.broadcast_to(pseudo_counts, (2, *totals.shape[1:]))
    halves = [sums + np.multiply.outer(pseudo_weights, row) for row in pseudo_rows]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistic(np.concatenate([totals.sum(axis=0, keepdims=True), *halves]))
    return Estimate(float(values[0]), values[1:], tuple(names.tolist()))


def bootstrap_statistic(
    statistic: Statistic, counts: Any, fingers: Any, pseudo_counts: Any = 0, limits: Any = (None, None)
) -> Estimate:
    """Estimate a statistic of the column sums of `counts`.

    The bootstrap underestimates the variance of a small sample, so the replicates are scaled to the width of
    Student's t interval. One finger gives no interval.

    Parameters
    ----------
    statistic : callable
        Maps an (m, ...) array of sums to m values.
    counts : (n, ...) array_like
        One row per observation.
    fingers : (n,) array_like
        Finger of each row.
    pseudo_counts : (2, ...) array_like, optional
        Rows of a pseudo-finger that lowers the statistic and of one that raises it.
    limits : (float or None, float or None), optional
        Range of the statistic.

    Returns
    -------
    Estimate

    References
    ----------
    Rubin, "The Bayesian bootstrap", 1981.
    """
    estimate = bootstrap_counts(statistic, counts, fingers, pseudo_counts)
    dof = len(estimate.fingers) - 1
    scale = stdtrit(dof, _UPPER_QUANTILE) / ndtri(_UPPER_QUANTILE) * np.sqrt(1 + 2 / max(dof, 1))
    replicates = estimate.value + scale * (estimate.replicates - estimate.value)
    return replace(estimate, replicates=np.clip(replicates, *limits))


def _divide_columns(sums: np.ndarray) -> np.ndarray:
    """Return column 0 divided by column 1: the statistic of a ratio of sums."""
    return sums[:, 0] / sums[:, 1]


def bootstrap_ratio(counts: ArrayLike, fingers: Any) -> Estimate:
    """Estimate the ratio of the sums of the two non-negative columns of `counts`."""
    return bootstrap_statistic(_divide_columns, counts, fingers, limits=(0, None))


def bootstrap_mean(values: ArrayLike, fingers: Any) -> Estimate:
    """Estimate the mean of `values`.

    Parameters
    ----------
    values : (n,) array_like
        Observations. If all are in [0, 1], they are treated as fractions, and the pseudo-finger has 0 or 1.
        Otherwise it has their minimum or maximum.
    fingers : (n,) array_like
        Finger of each observation.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> f"{bootstrap_mean([0] * 100, fingers=range(100)):.0%}"
    '0% (0% to 3%)'
    """
    values = check_array(values, "values", (len(fingers),), finite=False).astype(float)
    counts, finger_size = np.c_[values, np.ones(len(values))], len(values) / max(len(set(fingers)), 1)
    if np.all((values >= 0) & (values <= 1)):
        return bootstrap_counts(_divide_columns, counts, fingers, finger_size * np.array([[0, 1], [1, 1]]))
    pseudo_counts = finger_size * np.array([[values.min(), 1], [values.max(), 1]])
    return bootstrap_statistic(_divide_columns, counts, fingers, pseudo_counts)


def as_columns(estimate: Estimate | float) -> dict[str, float]:
    """Convert an estimate to table cells.

    Parameters
    ----------
    estimate : Estimate or float
        A float has no interval, so its limits are NaN.

    Returns
    -------
    dict
        Keys "value", "low" and "high".
    """
    low, high = (estimate.low, estimate.high) if isinstance(estimate, Estimate) else (np.nan, np.nan)
    return {"value": float(estimate), "low": low, "high": high}


def as_table(estimates: Mapping[str, Estimate | float]) -> pd.DataFrame:
    """Convert named estimates to a table.

    Parameters
    ----------
    estimates : mapping of str to Estimate or float
        Estimates by measure name.

    Returns
    -------
    DataFrame
        Columns measure, value, low and high.
    """
    return pd.DataFrame([{"measure": name, **as_columns(estimate)} for name, estimate in estimates.items()])


def assess_significance(low: pd.Series, high: pd.Series) -> pd.Series:
    """Return whether each interval excludes zero, as a nullable Boolean that is NA without an interval."""
    return (low.astype("Float64") > 0) | (high.astype("Float64") < 0)
