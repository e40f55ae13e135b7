"""Confusion matrices and classification accuracy.

Rows are true classes and columns predicted classes. An extra last column counts unclassified prints.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fpwb.common import FpwbError, check_array
from fpwb.experiments.metrics.intervals import Estimate, bootstrap_counts

PAPER_ORDER = ("W", "R", "A", "L", "T")
NO_CLASS = "none"


def order_classes(labels: ArrayLike) -> list[Any]:
    """Return the distinct labels: those of `PAPER_ORDER`, then the others sorted, then `NO_CLASS`."""
    label_set = set(np.asarray(labels).tolist())
    extra_labels = sorted(label_set - {*PAPER_ORDER, NO_CLASS})
    return [label for label in (*PAPER_ORDER, *extra_labels, NO_CLASS) if label in label_set]


def compute_confusion_matrix(true: ArrayLike, predicted: ArrayLike) -> pd.DataFrame:
    """Count the prints of each true class by predicted class.

    Parameters
    ----------
    true, predicted : (n,) array_like
        Class labels. A prediction of "none" denotes an unclassified print.

    Returns
    -------
    DataFrame
        Counts, with the classes in the order of paper 1's tables.

    Examples
    --------
    >>> compute_confusion_matrix(["W", "W", "L"], ["W", "L", "L"]).to_numpy().tolist()
    [[1, 1], [0, 1]]
    """
    true, predicted = np.asarray(true), np.asarray(predicted)
    if true.ndim != 1 or true.shape != predicted.shape:
        raise FpwbError(f"true and predicted must have shape (n,); got {true.shape} and {predicted.shape}.")
    columns = pd.Index(order_classes(np.concatenate([true, predicted])), name="predicted")
    rows = columns[columns != NO_CLASS].rename("true")
    return pd.crosstab(true, predicted).reindex(index=rows, columns=columns, fill_value=0)


def _as_counts(confusion: ArrayLike) -> np.ndarray:
    """Validate a confusion matrix, or a stack of them."""
    axes = ("matrices", "true", "predicted") if np.ndim(confusion) == 3 else ("true", "predicted")
    return check_array(confusion, "confusion", axes).astype(float)


def compute_accuracy(confusion: ArrayLike) -> Any:
    """Compute the fraction of correctly classified prints.

    Parameters
    ----------
    confusion : (true, predicted) or (matrices, true, predicted) array_like
        Counts of prints.

    Returns
    -------
    float or (matrices,) array

    Examples
    --------
    >>> print(compute_accuracy([[3, 1], [0, 4]]))
    0.875
    """
    counts = _as_counts(confusion)
    return np.trace(counts, axis1=-2, axis2=-1) / counts.sum(axis=(-2, -1))


def compute_paper_accuracy(confusion: ArrayLike) -> Any:
    """Compute paper 1's balanced accuracy: 1 - the mean over classes of (FPR + FNR) / 2.

    Parameters
    ----------
    confusion : (true, predicted) or (matrices, true, predicted) array_like
        Counts of prints.

    Returns
    -------
    float or (matrices,) array
        A constant or random classifier scores 0.5 for any number of classes.

    References
    ----------
    Papa, Falcão and Suzuki, "Supervised pattern classification based on optimum-path forest", 2009.

    Examples
    --------
    >>> print(compute_paper_accuracy([[9, 0], [1, 0]]))
    0.5
    """
    counts = _as_counts(confusion)
    hits, positives = np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1)
    negatives = positives.sum(axis=-1, keepdims=True) - positives
    false_positives = counts.sum(axis=-2)[..., : positives.shape[-1]] - hits
    errors = false_positives / np.maximum(negatives, 1) + (positives - hits) / np.maximum(positives, 1)
    return 1 - errors.mean(axis=-1, where=positives > 0) / 2


def estimate_accuracy(true: Any, predicted: Any, indices: Any, fingers: np.ndarray, measure: str) -> Estimate:
    """Estimate the "plain" or "paper" accuracy. `indices` has each prediction's index into `fingers`."""
    if measure not in ("plain", "paper"):
        raise FpwbError(f"measure must be 'plain' or 'paper'; got {measure!r}.")
    classes = pd.Index(order_classes([*true, *predicted, NO_CLASS]))
    counts = np.zeros((len(fingers), len(classes) - 1, len(classes)))
    np.add.at(counts, (indices, classes.get_indexer(true), classes.get_indexer(predicted)), 1)
    # The pseudo-finger has the mean class counts of a tested finger, all misclassified or all correct.
    diagonal = np.eye(*counts.shape[1:]) * counts.sum(axis=(0, 2))[:, None] / len(set(fingers[indices]))
    statistic = compute_accuracy if measure == "plain" else compute_paper_accuracy
    return bootstrap_counts(statistic, counts, fingers, [np.roll(diagonal, 1, axis=1), diagonal])
