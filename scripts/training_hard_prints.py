"""Training patches for the ridge network: wet prints, latents and residue, from generated or real ridges.

Absorbance and reflectance run from 0 to 1. The installed extractor labels the real prints.
"""

from functools import lru_cache

import cv2
import numpy as np
from training_nist import read_image
from training_prints import (
    SHAPE,
    SIDE,
    X,
    Y,
    draw_clutter,
    draw_impression,
    draw_linear_ramp,
    draw_log_uniform,
    draw_paper,
    draw_sparse_uniform,
    fade_ink,
    render_inked,
    render_optical,
    simulate_scanner,
)
from training_scenes import draw_fractal_noise, draw_scene

import fpwb
from fpwb.prints.ink import make_smooth_noise
from fpwb.ridges.grids import smooth_gaussian

SCENE_PROBABILITY, REAL_PROBABILITY = 0.12, 0.5


@lru_cache(maxsize=1)
def read_real_layers(path):
    """Return a print's absorbance, enhanced ridges and depth in the foreground, as (row, column, layer)."""
    image = read_image(path)
    steps = fpwb.extract_minutiae(fpwb.Fingerprint(image, 500)).steps
    mask = np.pad(steps.field.per_pixel(steps.field.mask), 1).view(np.uint8)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)[1:-1, 1:-1] - 8
    absorbance = np.clip(1 - image / np.percentile(image[:480], 98), 0, 0.97)
    wave = 1.15 * smooth_gaussian(np.sign(steps.enhanced), 1.3)
    return np.dstack([absorbance, wave, depth]).astype(np.float32)


def draw_real_impression(path, rng):
    """Return the layers of a rotated and scaled part of the print at `path`."""
    center = rng.normal((256, 240), 45)
    matrix = cv2.getRotationMatrix2D(center.tolist(), rng.uniform(0, 360), draw_log_uniform(rng, 0.7, 1.3))
    matrix[:, 2] += SIDE / 2 - center
    layers = cv2.warpAffine(read_real_layers(path), matrix, SHAPE, borderValue=(0, 0, -8))
    absorbance, wave, depth = cv2.split(layers)
    outline = rng.uniform(70, 320) - np.hypot(X, Y) + rng.uniform(0, 12) * make_smooth_noise(rng, SHAPE, 60)
    depth = np.minimum(depth, outline)
    return absorbance * np.clip(depth / rng.uniform(2, 10) + 0.3, 0, 1), wave, depth


def draw_mottle(rng, amplitudes, sizes):
    """Return smooth noise with an amplitude and a size, in px, drawn uniformly from the two ranges."""
    return rng.uniform(*amplitudes) * make_smooth_noise(rng, SHAPE, rng.uniform(*sizes))


def render_wet(wave, depth, rng):
    """Return the absorbance of a wet print, whose valleys are thin, broken, or filled in large regions."""
    wetness = rng.uniform(0.1, 1.1) + draw_mottle(rng, (0.1, 0.45), (30, 140))
    relief = wave + wetness + draw_mottle(rng, (0.05, 0.35), (5, 20)) + draw_mottle(rng, (0, 0.2), (3, 4))
    contact = 0.5 + 0.5 * np.tanh(draw_log_uniform(rng, 1.2, 7) * (relief - np.clip(1 - depth / 6, 0, 6)))
    return contact * rng.uniform(0.6, 1) * (1 + rng.uniform(0, 0.08) * draw_fractal_noise(rng))


def render_latent(absorbance, depth, rng):
    """Return `absorbance` as in a developed latent: blurred, blotched, and under a haze of powder."""
    absorbance = smooth_gaussian(absorbance.astype(np.float32), rng.uniform(0.4, 1.4))
    smudge = np.clip(rng.uniform(-0.4, 0.4) + draw_mottle(rng, (0.3, 0.4), (20, 70)), 0, 0.92)
    absorbance = absorbance + smudge * (smooth_gaussian(absorbance, 5) - absorbance)
    log_gain = draw_mottle(rng, (0.05, 0.35), (4, 12)) + draw_mottle(rng, (0.05, 0.35), (40, 60)) - 0.2
    haze = np.clip(depth / 2 + draw_sparse_uniform(rng, 0.5, 0, 15), 0, 1)
    haze = haze * draw_sparse_uniform(rng, 0.7, 0.05, 0.4) * (1 + 0.2 * draw_fractal_noise(rng))
    return 1 - (1 - np.clip(absorbance * np.exp(log_gain), 0, 0.97)) * (1 - haze)


def draw_absorbance(real_path, rng):
    """Return the absorbance, the clean ridge pattern and the depth of a wet, latent or ordinary print."""
    if real_path and rng.random() < REAL_PROBABILITY:
        absorbance, wave, depth = draw_real_impression(real_path, rng)
    else:
        (wave, depth), is_inked = draw_impression(rng), rng.random() < 0.6
        absorbance = (render_inked if is_inked else render_optical)(wave, depth, rng)
        absorbance = fade_ink(absorbance, depth, rng) if is_inked else absorbance
    match rng.choice(["wet", "latent", "ordinary"], p=[0.3, 0.35, 0.35]):
        case "wet":
            absorbance = render_wet(wave, depth, rng)
        case "latent":
            absorbance = render_latent(absorbance, depth, rng)
    return np.clip(absorbance, 0, 1).astype(np.float32), wave, depth


def measure_detail(image):
    """Return each pixel's absolute difference from its local mean."""
    return np.abs(image - smooth_gaussian(image.astype(np.float32), 4))


def generate_hard_patch(rng, real_path):
    """Return an image, its clean ridge pattern, its foreground mask and its occlusion mask."""
    occluded = np.zeros(SHAPE, bool)
    if rng.random() < SCENE_PROBABILITY:
        return simulate_scanner(draw_scene(rng), rng), np.zeros(SHAPE, np.float32), occluded, occluded
    absorbance, wave, depth = draw_absorbance(real_path, rng)
    foreground = depth > 2
    reflectance = (1 - absorbance * min(draw_log_uniform(rng, 0.3, 6), 1)) * draw_paper(rng)
    contrast = measure_detail(reflectance)[foreground].mean() if foreground.any() else 0
    if rng.random() < 0.3:  # The surface under a latent.
        scene = draw_scene(rng)
        strength = rng.uniform(0.1, 1) * contrast / (measure_detail(scene).mean() + 0.005)
        reflectance *= 1 - min(strength, 0.8) * (1 - scene)
    if 0.15 < foreground.mean() < 0.9 and rng.random() < 0.25:
        residue = np.roll(draw_absorbance(None, rng)[0], rng.integers(-30, 30, 2), (0, 1))
        strength = rng.uniform(0.15, 0.65) * contrast / (measure_detail(residue).mean() + 0.02)
        reflectance *= 1 - min(strength, 0.6) * residue
    if rng.random() < 0.25:
        bars = draw_linear_ramp(rng) / rng.uniform(60, 200) % 1 < rng.uniform(0.1, 0.4)
        marks = smooth_gaussian(bars.astype(np.float32), 0.8) if rng.random() < 0.3 else draw_clutter(rng)
        opacity = min(rng.uniform(0.25, 1.3), 1)
        if opacity > (0.8 if marks.mean() > 0.1 else 0.45):
            occluded = cv2.dilate((marks > 0.4).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
            occluded &= smooth_gaussian(reflectance.astype(np.float32), 6) > 0.3
        reflectance *= 1 - opacity * marks
    return simulate_scanner(reflectance.astype(np.float32), rng), wave, foreground, occluded
