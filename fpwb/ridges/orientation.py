"""Ridge orientation and frequency from the peaks of local spectra.

A crease or smudge adds spurious peaks, so each spectrum is reweighted by the consensus of its neighborhood
and the estimate is repeated. Orientations are averaged as doubled-angle vectors (cos 2a, sin 2a), because
a and a + 180 degrees are the same orientation.
"""

import numpy as np

from fpwb.ridges.grids import NOMINAL_PERIOD, smooth_gaussian, smooth_weighted
from fpwb.ridges.spectrum import BIN_VECTORS, FREQUENCIES, SPECTRUM_STEP

type RidgeWaves = tuple[np.ndarray, np.ndarray]  # Doubled-angle vectors, and frequency in cycles per pixel.

# Gaussian sigmas, in cells.
_CONSENSUS_SIGMA = 14 / SPECTRUM_STEP  # Wider than a crease, narrower than a loop.
_PRIOR_SIGMA = 8 / SPECTRUM_STEP  # Smaller, because a prior already aggregates its neighborhood.
_FREQUENCY_SIGMA = 10 / SPECTRUM_STEP
_FINAL_SIGMA = 6 / SPECTRUM_STEP  # Twice this sigma interpolates where the vectors are short.
_CONCENTRATION = 4.0  # Von Mises kappa: at full consensus, a peak 30 degrees off keeps 1/7 of its weight.
_FREQUENCY_DEVIATION = 0.03  # Cycles per pixel.

# Pre-emphasis: the low-frequency power of creases and blots would mask fine ridges.
_EMPHASIS = (FREQUENCIES * NOMINAL_PERIOD) ** 1.5
_MOMENTS = np.column_stack([BIN_VECTORS, FREQUENCIES, np.ones_like(FREQUENCIES)])


def compute_magnitude(vectors: np.ndarray) -> np.ndarray:
    """Return the length of each doubled-angle vector."""
    return np.sqrt(np.square(vectors[..., 0]) + np.square(vectors[..., 1]))


def compute_orientation(vectors: np.ndarray) -> np.ndarray:
    """Return the orientation of each doubled-angle vector, in radians from 0 to pi."""
    return np.arctan2(-vectors[..., 1], -vectors[..., 0]) / 2 + np.float32(np.pi / 2)


def _compute_moments(weights: np.ndarray) -> np.ndarray:
    """Return each cell's weighted sums over bins of cos 2a, sin 2a, frequency and 1."""
    return (weights.reshape(-1, len(_MOMENTS)) @ _MOMENTS).reshape(*weights.shape[:2], -1) + np.float32(1e-12)


def compute_mean_vectors(spectra: np.ndarray) -> np.ndarray:
    """Return each spectrum's mean doubled-angle vector, whose length is the coherence."""
    moments = _compute_moments(spectra)
    return moments[..., :2] / (moments[..., 3:] + 1e-3)


def _sharpen_spectra(spectra: np.ndarray) -> np.ndarray:
    """Pre-emphasize and square the spectra, so that the highest peak dominates."""
    return np.square(spectra * _EMPHASIS)


def find_spectral_peak(spectra: np.ndarray) -> np.ndarray:
    """Return the doubled-angle vector and log(frequency * NOMINAL_PERIOD) of each spectrum's main peak."""
    moments = _compute_moments(_sharpen_spectra(spectra))
    peak = moments[..., :3] / moments[..., 3:]
    peak[..., 2] = np.log(peak[..., 2] * NOMINAL_PERIOD)
    return peak


def _compute_bin_weights(vectors: np.ndarray, frequency: np.ndarray, sigma: float) -> np.ndarray:
    """Weight each bin from 0 to 1 by its agreement with the neighborhood; a weak consensus is nearly flat.

    The weight is a von Mises function of orientation times a Gaussian of frequency, as one matrix product.
    """
    denominator = 2 * _FREQUENCY_DEVIATION**2
    gain = _CONCENTRATION / (smooth_gaussian(compute_magnitude(vectors), sigma) + 1e-6)
    consensus = smooth_gaussian(vectors, sigma) * gain[..., None]
    constant = -compute_magnitude(consensus) - frequency**2 / denominator
    cells = np.dstack([consensus, 2 * frequency / denominator, constant, np.ones_like(frequency)])
    bins = np.vstack([_MOMENTS.T, -(FREQUENCIES**2) / denominator])
    exponents = cells.reshape(-1, len(bins)) @ bins
    return np.exp(exponents, out=exponents).reshape(*frequency.shape, -1)


def _average_spectra(
    power: np.ndarray, foreground_weights: np.ndarray, bin_weights: np.ndarray | None = None
) -> RidgeWaves:
    """Return each spectrum's mean wave. Vectors shrink with the power that `bin_weights` suppresses."""
    totals = _compute_moments(power)
    moments = totals if bin_weights is None else _compute_moments(power * bin_weights)
    vectors = (
        moments[..., :2]
        * (foreground_weights / np.sqrt((totals[..., 3] + 1e-6) * moments[..., 3]))[..., None]
    )
    frequency, weights = moments[..., 2] / moments[..., 3], np.square(compute_magnitude(vectors))
    mean_frequency = float(np.vdot(frequency, weights) + 1e-4 / NOMINAL_PERIOD) / float(weights.sum() + 1e-4)
    return vectors, smooth_weighted(frequency, weights, _FREQUENCY_SIGMA, mean_frequency)


def estimate_ridge_waves(
    spectra: np.ndarray, foreground_weights: np.ndarray, rounds: int, prior: RidgeWaves | None = None
) -> RidgeWaves:
    """Estimate each cell's doubled-angle vector and frequency in `rounds` consensus iterations.

    `foreground_weights` is the weight of each cell, in [0, 1]. A `prior`, such as the network's
    prediction, replaces the first iteration.
    """
    if prior is not None and rounds:
        (vectors, frequency), rounds, sigma = prior, rounds - 1, _PRIOR_SIGMA
    else:
        (vectors, frequency), sigma = (
            _average_spectra(_sharpen_spectra(spectra), foreground_weights),
            _CONSENSUS_SIGMA,
        )
    for countdown in reversed(range(rounds)):
        # Sharpening biases the peak, so the last iteration uses the raw spectra.
        power = _sharpen_spectra(spectra) if countdown else spectra
        bin_weights = _compute_bin_weights(vectors, frequency, sigma)
        vectors, frequency = _average_spectra(power, foreground_weights, bin_weights)
    vectors = vectors * compute_magnitude(vectors)[..., None]
    return smooth_gaussian(vectors, _FINAL_SIGMA) + smooth_gaussian(vectors, 2 * _FINAL_SIGMA) / 2, frequency
