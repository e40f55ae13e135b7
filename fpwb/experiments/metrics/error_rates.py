"""False match rate (FMR), false non-match rate (FNMR) and the metrics derived from them.

Scores are similarities: a score at or above the threshold is a match. Negate distances first.
NaN and -inf denote a failed comparison, which never matches.
"""

import numpy as np
from numpy.typing import ArrayLike

from fpwb.common import FpwbError, check_array

MIN_ERROR_COUNT = 3  # Rule of three: n comparisons cannot bound an error rate below 3 / n.
RATE_TOLERANCE = 1e-12


def _sort_scores(scores: ArrayLike, name: str) -> np.ndarray:
    """Validate `scores` and return them in ascending order, with -inf for NaN."""
    array = check_array(scores, name, ("n",), finite=False).astype(float)
    if not array.size:
        raise FpwbError(f"{name} must contain at least one score; got an empty array.")
    return np.sort(np.fmax(array, -np.inf))


def compute_error_rates(
    genuine: ArrayLike, impostor: ArrayLike, threshold: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the FMR and FNMR at one or more thresholds.

    Parameters
    ----------
    genuine, impostor : (n,) array_like
        Similarity scores of the mated and of the non-mated comparisons.
    threshold : float or array_like
        Minimum score of a match.

    Returns
    -------
    fmr, fnmr : array
        Fractions, with the shape of `threshold`.

    Examples
    --------
    >>> compute_error_rates([3, 5, 7, 9], [1, 4], threshold=[4, 6])
    (array([0.5, 0. ]), array([0.25, 0.5 ]))
    """
    genuine, impostor = _sort_scores(genuine, "genuine"), _sort_scores(impostor, "impostor")
    if np.isnan(threshold := np.maximum(threshold, np.finfo(float).min)).any():
        raise FpwbError("threshold must be a number; got NaN.")
    false_matches = len(impostor) - impostor.searchsorted(threshold)
    return false_matches / len(impostor), genuine.searchsorted(threshold) / len(genuine)


def compute_det_curve(genuine: ArrayLike, impostor: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the detection error trade-off (DET) curve.

    Parameters
    ----------
    genuine, impostor : (n,) array_like
        Similarity scores of the mated and of the non-mated comparisons.

    Returns
    -------
    thresholds, fmr, fnmr : (m,) array
        The distinct scores in ascending order, then infinity, and the error rates at each.

    Examples
    --------
    >>> compute_det_curve([2, 3], [1, 2])
    (array([ 1.,  2.,  3., inf]), array([1. , 0.5, 0. , 0. ]), array([0. , 0. , 0.5, 1. ]))
    """
    scores = np.r_[_sort_scores(genuine, "genuine"), _sort_scores(impostor, "impostor"), np.inf]
    thresholds = np.unique(scores[scores > -np.inf])
    return thresholds, *compute_error_rates(genuine, impostor, thresholds)


def compute_eer(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Compute the equal error rate (EER) as FVC defines it.

    Take the highest threshold with FNMR <= FMR and the lowest with FNMR >= FMR. At the one with the smaller
    FMR + FNMR, the two rates are EERlow and EERhigh, and the EER is their mean.

    Parameters
    ----------
    genuine, impostor : (n,) array_like
        Similarity scores of the mated and of the non-mated comparisons.

    Returns
    -------
    float

    References
    ----------
    Maio, Maltoni, Cappelli, Wayman and Jain, "FVC2000: Fingerprint Verification Competition", 2002.

    Examples
    --------
    >>> round(compute_eer([0] * 3 + [90] * 277, range(1, 46)), 4)
    0.0054
    """
    return _locate_eer(genuine, impostor)[0]


def find_eer_threshold(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Find the threshold at which `compute_eer` reads the two error rates.

    Parameters
    ----------
    genuine, impostor : (n,) array_like
        Similarity scores of the mated and of the non-mated comparisons.

    Returns
    -------
    float
        The midpoint of the two scores between which every threshold gives those rates.

    Examples
    --------
    >>> find_eer_threshold([7, 9], [1, 3])
    5.0
    """
    return _locate_eer(genuine, impostor)[1]


def _locate_eer(genuine: ArrayLike, impostor: ArrayLike) -> tuple[float, float]:
    """Return FVC's EER and its threshold."""
    thresholds, fmr, fnmr = compute_det_curve(genuine, impostor)
    thresholds, fmr, fnmr = np.r_[-np.inf, thresholds, np.inf], np.r_[1, fmr, 0], np.r_[0, fnmr, 1]
    means = (fmr + fnmr) / 2
    index = min(np.flatnonzero(fnmr <= fmr)[-1], np.argmax(fnmr >= fmr), key=means.__getitem__)
    limits = thresholds[max(index - 1, 0) : index + 1]
    return float(means[index]), float(limits.mean() if np.isfinite(limits).all() else limits[-1])


def find_threshold(impostor: ArrayLike, fmr: float) -> float:
    """Find the lowest threshold whose FMR does not exceed `fmr`.

    Parameters
    ----------
    impostor : (n,) array_like
        Similarity scores of the non-mated comparisons.
    fmr : float
        Maximum false match rate, in [0, 1).

    Returns
    -------
    float

    Examples
    --------
    >>> find_threshold([1, 2, 3, 4], fmr=0.25)
    3.0000000000000004
    """
    if not 0 <= fmr < 1:
        raise FpwbError(f"fmr must be a fraction in [0, 1); got {fmr!r}.")
    scores = _sort_scores(impostor, "impostor")[::-1]
    return float(np.nextafter(scores[int((fmr + RATE_TOLERANCE) * len(scores))], np.inf))


def compute_fnmr(genuine: ArrayLike, impostor: ArrayLike, fmr: float) -> float:
    """Compute the lowest FNMR whose FMR does not exceed `fmr`.

    Parameters
    ----------
    genuine, impostor : (n,) array_like
        Similarity scores of the mated and of the non-mated comparisons.
    fmr : float
        Maximum false match rate: 0.01 for FVC's FMR100, 0.001 for FMR1000 and 0 for ZeroFMR.

    Returns
    -------
    float

    Examples
    --------
    >>> compute_fnmr([3, 5, 7, 9], [1, 6], fmr=0)
    0.5
    """
    return float(np.mean(_sort_scores(genuine, "genuine") < find_threshold(impostor, fmr)))
