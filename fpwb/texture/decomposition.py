"""Gabor wavelets and the steerable pyramid, as filter banks in the frequency domain.

A bank has shape (scales, orientations, size, size), in NumPy's FFT layout, finest scale first. Orientation k
responds to ridges at k * 180 / orientations degrees, counter-clockwise from the x-axis.
"""

from math import factorial, log, pi, prod, sqrt, tan

import cv2
import numpy as np
from scipy import fft

from fpwb.common import FpwbError, check_array, check_minimum


def _rotate_frequencies(size: int, orientations: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's frequency across and along the ridges of each orientation, in cycles per pixel."""
    check_minimum(1, size=size, orientations=orientations)
    fx = fft.fftfreq(size).astype(np.float32)
    fy, angles = fx[:, None], np.arange(orientations, dtype=np.float32)[:, None, None] * pi / orientations
    return fx * np.sin(angles) + fy * np.cos(angles), fx * np.cos(angles) - fy * np.sin(angles)


def make_gabor_bank(
    size: int, scales: int, orientations: int, min_period: float = 8, ratio: float = 1.5
) -> np.ndarray:
    """Build even Gabor wavelets whose half-peak contours touch in scale and in orientation.

    Parameters
    ----------
    size : int
        Side of the square image, in pixels.
    scales, orientations : int
        Numbers of scales and of orientations.
    min_period : float
        Peak period of the finest scale, in pixels.
    ratio : float
        Ratio between the periods of consecutive scales, above 1.

    Returns
    -------
    (scales, orientations, size, size) complex64 array
        Frequency responses, with zero DC gain.

    References
    ----------
    B. S. Manjunath and W. Y. Ma, "Texture features for browsing and retrieval of image data",
    IEEE TPAMI 18(8), 1996.
    """
    check_minimum(1, scales=scales)
    check_minimum(1.01, min_period=min_period, ratio=ratio)
    factors = ratio ** np.arange(scales, dtype=np.float32)[:, None, None, None]
    across, along = (frequencies * factors for frequencies in _rotate_frequencies(size, orientations))
    peak, log4 = 1 / min_period, 2 * log(2)
    sigma_across = (ratio - 1) * peak / ((ratio + 1) * sqrt(log4))
    sigma_along = tan(pi / (2 * max(orientations, 2))) * sqrt((peak**2 - log4 * sigma_across**2) / log4)
    along_term = (along / sigma_along) ** 2
    squares = (((across - center) / sigma_across) ** 2 + along_term for center in (peak, -peak))
    bank = np.add(*(np.exp(-0.5 * np.minimum(square, 60)) for square in squares))  # Underflow is slow.
    bank[..., 0, 0] = 0
    return bank.astype(np.complex64)


def _make_highpass(radius: np.ndarray) -> np.ndarray:
    """Return a gain that rises from 0 to 1 over the octave below 0.5 cycles per pixel."""
    return np.sin(pi / 2 * np.log2(np.clip(4 * radius, 1, 2)))


def _make_lowpass(radius: np.ndarray) -> np.ndarray:
    """Return the power complement of `_make_highpass`."""
    return np.sin(pi / 2 * (1 - np.log2(np.clip(4 * radius, 1, 2))))


def make_steerable_bank(size: int, scales: int, orientations: int, first_level: int = 0) -> np.ndarray:
    """Build the band-pass filters of an undecimated steerable pyramid.

    Parameters
    ----------
    size : int
        Side of the square image, in pixels.
    scales, orientations : int
        Numbers of levels and of orientations.
    first_level : int
        Finest level. Level s peaks at a period of 4 * 2**s pixels.

    Returns
    -------
    (scales, orientations, size, size) complex64 array
        Frequency responses.

    References
    ----------
    E. P. Simoncelli and W. T. Freeman, "The steerable pyramid: a flexible architecture for multi-scale
    derivative computation", ICIP, 1995.
    """
    check_minimum(1, scales=scales)
    check_minimum(0, first_level=first_level)
    across, along = _rotate_frequencies(size, orientations)
    radius, order = np.hypot(across[0], along[0]), orientations - 1
    gain = (-1j) ** order * (2**order * factorial(order) / sqrt(orientations * factorial(2 * order)))
    cosine = across / np.maximum(radius, 1e-12)
    angular_gain = gain * np.abs(cosine) ** order * np.sign(cosine if order % 2 else np.float32(1))
    radii = 2.0 ** (first_level + np.arange(scales, dtype=np.float32))[:, None, None, None] * radius
    return (_make_lowpass(radii) * _make_highpass(2 * radii) * angular_gain).astype(np.complex64, copy=False)


def steerable_residuals(size: int, scales: int, first_level: int = 0) -> np.ndarray:
    """Build the high-pass and low-pass residual filters that complete a steerable bank.

    Parameters
    ----------
    size, scales, first_level : int
        As for `make_steerable_bank`.

    Returns
    -------
    (2, size, size) complex64 array
        Frequency responses: high-pass, then low-pass.
    """
    check_minimum(0, scales=scales, first_level=first_level)
    radius = 2**first_level * np.hypot(*_rotate_frequencies(size, 1))[0]
    return np.array([_make_highpass(radius), _make_lowpass(2**scales * radius)], np.complex64)


def decompose_image(image: np.ndarray, bank: np.ndarray, step: int = 1) -> np.ndarray:
    """Filter a square image with each filter of a bank, with periodic boundaries.

    Parameters
    ----------
    image : (size, size) array
    bank : (..., size, size) array
        Frequency responses, as from `make_gabor_bank` or `make_steerable_bank`.
    step : int
        Downsampling factor. It is exact for filters that pass nothing above 1 / (2 * step) cycles per pixel.

    Returns
    -------
    (..., size // step, size // step) float32 array
        Filter responses.
    """
    check_minimum(1, step=step)
    image = check_array(image, "image", _get_filter_shape(bank))
    pairs, shape = decompose_pairs(image, pair_filters(bank, step)), bank.shape[:-2]
    responses = np.stack([pairs.real, pairs.imag], axis=1).reshape(-1, *pairs.shape[1:])
    return responses[: prod(shape)].reshape(*shape, *pairs.shape[1:])


def _get_filter_shape(bank: np.ndarray) -> tuple[int, ...]:
    """Validate `bank` and return the shape of one filter."""
    if not isinstance(bank, np.ndarray) or bank.ndim < 2 or bank.shape[-1] != bank.shape[-2]:
        raise FpwbError(f"bank must be an array of shape (..., size, size); got shape {np.shape(bank)}.")
    return bank.shape[-2:]


def _crop_spectra(spectra: np.ndarray, size: int) -> np.ndarray:
    """Keep the lowest frequencies, which downsamples the images to `size`."""
    if size == spectra.shape[-1]:
        return spectra
    bins = np.r_[: (size + 1) // 2, -(size // 2) : 0]
    return spectra.take(bins, axis=-2).take(bins, axis=-1)


def pair_filters(bank: np.ndarray, step: int = 1) -> np.ndarray:
    """Pack filters f and g as f + ig. Their responses are real, so one inverse FFT yields both."""
    filters = _crop_spectra(bank.reshape(-1, *bank.shape[-2:]), bank.shape[-1] // step).astype(np.complex64)
    pairs = filters[::2].copy()
    pairs[: len(filters) // 2] += 1j * filters[1::2]
    return pairs


def decompose_pairs(image: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Filter `image` with the result of `pair_filters`. Each complex response holds two real ones."""
    spectrum = cv2.dft(np.ascontiguousarray(image, np.float32), flags=cv2.DFT_COMPLEX_OUTPUT | cv2.DFT_SCALE)
    responses = pairs * _crop_spectra(spectrum.view(np.complex64)[..., 0], pairs.shape[-1])
    for response in responses[..., None].view(np.float32):
        cv2.idft(response, response)
    return responses


def reconstruct_image(responses: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """Apply the adjoint of `decompose_image`. Steerable bands and residuals sum to the original image.

    Parameters
    ----------
    responses : (..., size, size) array
        Result of `decompose_image` with `step=1`.
    bank : (..., size, size) array
        The filters that produced `responses`.

    Returns
    -------
    (size, size) array
        The component of the image in the bank's passbands.
    """
    filter_shape = _get_filter_shape(bank)
    spectra = fft.fft2(check_array(responses, "responses", bank.shape)) * bank.conj()
    return fft.ifft2(spectra.reshape(-1, *filter_shape).sum(axis=0)).real
