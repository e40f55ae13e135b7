"""Exact patterns from Larkin and Fletcher's phase model, in which each phase spiral is one minutia."""

from dataclasses import dataclass

import numpy as np

from fpwb.common import FpwbError, Parameters, declare_parameter
from fpwb.core import Fingerprint
from fpwb.prints.ink import Ink, render_ink
from fpwb.prints.orientation_model import as_rows, make_grid_points
from fpwb.prints.truth import BLOCK_SIZE, Truth

_MIN_SPACING = 4  # ridge periods between two minutiae, and between a minutia and the border


@dataclass(frozen=True)
class ExactSettings(Parameters):
    """Geometry of an exact pattern."""

    shape: str = declare_parameter("arched", "Ridge geometry.", choices=("planar", "arched", "concentric"))
    seed: int = declare_parameter(0, "Random seed of the rotation and the minutiae.", low=0, high=999_999)
    minutiae: int = declare_parameter(24, "Minutia count: half endings, half bifurcations.", low=0, high=2000)
    period: float = declare_parameter(9.0, "Ridge period.", unit="px", low=5, high=20)
    size: int = declare_parameter(384, "Side length of the square image.", unit="px", low=64, high=2048)


def exact_pattern(settings: ExactSettings | None = None, noise: float | Ink = 0.0) -> Fingerprint:
    """Generate a ridge pattern whose minutiae are known analytically, without thinning.

    Parameters
    ----------
    settings : ExactSettings, optional
        Ridge geometry and minutia count.
    noise : float or Ink
        Degradation level from 0 (none) to 1, or individual degradations. It does not affect the truth.

    Returns
    -------
    Fingerprint
        At 500 dpi, with `truth`. Each minutia is at the tip of the ridge or valley that terminates there.

    Raises
    ------
    FpwbError
        If the minutiae do not fit in the image.

    References
    ----------
    K. G. Larkin and P. A. Fletcher, "A coherent framework for fingerprint analysis: are fingerprints
    holograms?", Optics Express 15(14), 2007.
    """
    settings = settings or ExactSettings()
    rng, shape = np.random.default_rng(settings.seed), (settings.size, settings.size)
    indices = np.arange(settings.minutiae)
    polarities, kinds = 1 - 2 * (indices % 2), (indices + indices // 2) % 2
    phase = _PhaseModel(settings, rng.uniform(0, 2 * np.pi), _draw_points(settings, rng), polarities)
    phase.align_spirals(kinds)
    wave = np.cos(phase.compute_phase(make_grid_points(shape, 1))).astype(np.float32)
    ink = noise if isinstance(noise, Ink) else Ink.level(noise)
    image = render_ink(wave, np.full(shape, 99, np.float32), ink, rng)
    angles = np.degrees(-phase.compute_directions()) % 360
    minutiae = np.c_[as_rows(phase.spirals), angles, kinds, np.ones(len(kinds))].astype(np.float32)
    orientation = (np.pi / 2 - np.angle(phase.compute_gradient(make_grid_points(shape, BLOCK_SIZE)))) % np.pi
    mask, pose = np.ones(shape, bool), ((settings.size - 1) / 2, (settings.size - 1) / 2, 0.0)
    truth = Truth("", as_rows(()), as_rows(()), minutiae, mask, orientation, wave > 0, indices, pose)
    return Fingerprint(image, dpi=500, name=f"{settings.shape}{settings.seed}", truth=truth)


def _draw_points(settings: ExactSettings, rng: np.random.Generator) -> np.ndarray:
    """Draw the minutia positions by rejection sampling, at least _MIN_SPACING periods apart."""
    spacing, count, points = _MIN_SPACING * settings.period, settings.minutiae, np.empty(0, complex)
    extent = settings.size - 2 * spacing
    for x, y in spacing + extent * rng.random((60 * count * (extent > 0), 2)):
        if len(points) < count and (abs(points - complex(x, y)) > spacing).all():
            points = np.append(points, complex(x, y))
    if len(points) < count:
        raise FpwbError(f"minutiae is {count}, but only {len(points)} fit in this pattern; increase size.")
    # Consecutive points in this order get opposite polarities, which keeps the ridge period uniform.
    return points[np.lexsort((points.real, points.imag // (2 * spacing)))]


@dataclass
class _PhaseModel:
    """A continuous carrier phase plus spirals. Points are x + iy, and angles are clockwise on screen."""

    settings: ExactSettings
    rotation: float
    spirals: np.ndarray
    polarities: np.ndarray

    def _compute_carrier(self, points: np.ndarray) -> np.ndarray:
        size = self.settings.size
        offset = (points - complex(size, size) / 2) * np.exp(1j * self.rotation)
        if self.settings.shape == "concentric":
            distance = abs(offset - 0.85j * size)  # The center is outside the image.
        else:
            amplitude = 0.13 * size if self.settings.shape == "arched" else 0
            distance = offset.imag + amplitude * np.exp(-((offset.real / (0.27 * size)) ** 2))
        return 2 * np.pi / self.settings.period * distance

    def compute_phase(self, points: np.ndarray) -> np.ndarray:
        """Return the phase in radians. A spiral contributes 0 at its own center."""
        pairs = zip(self.spirals, self.polarities, strict=True)
        return self._compute_carrier(points) + sum(sign * np.angle(points - point) for point, sign in pairs)

    def compute_gradient(self, points: np.ndarray) -> np.ndarray:
        """Return the phase gradient as a complex number. A spiral contributes 0 at its own center."""
        carrier = self._compute_carrier
        gradient = sum(step * (carrier(points + step / 2) - carrier(points - step / 2)) for step in (1, 1j))
        for center, polarity in zip(self.spirals, self.polarities, strict=True):
            offset = points - center
            gradient += 1j * polarity * offset / np.maximum(abs(offset) ** 2, 1e-9)
        return np.asarray(gradient)

    def compute_directions(self) -> np.ndarray:
        """Return each spiral's direction, towards the side that has the additional ridge."""
        return np.angle(self.compute_gradient(self.spirals)) - self.polarities * np.pi / 2

    def align_spirals(self, kinds: np.ndarray) -> None:
        """Move each spiral along the gradient until a ridge (kind 0) or a valley (kind 1) ends on it."""
        for _ in range(8):
            phase = self.compute_phase(self.spirals) + self.polarities * self.compute_directions()
            error = np.angle(np.exp(1j * (phase - np.pi * kinds)))
            self.spirals = self.spirals - error / np.conj(self.compute_gradient(self.spirals))
