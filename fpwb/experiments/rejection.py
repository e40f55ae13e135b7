"""Error-versus-reject curves, which evaluate a quality score as a predictor of false non-matches."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fpwb.common import Failure, FpwbError, check_array, map_parallel
from fpwb.core import Fingerprint
from fpwb.experiments.verification import Verification
from fpwb.minutiae import assess_quality

_BASE_FNMR = 0.1  # without a threshold


def _compute_quality(print_: Fingerprint) -> float:
    """Return the quality score alone, so that a worker does not return the intermediates."""
    return assess_quality(print_).score


def quality_scores(prints: Sequence[Fingerprint]) -> np.ndarray:
    """Compute the `assess_quality` score of each print.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints to assess.

    Returns
    -------
    (n,) array
        Scores from 0 to 100. An unreadable print scores 0.
    """
    scores = map_parallel(_compute_quality, prints, "Assessing")
    return np.array([0 if isinstance(score, Failure) else score for score in scores])


def error_against_reject(
    result: Verification, qualities: ArrayLike, threshold: float | None = None
) -> pd.DataFrame:
    """Compute the FNMR as the mated pairs of lowest quality are rejected.

    Parameters
    ----------
    result : Verification
        Similarity scores or distances. A failed comparison is always a false non-match.
    qualities : (n,) array_like
        Quality of each print; higher is better. A pair has the lower quality of its two prints.
    threshold : float, optional
        Decision threshold on the scale of `result.scores`. By default, the least similar tenth of the mated
        pairs are the errors.

    Returns
    -------
    DataFrame
        One row per minimum `quality`, with the `rejected` fraction of the pairs, the number of remaining
        `errors`, and their rate `false_non_match`.

    References
    ----------
    Grother and Tabassi, "Performance of biometric quality measures", 2007.
    """
    if result.independent:
        raise FpwbError("qualities cannot be assigned to unnamed scores; got result.independent=True.")
    qualities = check_array(qualities, "qualities", (len(result.fingers),)).astype(float)
    scores = np.where(np.isnan(result.compared_scores), -np.inf, result.similarities)[result.mates]
    if threshold is None:  # Pairs that tie for the maximum are not errors, even if they reach the quantile.
        is_error = (scores <= np.quantile(scores, _BASE_FNMR, method="lower")) & (scores < scores.max())
    else:
        is_error = scores < result.convert_threshold(threshold)
    is_error |= scores == -np.inf
    levels, bins = np.unique(qualities[result.pairs[result.mates]].min(axis=1), return_inverse=True)
    counts, errors = (np.cumsum(np.bincount(bins, weights)[::-1])[::-1] for weights in (None, is_error))
    table = pd.DataFrame({"quality": levels, "rejected": 1 - counts / len(scores)})
    return table.assign(errors=errors.astype(int), false_non_match=errors / counts)
