"""Local power spectra. A ridge patch is nearly a plane wave, so its spectrum has a single peak."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpwb.common import kernel
from fpwb.ridges.grids import downsample_by_two, pad_zeros

SPECTRUM_STEP = 8
_WINDOW_SIZE = 16  # Samples at half resolution, so 32 px.
_X_FREQUENCIES = np.arange(7) / 32  # Cycles per pixel. The spectrum is symmetric, so half suffices.
_FY, _FX = (grid.ravel() for grid in np.meshgrid(np.arange(-6, 7) / 32, _X_FREQUENCIES, indexing="ij"))
_RADII = np.hypot(_FX, _FY)
_PASSBAND = np.flatnonzero((_RADII > 1 / 24) & (_RADII < 1 / 5) & ((_FX > 0) | (_FY > 0)))
_CYCLES = np.rint(32 * np.array([_FX[_PASSBAND], _FY[_PASSBAND]])).astype(np.int64)  # Per window, in x and y.

#: For each bin: its frequency in cycles per pixel, and the doubled-angle vector of its ridge orientation.
FREQUENCIES = _RADII[_PASSBAND].astype(np.float32)
_ORIENTATIONS = np.arctan2(-_FY, _FX)[_PASSBAND] + np.pi / 2
BIN_VECTORS = np.stack([np.cos(2 * _ORIENTATIONS), np.sin(2 * _ORIENTATIONS)], axis=1).astype(np.float32)


@lru_cache(maxsize=4)
def _make_basis(sigma: float) -> np.ndarray:
    """Return the windowed cosines, then sines, of each frequency, as (basis function, sample)."""
    offsets = 2 * np.arange(_WINDOW_SIZE) - (_WINDOW_SIZE - 1)
    window, phases = np.exp(-0.5 * (offsets / sigma) ** 2), 2 * np.pi * np.outer(_X_FREQUENCIES, offsets)
    return (np.vstack([np.cos(phases), np.sin(phases)]) * window / window.sum()).astype(np.float32)


@kernel
def _compute_power(products: np.ndarray, x_cycles: np.ndarray, y_cycles: np.ndarray) -> np.ndarray:
    """Combine `products` (row, y basis, column, x basis) into each bin's power, by the angle sum identity."""
    row_count, basis_size, column_count, _ = products.shape
    power = np.empty((row_count, column_count, len(x_cycles)), np.float32)
    sine_offset = np.uint64(basis_size // 2)
    for row in range(row_count):
        for k in range(len(x_cycles)):
            x, y, sign = np.uint64(x_cycles[k]), np.uint64(abs(y_cycles[k])), np.float32(np.sign(y_cycles[k]))
            cosines, sines = products[row, y], products[row, y + sine_offset]
            for column in range(column_count):
                real = cosines[column, x] - sign * sines[column, x + sine_offset]
                imaginary = cosines[column, x + sine_offset] + sign * sines[column, x]
                power[row, column, k] = real * real + imaginary * imaginary
    return power


def compute_local_spectra(normalized: np.ndarray, sigma: float) -> np.ndarray:
    """Return the power at ridge frequencies in a Gaussian window every 8 px, as (row, column, bin).

    The transform is separable, so it is one matrix product along rows and one along columns.
    """
    stride, basis = SPECTRUM_STEP // 2, _make_basis(sigma)
    half_image = pad_zeros(downsample_by_two(normalized), (_WINDOW_SIZE - stride) // 2)
    strips = sliding_window_view(half_image, _WINDOW_SIZE, axis=1)[:, ::stride].reshape(-1, _WINDOW_SIZE)
    rows = (strips @ basis.T).reshape(len(half_image), -1)
    products = basis @ sliding_window_view(rows, _WINDOW_SIZE, axis=0)[::stride].swapaxes(1, 2)
    return _compute_power(products.reshape(len(products), len(basis), -1, len(basis)), *_CYCLES)
