"""Paper 1's six distances between feature vectors and the cosine distance, as pairwise matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fpwb.common import FpwbError, check_array, kernel

METRICS = ("bray_curtis", "canberra", "euclidean", "manhattan", "squared_chord", "squared_chi_squared")
ALL_METRICS = (*METRICS, "cosine")
NON_NEGATIVE = ("bray_curtis", "squared_chord", "squared_chi_squared")
type Metric = str | Callable[[np.ndarray, np.ndarray], float]

_ABSOLUTE, _SQUARE, _CANBERRA, _CHI_SQUARED = range(4)
_EPSILON = np.float32(1e-37)
_MAX_MAGNITUDE = 1e15  # A sum of squares of larger values can overflow float32.
_BLOCK_ROWS = 256  # of a matrix product for listed pairs; it bounds the memory
_MIN_BLAS_SIZE = 32  # With fewer features or rows, the setup of a matrix product costs more than it saves.


def check_metric(metric: Any) -> None:
    """Raise FpwbError unless `metric` is one of ALL_METRICS or a function."""
    if not callable(metric) and metric not in ALL_METRICS:
        raise FpwbError(f"metric must be a function of two vectors or one of {ALL_METRICS}; got {metric!r}.")


def as_features(vectors: Any, metric: Metric) -> np.ndarray:
    """Validate `vectors` for `metric`, and return them as float32 rows."""
    check_metric(metric)
    rows = check_array(np.atleast_2d(vectors), "features", ("samples", "features"), finite=False)
    minimum, maximum = float(rows.min(initial=0)), float(rows.max(initial=0))
    if not max(maximum, -minimum) <= _MAX_MAGNITUDE:
        raise FpwbError(f"features must not be NaN, inf or beyond 1e15; got {minimum:g} to {maximum:g}.")
    if minimum < 0 and metric in NON_NEGATIVE:
        raise FpwbError(f"Negative values in data are invalid for metric={metric!r}; got {minimum:g}.")
    return np.require(rows, np.float32, ["C", "W"])


def pairwise(first: Any, second: Any = None, metric: Metric = "euclidean") -> np.ndarray:
    """Compute the distance from each row of `first` to each row of `second`.

    Parameters
    ----------
    first : (m, feature count) array
    second : (n, feature count) array, optional
        By default, `first`.
    metric : str or callable
        A symmetric function of two vectors, or one of the following. A term with a zero denominator is 0.

        - "euclidean": ``sqrt(sum((x - y)**2))``
        - "cosine": ``1 - dot(x, y) / (norm(x) * norm(y))``, from 0 to 2; 1 if either vector is zero
        - "manhattan": ``sum(abs(x - y))``
        - "canberra": ``sum(abs(x - y) / (abs(x) + abs(y)))``
        - "bray_curtis": ``sum(abs(x - y)) / sum(x + y)``
        - "squared_chord": ``sum((sqrt(x) - sqrt(y))**2)``
        - "squared_chi_squared": ``sum((x - y)**2 / (x + y))``

    Returns
    -------
    (m, n) float32 array

    Raises
    ------
    FpwbError
        If a feature is not finite, exceeds 1e15, or is negative under one of the last three metrics.
    """
    x = as_features(first, metric)
    y = x if second is None else as_features(second, metric)
    if x.shape[1] != y.shape[1]:
        raise FpwbError(f"first and second must have equal row lengths; got {x.shape[1]} and {y.shape[1]}.")
    return compute_distance_block(x, y, metric)


def compute_pair_distances(vectors: np.ndarray, pairs: np.ndarray, metric: Metric) -> np.ndarray:
    """Compute the distance between the two rows of `vectors` that each row of `pairs` indexes."""
    vectors, distances, order = as_features(vectors, metric), np.empty(len(pairs)), pairs[:, 0].argsort()
    blocks = pairs[order, 0] // (1 if callable(metric) else _BLOCK_ROWS)  # Call it on listed pairs only.
    for block in np.split(order, np.flatnonzero(np.diff(blocks)) + 1):
        (rows, i), (columns, j) = (np.unique(indices, return_inverse=True) for indices in pairs[block].T)
        distances[block] = compute_distance_block(vectors[rows], vectors[columns], metric)[i, j]
    return distances


def compute_distance_block(x: np.ndarray, y: np.ndarray, metric: Metric) -> np.ndarray:
    """Compute `pairwise` for results of `as_features`. If `y is x`, symmetry halves the work."""
    if callable(metric):
        return _apply_custom_metric(x, y, metric)
    if metric == "euclidean":
        squares = _compute_squared_euclidean(x, y)
        return np.sqrt(squares, out=squares)
    if metric == "cosine":
        return _compute_cosine_distances(x, y)
    if metric == "squared_chord":
        roots = np.sqrt(x)
        return _compute_squared_euclidean(roots, roots if y is x else np.sqrt(y))
    term = {"canberra": _CANBERRA, "squared_chi_squared": _CHI_SQUARED}.get(metric, _ABSOLUTE)
    sums = _sum_terms(x, y, term, y is x)
    if metric == "bray_curtis":
        sums /= np.add.outer(x.sum(axis=1) + _EPSILON, y.sum(axis=1) + _EPSILON)
    return sums


def _apply_custom_metric(x: np.ndarray, y: np.ndarray, metric: Callable[..., float]) -> np.ndarray:
    """Evaluate a user's function on each pair, and validate its results."""
    from scipy.spatial.distance import cdist, pdist, squareform

    distances = squareform(pdist(x, metric)) if y is x else cdist(x, y, metric)
    if (bad_values := distances[~((distances >= 0) & (distances < np.finfo(np.float32).max))]).size:
        raise FpwbError(f"metric must return a finite, non-negative distance; got {bad_values[0]:g}.")
    return distances.astype(np.float32)


