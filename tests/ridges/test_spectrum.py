import numpy as np
import pytest

from fpwb.ridges import spectrum
from fpwb.ridges.grids import downsample_by_two


def test_local_spectra_equal_windowed_fft():
    image = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    window = np.exp(-0.5 * ((2 * np.arange(16) - 15) / 8) ** 2)
    patch = downsample_by_two(image)[6:22, 10:26] * np.outer(window, window) / window.sum() ** 2
    x_cycles, y_cycles = spectrum._CYCLES
    expected = np.abs(np.fft.fft2(patch)[y_cycles, x_cycles]) ** 2
    assert spectrum.compute_local_spectra(image, 8)[3, 4] == pytest.approx(expected, rel=1e-3)
