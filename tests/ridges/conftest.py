import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_wave():
    def make_plane_wave(degrees, period, shape=(203, 221)):
        y, x = np.indices(shape)
        angle = np.radians(degrees)
        return np.cos(2 * np.pi * (x * np.sin(angle) + y * np.cos(angle)) / period)

    return make_plane_wave


@pytest.fixture(scope="session")
def render_ridges():
    return lambda ridges: np.clip(128 - 40 * ridges, 0, 255).astype(np.uint8)
