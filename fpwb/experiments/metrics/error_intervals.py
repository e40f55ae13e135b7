"""Confidence intervals of the error rates, by the bootstrap of `intervals`.

A genuine score has its finger's weight, and an impostor score the product of its two fingers' weights.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fpwb.common import kernel
from fpwb.experiments.metrics import error_rates
from fpwb.experiments.metrics.intervals import MAX_GROUP_COUNT, REPLICATE_COUNT, Estimate, draw_finger_weights

_MAX_THRESHOLD_COUNT = 400  # genuine scores at which the bootstrap curves are evaluated


@dataclass(frozen=True, eq=False)
class Trials:
    """Genuine or impostor similarity scores, with -inf for a failed comparison.

    `finger_indices` has a row per score, with the one or two fingers that it depends on. The pseudo-finger
    contributes `pseudo_count` comparisons, of which one print is in the fraction `print_fraction`.
    """

    scores: np.ndarray
    finger_indices: np.ndarray
    pseudo_count: float = 1
    print_fraction: float = 1

    def bootstrap_cdf(self, thresholds: np.ndarray) -> np.ndarray:
        """Return the fraction of scores below each threshold, with shape (3, replicates, thresholds).

        Along axis 0, none, `print_fraction` and all of the pseudo-finger's scores are below the thresholds.
        """
        weights, pseudo_weights = draw_finger_weights()
        bins = np.searchsorted(thresholds, self.scores, "right")
        counts = _sum_weights(bins, len(thresholds) + 1, self.finger_indices % MAX_GROUP_COUNT, weights)
        totals, pseudo_counts = counts.T.cumsum(axis=1), self.pseudo_count * pseudo_weights[:, None]
        counts_below = totals[:, :-1] + np.multiply.outer([0, self.print_fraction, 1], pseudo_counts)
        return counts_below / (totals[:, -1:] + pseudo_counts)


@kernel
def _sum_weights(bins: np.ndarray, bin_count: int, fingers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the weights of the scores in each bin, for each replicate."""
    counts, ones = np.zeros((bin_count, REPLICATE_COUNT)), np.ones(REPLICATE_COUNT, np.float32)
    for pair in range(len(bins)):
        row, weights_a = counts[bins[pair]], weights[fingers[pair, 0]]
        weights_b = weights[fingers[pair, 1]] if fingers.shape[1] == 2 else ones
        for replicate in range(REPLICATE_COUNT):
            row[replicate] += weights_a[replicate] * weights_b[replicate]
    return counts


