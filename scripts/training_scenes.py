"""Generated images that resemble photographs and contain no fingerprint."""

import cv2
import numpy as np
from training_prints import (
    SHAPE,
    SIDE,
    X,
    Y,
    draw_clutter,
    draw_linear_ramp,
    draw_log_uniform,
    draw_sparse_uniform,
    simulate_scanner,
)

from fpwb.prints.ink import make_smooth_noise
from fpwb.ridges.grids import smooth_gaussian

FIRST_SEED = 400_000
TEXTURES = {"fractal": 0.17, "grains": 0.1, "fibers": 0.33, "lattice": 0.1, "grating": 0.12, "shading": 0.18}


def draw_fractal_noise(rng):
    """Return noise of unit variance with a random power-law spectrum."""
    exponent = rng.uniform(-0.1, 1.1)
    noise = sum(size**exponent * make_smooth_noise(rng, SHAPE, size) for size in (2, 4, 8, 16, 40))
    return noise / noise.std()


def draw_texture_coordinates(rng):
    """Return each pixel's position along and across a texture whose lines are straight, wavy or circular."""
    points = (X + 1j * Y) * np.complex64(np.exp(1j * rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])))
    along, across = points.real, points.imag
    if rng.random() < 0.25:
        across = np.abs(points + complex(0, rng.uniform(0, 400))) - SIDE / 2
    bend = draw_sparse_uniform(rng, 0.6, 0, 20) * make_smooth_noise(rng, SHAPE, rng.uniform(50, 200))
    return along, (across + bend).astype(np.float32)


def draw_texture(rng):
    """Return one of TEXTURES, at about unit variance."""
    kind = rng.choice(list(TEXTURES), p=list(TEXTURES.values()))
    if kind == "fractal":
        return draw_fractal_noise(rng)
    if kind == "grains":  # Cells, gravel or foliage.
        noise = make_smooth_noise(rng, SHAPE, draw_log_uniform(rng, 3, 24))
        return np.tanh(2 * (np.abs(noise) if rng.random() < 0.5 else noise) - rng.uniform(0, 2))
    if kind == "shading":
        return draw_linear_ramp(rng) / 90 + rng.uniform(0, 0.5) * make_smooth_noise(rng, SHAPE, 150)
    along, across = draw_texture_coordinates(rng)
    if kind == "fibers":  # Hair, wood or folds: oriented, but without a single period.
        width = draw_log_uniform(rng, 0.6, 2.5)
        x, y = along / (width * draw_log_uniform(rng, 2, 80)) + SIDE / 2, across / width + SIDE / 2
        return cv2.remap(draw_fractal_noise(rng), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    period = draw_log_uniform(rng, 5, 45)
    if kind == "grating":  # Tiles, slats or bricks: exactly periodic, and straight.
        ramp = draw_linear_ramp(rng)
        lines = (ramp / period % 1 < rng.uniform(0.1, 0.5)).astype(np.float32)
        return smooth_gaussian(lines, 0.7) * 2 + rng.uniform(0, 0.5) * draw_fractal_noise(rng)
    duty, ratio = rng.uniform(0.1, 0.5), draw_log_uniform(rng, 0.6, 3)
    lines = (across / period % 1 < duty) | (along / (period * ratio) % 1 < duty / max(ratio, 1))
    return smooth_gaussian(lines.astype(np.float32), 0.7) * 2


def draw_scene(rng):
    """Return the reflectance of overlapping textured shapes (a dead leaves model)."""
    layers = [rng.uniform(0.2, 0.8) + draw_log_uniform(rng, 0.01, 0.25) * draw_texture(rng) for _ in range(3)]
    labels, offsets = np.zeros(SHAPE, np.uint8), rng.normal(0, rng.uniform(0.02, 0.2), 256).astype(np.float32)
    for label in range(1, int(draw_log_uniform(rng, 1, 250))):
        size = 160 / label ** rng.uniform(0.2, 0.8)
        sides = size * draw_log_uniform(rng, 0.03, 1), size * draw_log_uniform(rng, 1, 4)
        box = rng.uniform(0, SIDE, 2).tolist(), sides, rng.uniform(0, 180)
        if rng.random() < 0.6:
            cv2.ellipse(labels, box, label, int(rng.choice([-1, -1, 2, 5])))
        else:
            cv2.fillConvexPoly(labels, cv2.boxPoints(box).astype(np.int32), label)
    return np.clip(np.choose(labels % 3, layers) + offsets[labels], 0.02, 1).astype(np.float32)


def generate_scene(index):
    """Return a scene as a uint8 image, sometimes with text."""
    rng = np.random.default_rng(FIRST_SEED + index)
    reflectance = draw_scene(rng)
    if rng.random() < 0.15:
        reflectance = (0.7 + 0.3 * reflectance) * (1 - draw_clutter(rng))
    image = simulate_scanner(reflectance, rng)
    if rng.random() < 0.3:  # Enlarged, as at a low estimated resolution.
        side = int(SIDE / rng.uniform(1.2, 3))
        image = cv2.resize(image[:side, :side], SHAPE, interpolation=cv2.INTER_CUBIC)
    return image