def _compute_cosine_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Halve the squared distance of the unit vectors. Unlike 1 - x.y, this is accurate for small angles."""
    unit_x, unit_y = (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _EPSILON) for rows in (x, y))
    distances = _compute_squared_euclidean(unit_x, unit_x if y is x else unit_y) / 2
    distances[~x.any(axis=1)] = distances[:, ~y.any(axis=1)] = 1
    return distances


def _compute_squared_euclidean(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Compute |x|^2 + |y|^2 - 2 x.y on centered data, which reduces cancellation."""
    if min(len(x), *y.shape) < _MIN_BLAS_SIZE:
        return _sum_terms(x, y, _SQUARE, y is x)
    mean = y.mean(axis=0)
    centered_x = x - mean
    centered_y = centered_x if y is x else y - mean
    products = centered_x @ centered_y.T
    _convert_products(products, np.vecdot(centered_x, centered_x), np.vecdot(centered_y, centered_y), x, y)
    return products


@kernel
def _convert_products(
    products: np.ndarray, norms_x: np.ndarray, norms_y: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    """Convert dot products to squared distances in place. Pairs with cancellation are summed directly."""
    for i in range(len(x)):
        for j in range(len(y)):
            norms = norms_x[i] + norms_y[j]
            square = norms - np.float32(2) * products[i, j]
            if square < np.float32(0.02) * norms:
                square = np.float32(0)
                for k in range(x.shape[1]):
                    square += (x[i, k] - y[j, k]) * (x[i, k] - y[j, k])
            products[i, j] = square


@kernel
def _evaluate_term(term: int, a: np.float32, b: np.float32) -> np.float32:
    if term == _ABSOLUTE:
        return abs(a - b)
    if term == _SQUARE:
        return (a - b) * (a - b)
    if term == _CANBERRA:
        return abs(a - b) / max(abs(a) + abs(b), _EPSILON)
    return (a - b) * (a - b) / max(a + b, _EPSILON)


@kernel
def _sum_row_pairs(
    term: int, x: np.ndarray, y: np.ndarray, i: int, next_i: int, j: int, next_j: int
) -> tuple[np.float32, ...]:
    """Sum the terms of two rows against two rows, so that each loaded value is used twice."""
    sum00 = sum01 = sum10 = sum11 = np.float32(0)
    for k in range(x.shape[1]):
        sum00 += _evaluate_term(term, x[i, k], y[j, k])
        sum01 += _evaluate_term(term, x[i, k], y[next_j, k])
        sum10 += _evaluate_term(term, x[next_i, k], y[j, k])
        sum11 += _evaluate_term(term, x[next_i, k], y[next_j, k])
    return sum00, sum01, sum10, sum11


@kernel
def _sum_terms(x: np.ndarray, y: np.ndarray, term: int, is_symmetric: bool) -> np.ndarray:
    """Sum `term` over the features of each pair, in batches of 64 rows of `y` that fit in the CPU cache."""
    sums = np.empty((len(x), len(y)), np.float32)
    for start in range(0, len(y), 64):
        stop = min(start + 64, len(y))
        for i in range(0, stop if is_symmetric else len(x), 2):
            next_i = min(i + 1, len(x) - 1)
            for j in range(start, stop, 2):
                next_j = min(j + 1, stop - 1)
                a, b, c, d = _sum_row_pairs(term, x, y, i, next_i, j, next_j)
                sums[i, j], sums[i, next_j], sums[next_i, j], sums[next_i, next_j] = a, b, c, d
                if is_symmetric:
                    sums[j, i], sums[next_j, i], sums[j, next_i], sums[next_j, next_i] = a, b, c, d
    return sums