@dataclass(frozen=True, eq=False)
class ErrorRateEstimator:
    """The functions of `error_rates`, with intervals. `fingers` is empty if the fingers are unknown.

    Replicates are computed for three cases of the pseudo-finger: no error, one failing print, all errors.
    """

    genuine: Trials
    impostor: Trials
    fingers: tuple[str, ...] = ()

    def compute_rates(self, threshold: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the FMR and FNMR at `threshold`, without intervals."""
        return error_rates.compute_error_rates(self.genuine.scores, self.impostor.scores, threshold)

    def estimate_fmr(self, threshold: float) -> Estimate:
        """Estimate the FMR at `threshold`."""
        replicates = 1 - self.impostor.bootstrap_cdf(np.array([threshold]))[[2, 0, 0]]
        return self._make_estimate(self.compute_rates(threshold)[0], replicates)

    def estimate_fnmr(self, threshold: float) -> Estimate:
        """Estimate the FNMR at `threshold`."""
        replicates = self.genuine.bootstrap_cdf(np.array([threshold]))
        return self._make_estimate(self.compute_rates(threshold)[1], replicates)

    def estimate_eer(self) -> Estimate:
        """Estimate FVC's EER. The replicates interpolate the crossing of the two rates."""
        value = error_rates.compute_eer(self.genuine.scores, self.impostor.scores)
        fmr, fnmr = self._curves
        return self._make_estimate(value, _interpolate_fnmr(fmr, fnmr, fnmr))

    def estimate_fnmr_at_fmr(self, max_fmr: float) -> Estimate:
        """Estimate the lowest FNMR whose FMR does not exceed `max_fmr`.

        No replicate's threshold exceeds that of ZeroFMR, just above the highest impostor score. ZeroFMR
        therefore bounds the interval as it bounds the value.
        """
        value = error_rates.compute_fnmr(self.genuine.scores, self.impostor.scores, max_fmr)
        bound = self.genuine.bootstrap_cdf(np.nextafter([self.impostor.scores.max()], np.inf))[..., 0]
        fmr, fnmr = self._curves
        if len(np.unique(self.genuine.scores)) > _MAX_THRESHOLD_COUNT:  # The thresholds are subsampled.
            replicates = _interpolate_fnmr(fmr, fnmr, max_fmr)
        else:
            replicates = fnmr.min(axis=-1, where=fmr <= max_fmr + error_rates.RATE_TOLERANCE, initial=1)
        return self._make_estimate(value, np.minimum(replicates, bound) if max_fmr else bound)

    def _make_estimate(self, value: float | np.ndarray, replicates: np.ndarray) -> Estimate:
        """Combine the pseudo-finger's three cases, along axis 0 of `replicates`."""
        return Estimate(float(value), replicates[[0, 2]].ravel(), self.fingers, replicates[:2].ravel())

    @cached_property
    def _curves(self) -> tuple[np.ndarray, np.ndarray]:
        """FMR and FNMR as (3, replicates, thresholds), from accepting all scores to rejecting all."""
        scores = np.unique(self.genuine.scores)
        if len(scores) > _MAX_THRESHOLD_COUNT:  # Sample the low scores densely: the errors occur there.
            scores = scores[np.geomspace(1, len(scores), _MAX_THRESHOLD_COUNT).round().astype(int) - 1]
        thresholds = np.unique(np.r_[-np.inf, scores, np.nextafter(scores, np.inf)])
        fmr, fnmr = 1 - self.impostor.bootstrap_cdf(thresholds), self.genuine.bootstrap_cdf(thresholds)
        padding = [(0, 0), (0, 0), (1, 1)]
        fmr = np.pad(fmr[[2, 0, 0]], padding, constant_values=(1, 0))
        return fmr.astype(np.float32), np.pad(fnmr, padding, constant_values=(0, 1)).astype(np.float32)


def _interpolate_fnmr(fmr: np.ndarray, fnmr: np.ndarray, target: float | np.ndarray) -> np.ndarray:
    """Interpolate `fnmr` linearly at the point of the last axis where `fmr` decreases to `target`."""
    indices = np.argmax(fmr <= target, axis=-1, keepdims=True) + np.array([-1, 0])
    gaps, rates = (np.take_along_axis(values, indices, axis=-1) for values in (target - fmr, fnmr))
    return (gaps[..., 1] * rates[..., 0] - gaps[..., 0] * rates[..., 1]) / (gaps[..., 1] - gaps[..., 0])


def make_finger_estimator(scores: np.ndarray, pairs: np.ndarray, fingers: np.ndarray) -> ErrorRateEstimator:
    """Build an estimator from the scores of `pairs` of prints and each print's finger.

    The pseudo-finger has the mean number of genuine pairs, and an impostor pair with each impression of one
    other finger.
    """
    names, finger_indices = np.unique(np.asarray(fingers, str), return_inverse=True)
    pair_fingers = finger_indices.astype(np.int32)[pairs]
    is_mated = np.equal(*pair_fingers.T)
    impression_count = np.sqrt((~is_mated).sum() / math.comb(len(names), 2))
    pairs_per_finger = is_mated.sum() / len(np.unique(pair_fingers[is_mated]))
    print_fraction = 2 * is_mated.sum() / len(np.unique(pairs[is_mated])) / pairs_per_finger
    genuine = Trials(scores[is_mated], pair_fingers[is_mated, :1], pairs_per_finger, min(print_fraction, 1))
    impostor = Trials(scores[~is_mated], pair_fingers[~is_mated], max(impression_count, 1))
    return ErrorRateEstimator(genuine, impostor, tuple(names.tolist()))


def make_independent_estimator(scores: np.ndarray, mated: np.ndarray) -> ErrorRateEstimator:
    """Build an estimator that resamples each score independently, for scores whose fingers are unknown."""
    indices = np.arange(len(scores), dtype=np.int32)[:, None]
    return ErrorRateEstimator(Trials(scores[mated], indices[mated]), Trials(scores[~mated], indices[~mated]))
