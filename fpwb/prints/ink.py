"""Render a noise-free ridge pattern as a grayscale image, with skin, ink and paper degradations."""

from dataclasses import dataclass

import cv2
import numpy as np

from fpwb.common import Declaration, Parameters, declare_parameter

_MAX_SLIP = 8  # px of motion blur in each direction


@dataclass(frozen=True)
class Ink(Parameters):
    """Degradations of one impression. With all at 0, ridges are noise-free and as wide as valleys."""

    pressure: float = declare_parameter(0.0, "Higher pressure widens the ridges.", low=-1, high=1)
    dryness: float = declare_parameter(0.6, "Dry regions fragment the ridges.", low=0, high=1)
    smudge: float = declare_parameter(0.6, "Wet regions fill the valleys with ink.", low=0, high=1)
    creases: int = declare_parameter(5, "Number of skin creases that cross the ridges.", low=0, high=20)
    noise: float = declare_parameter(0.6, "Edge noise, pores, uneven ink and sensor noise.", low=0, high=1)
    background: float = declare_parameter(0.6, "Stains and stray lines on the paper.", low=0, high=1)
    dots: float = declare_parameter(0.0, "Very dry skin prints each ridge as a row of dots.", low=0, high=1)
    wrinkles: float = declare_parameter(0.0, "Regions of fine, parallel white lines.", low=0, high=1)
    smear: float = declare_parameter(0.0, "Motion blur from slippage, with low contrast.", low=0, high=1)

    @classmethod
    def level(cls, difficulty: float) -> Ink:
        """Return settings with the common degradations at one strength; dots, wrinkles and smear stay 0.

        Parameters
        ----------
        difficulty : float
            From 0 (noise-free) to 1 (maximum degradation). The default settings correspond to 0.6.

        Returns
        -------
        Ink
        """
        level = Declaration(0.0, "", low=0, high=1).check_value("difficulty", difficulty)
        return cls(dryness=level, smudge=level, creases=round(8 * level), noise=level, background=level)


def make_smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Return smooth noise of about unit variance, with a correlation length of about `scale` pixels."""
    noise_grid = rng.standard_normal((int(shape[0] / scale) + 2, int(shape[1] / scale) + 2), np.float32)
    return 1.15 * cv2.resize(noise_grid, shape[::-1], interpolation=cv2.INTER_CUBIC)


def render_ink(wave: np.ndarray, depth: np.ndarray, ink: Ink, rng: np.random.Generator) -> np.ndarray:
    """Render `wave`, which is 1 on ridges and -1 in valleys, as a uint8 image.

    `depth` is each pixel's signed distance inside the contact area, in pixels.
    """
    shape = wave.shape
    moisture = 0.7 * make_smooth_noise(rng, shape, 130) + 0.3 * make_smooth_noise(rng, shape, 35)
    dryness = ink.dryness * np.clip(0.35 - moisture, 0, 2)
    wetness = ink.smudge * np.clip(moisture - 0.1, 0, 2)
    fine_noise, coarse_noise = make_smooth_noise(rng, shape, 2.2), make_smooth_noise(rng, shape, 4.5)
    # Each degradation offsets the skin's height map. Ink coverage is a soft threshold of that map.
    height = wave + 0.55 * ink.pressure + 0.65 * wetness - 0.6 * dryness
    height += (0.32 * ink.noise + 0.3 * dryness + 0.12 * wetness) * (fine_noise + 0.9 * coarse_noise)
    height -= min(1, 3 * ink.noise) * _make_pores(wave, rng) + 2.2 * _make_strokes(shape, ink.creases, rng)
    if ink.dots:
        height -= ink.dots * _make_patches(shape, rng) * _make_ridge_gaps(wave, rng)
    if ink.wrinkles:
        height -= 2 * ink.wrinkles * _make_patches(shape, rng) * _make_wrinkles(shape, rng)
    height -= 0.5 * np.clip(1 - depth / 9, 0, 8) ** 2
    coverage = 0.5 + 0.5 * np.tanh(1.9 * height)
    coverage += (1 - coverage) * np.minimum(0.42 * wetness, 0.8) * np.clip(depth / 20, 0, 1)
    if ink.smear:
        coverage += ink.smear * _make_patches(shape, rng) * (_smear_ink(coverage, depth, rng) - coverage)
    density_noise = 0.06 * make_smooth_noise(rng, shape, 40) + 0.06 * coarse_noise - 0.1
    density = 0.86 - 0.24 * dryness + ink.noise * density_noise
    image = _make_background(shape, ink.background, rng) * (1 - coverage * np.clip(density, 0.15, 0.95))
    image = cv2.GaussianBlur(image, (0, 0), 0.65) + 7 * ink.noise * rng.standard_normal(shape, np.float32)
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def _make_patches(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a degradation's local weight from 0 to 1, in patches about a third of a finger wide."""
    return np.clip(0.75 + 0.4 * make_smooth_noise(rng, shape, 110), 0, 1)


