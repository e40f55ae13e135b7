"""Fingerprint enhancement by the short-time Fourier transform (STFT).

Each window's power spectrum is treated as a probability distribution over orientation and frequency.
Its expected values are the center of a contextual band-pass filter for that spectrum.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal.windows import tukey

from fpwb.ridges import RidgeField
from fpwb.ridges.grids import smooth_gaussian

BLOCK_SIZE, WINDOW_SIZE = 12, 32  # px: each block is filtered within a larger window
MIN_PERIOD, MAX_PERIOD = 3, 18  # px
MIN_HALF_WIDTH, MAX_HALF_WIDTH = np.pi / 6, np.pi / 2  # of the angular filter: on parallel ridges, at a core
ROOT_EXPONENT = 0.5  # Root filtering weights each bin by this power of its magnitude.
RADIAL_WIDTH, RADIAL_ORDER = 0.08, 2  # of the Butterworth filter; the width is in cycles per pixel

_FX, _FY = np.array(np.meshgrid(fft.rfftfreq(WINDOW_SIZE), fft.fftfreq(WINDOW_SIZE)), np.float32)
#: Each bin's radial frequency, and its doubled angle as a unit complex number.
_FREQUENCY, _DOUBLED_ANGLE = np.hypot(_FX, _FY), np.exp(2j * np.arctan2(_FY, _FX))
_IN_BAND = (_FREQUENCY >= 1 / MAX_PERIOD) & (_FREQUENCY <= 1 / MIN_PERIOD)


def stft_enhancement(field: RidgeField) -> np.ndarray:
    """Enhance the ridges by root, angular and radial filtering of each window's spectrum.

    Parameters
    ----------
    field : RidgeField
        Only its normalized image and its mask are used.

    Returns
    -------
    (height, width) float array
        The enhanced image: positive on ridges, and 0 in the background.

    References
    ----------
    S. Chikkerur, A. N. Cartwright and V. Govindaraju, "Fingerprint enhancement using STFT analysis",
    Pattern Recognition 40(1), 2007.
    """
    height, width = field.normalised.shape
    margin = (WINDOW_SIZE - BLOCK_SIZE) // 2
    image = np.pad(field.normalised, [(margin, margin + -size % BLOCK_SIZE) for size in (height, width)])
    windows = sliding_window_view(image, (WINDOW_SIZE, WINDOW_SIZE))[::BLOCK_SIZE, ::BLOCK_SIZE]
    taper = tukey(WINDOW_SIZE, 2 * margin / WINDOW_SIZE).astype(np.float32)  # flat over the block
    spectra = fft.rfft2(windows * np.outer(taper, taper)) * _IN_BAND
    angle, coherence, frequency = (values[..., None, None] for values in estimate_block_waves(spectra))
    magnitude = np.abs(spectra) / (np.abs(spectra).max(axis=(-2, -1), keepdims=True) + 1e-12)
    spectra = spectra * magnitude**ROOT_EXPONENT
    spectra = spectra * make_angular_filter(angle, coherence) * make_radial_filter(frequency)
    blocks = fft.irfft2(spectra)[..., margin:-margin, margin:-margin]
    image = blocks.swapaxes(1, 2).reshape(BLOCK_SIZE * len(blocks), -1)
    return image[:height, :width] * field.per_pixel(field.mask)


def estimate_block_waves(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each block's expected doubled angle, orientation coherence and expected frequency."""
    power = np.abs(spectra) ** 2
    power[..., 1:] *= 2  # Account for the conjugate half of the spectrum, which rfft2 omits.
    probability = power / (power.sum(axis=(-2, -1), keepdims=True) + 1e-12)
    angle = np.angle((probability * _DOUBLED_ANGLE).sum(axis=(-2, -1)))
    mean_vector = smooth_gaussian(np.cos(angle), 0.8) + 1j * smooth_gaussian(np.sin(angle), 0.8)
    frequency = smooth_gaussian((probability * _FREQUENCY).sum(axis=(-2, -1)), 1.0)
    return np.angle(mean_vector), np.abs(mean_vector), frequency


def make_angular_filter(doubled_angle: np.ndarray, coherence: np.ndarray) -> np.ndarray:
    """Return a raised cosine around the orientation, wider at low coherence to preserve singular points."""
    half_width = MAX_HALF_WIDTH + (MIN_HALF_WIDTH - MAX_HALF_WIDTH) * coherence**2
    deviation = np.abs(np.angle(_DOUBLED_ANGLE * np.exp(-1j * doubled_angle))) / 2
    return np.cos(np.pi / 2 * np.minimum(deviation / half_width, 1)) ** 2


def make_radial_filter(frequency: np.ndarray) -> np.ndarray:
    """Return a Butterworth band-pass filter centered on the block's frequency."""
    gain = (_FREQUENCY * RADIAL_WIDTH) ** (2 * RADIAL_ORDER)
    return np.sqrt(gain / (gain + (_FREQUENCY**2 - frequency**2) ** (2 * RADIAL_ORDER) + 1e-30))
