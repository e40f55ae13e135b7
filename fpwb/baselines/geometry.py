"""Minutiae in the complex plane, where a rotation is a multiplication."""

import numpy as np

from fpwb.common import STANDARD_DPI, FpwbError
from fpwb.core import Minutiae


def to_complex_plane(minutiae: Minutiae) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions as x - iy at 500 dpi, and the directions in counter-clockwise radians."""
    if not isinstance(minutiae, Minutiae):
        raise FpwbError(f"A template must be Minutiae; got {type(minutiae).__name__}.")
    positions = minutiae.points @ (1, -1j) * STANDARD_DPI / minutiae.dpi
    return positions, np.radians(minutiae.angle_deg, dtype=float)


def wrap_angles(angles: np.ndarray) -> np.ndarray:
    """Wrap angles in radians to the interval from -pi to pi."""
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))