def _make_ridge_gaps(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a height reduction that is 0 at random dots and about one ridge height between them."""
    noise = make_smooth_noise(rng, wave.shape, rng.uniform(3, 6))
    return np.clip(1.2 - 0.9 * noise, -0.3, 2) * np.clip(0.7 + 0.4 * wave, 0, 1)


def _make_wrinkles(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return thin, broken, nearly parallel lines, with values from 0 to 1."""
    y, x = np.indices(shape, np.float32)
    angle, spacing = rng.uniform(0, np.pi), rng.uniform(7, 20)
    phase = (x * np.cos(angle) + y * np.sin(angle)) / spacing + 0.45 * make_smooth_noise(rng, shape, 35)
    distance = spacing * np.abs(phase - np.rint(phase))
    lines = np.exp(-np.square(distance / rng.uniform(1, 2.2))).astype(np.float32)
    return lines * np.clip(0.7 + 0.5 * make_smooth_noise(rng, shape, 14), 0, 1)


def _smear_ink(coverage: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply motion blur in a random direction, and partly fill the valleys."""
    kernel, slip = np.zeros((2 * _MAX_SLIP + 1,) * 2, np.float32), rng.integers(-_MAX_SLIP, _MAX_SLIP + 1, 2)
    cv2.line(kernel, (_MAX_SLIP - slip).tolist(), (_MAX_SLIP + slip).tolist(), (1,))
    blur_image = 0.3 * coverage + 0.7 * cv2.filter2D(coverage, -1, kernel / kernel.sum())
    return blur_image + (1 - blur_image) * 0.6 * np.clip(depth / 20, 0, 1)


def _make_pores(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a height reduction at random sweat pores on the ridge crests."""
    pores = (wave > 0.85) & (rng.random(wave.shape, np.float32) < 0.022)
    return np.minimum(6.5 * cv2.GaussianBlur(pores.astype(np.float32), (0, 0), 0.95), 1.2)


def _make_strokes(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` tapered, slightly curved, mostly horizontal lines, with values from 0 to 1."""
    canvas, t = np.zeros(shape, np.uint8), np.linspace(-1, 1, 17)
    for _ in range(count):
        center = complex(*(rng.uniform(0.1, 0.9, 2) * shape[::-1]))
        half_axis = rng.uniform(25, 95) * np.exp(1j * rng.normal(0, 0.7))
        curve = center + half_axis * (t + 1j * rng.normal(0, 0.1) * t**2)
        half_width = 1j * half_axis / abs(half_axis) * rng.uniform(0.5, 1.7) * (1 - t**2)
        outline = np.concatenate([curve + half_width, (curve - half_width)[::-1]])
        vertices = np.rint(16 * np.column_stack([outline.real, outline.imag])).astype(np.int32)
        cv2.fillPoly(canvas, [vertices], (int(rng.integers(130, 256)),), cv2.LINE_AA, shift=4)
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), 0.9)


def _make_background(shape: tuple[int, ...], strength: float, rng: np.random.Generator) -> np.ndarray:
    """Return the gray levels of the paper, with stains and stray lines."""
    stains = 30 + 11 * make_smooth_noise(rng, shape, 130) + 4 * make_smooth_noise(rng, shape, 14)
    return (248 - strength * stains) * (1 - 0.55 * _make_strokes(shape, rng.binomial(3, strength**2), rng))
