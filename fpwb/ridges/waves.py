"""The dominant plane wave of each image tile, as evidence of ridges and of their scale.

Ridges concentrate a tile's spectral power in one peak. Text, ruled lines and object edges spread it along
lines, and noise spreads it uniformly.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TILE = 32  # Side of a tile, in px.
BEST_PERIOD = 6.0  # px; images are resampled to this ridge period, which a tile resolves best.
MIN_PERIOD, MAX_PERIOD = 3.2, TILE / 3  # px; at BEST_PERIOD, shorter periods are pores and noise.

# The windowed DFT as two matrices. At this size, two matrix products are twice as fast as an FFT.
_COLUMN_DFT = np.fft.fft(np.diag(np.hanning(TILE)), axis=0).astype(np.complex64)
_ROW_DFT = np.ascontiguousarray(_COLUMN_DFT[: TILE // 2 + 1].T).view(np.float32)
# Each bin's frequency in cycles per tile, as x + iy with y upward.
_BINS = (TILE * (np.fft.rfftfreq(TILE) - 1j * np.fft.fftfreq(TILE)[:, None])).ravel()
_FREQUENCY = (np.abs(_BINS) / TILE).astype(np.float32)
# Pre-emphasis against shading and smudges. The half spectrum holds each bin of its first column twice.
_EMPHASIS = _FREQUENCY * np.where(_BINS.real == 0, 0.5, 1).astype(np.float32)
_NEIGHBORS = np.minimum(np.abs(_BINS - _BINS[:, None]), np.abs(_BINS + _BINS[:, None])) < 1.5
_VECTORS = np.exp(2j * np.angle(_BINS))
_MOMENTS = np.column_stack([np.ones(len(_BINS)), _FREQUENCY, _VECTORS.real, _VECTORS.imag]).astype(np.float32)
_MIN_DEVIATION = 0.7  # Gray levels; a tile with a lower standard deviation is blank.
# Mean absolute deviation over standard deviation: 0.9 for a sinusoid, far lower for a single pen stroke.
_MIN_DEVIATION_RATIO = 0.68
_NOISE_FLOOR = 1500  # The power of a wave of half a gray level, as quantization leaves in smooth shading.


class TileWaves(NamedTuple):
    """The dominant wave of each tile, as four grids. All are 0 for a blank tile."""

    peak_fraction: np.ndarray  # Fraction of the tile's power in the wave.
    period: np.ndarray  # px.
    normal: np.ndarray  # Direction across the ridges, in radians counter-clockwise from the x-axis.
    amplitude: np.ndarray  # Square root of the tile's power.

    def select_periodic(self, min_fraction: float) -> np.ndarray:
        """Return the tiles with at least three periods of a wave that has `min_fraction` of their power."""
        return (self.peak_fraction > min_fraction) & (self.period < MAX_PERIOD)


def find_dominant_waves(image: np.ndarray, stride: int, min_period: float = MIN_PERIOD) -> TileWaves:
    """Analyze a tile every `stride` pixels, ignoring periods below `min_period`."""
    padded_image = np.pad(image, [(0, max(TILE - side, 0)) for side in image.shape], "edge")
    tiles = sliding_window_view(padded_image, (TILE, TILE))[::stride, ::stride]
    weights = _EMPHASIS * (1 / min_period > _FREQUENCY)
    rows = max(256 // tiles.shape[1], 1)  # A batch of a few hundred tiles fits in the CPU cache.
    batches = [_analyze_tiles(tiles[top : top + rows], weights) for top in range(0, len(tiles), rows)]
    return TileWaves(*np.concatenate(batches, axis=1).reshape(4, *tiles.shape[:2]))


def _analyze_tiles(tiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the fields of TileWaves for a batch of tiles, as a (4, tile count) array."""
    tiles = tiles.astype(np.float32).reshape(-1, TILE, TILE)
    tiles -= tiles.mean(axis=(1, 2), keepdims=True)
    deviation = np.sqrt(np.einsum("tyx,tyx->t", tiles, tiles)) / TILE
    is_textured = deviation > _MIN_DEVIATION
    tiles, deviation = tiles[is_textured], deviation[is_textured]
    is_balanced = np.abs(tiles).mean(axis=(1, 2)) > _MIN_DEVIATION_RATIO * deviation
    spectra = _COLUMN_DFT @ (tiles @ _ROW_DFT).view(np.complex64)
    power = np.abs(spectra).reshape(-1, len(_BINS)) ** 2 * weights + 1e-6
    peak_power, frequency, cosine, sine = ((power * _NEIGHBORS[power.argmax(axis=1)]) @ _MOMENTS).T
    total_power = power.sum(axis=1)
    fraction, normal = is_balanced * peak_power / (total_power + _NOISE_FLOOR), np.arctan2(sine, cosine) / 2
    result = np.zeros((len(TileWaves._fields), len(is_textured)), np.float32)
    result[:, is_textured] = fraction, peak_power / frequency, normal, np.sqrt(total_power)
    return result
