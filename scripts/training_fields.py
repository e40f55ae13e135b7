"""Labeled synthetic orientation fields for training the pattern network.

Synthesizing a print takes 50 ms; a field with simulated estimation errors takes 1 ms.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit

from fpwb.classify.network import CELL
from fpwb.core.classes import PATTERNS
from fpwb.prints.ink import make_smooth_noise
from fpwb.prints.orientation_model import (
    OrientationModel,
    RandomField,
    draw_loop_model,
    draw_whorl_model,
    make_grid_points,
    make_polar_offset,
)
from fpwb.prints.synthesis import Placement

SIDE = 64
SHAPE = (SIDE, SIDE)
POINTS = make_grid_points((SIDE * CELL, SIDE * CELL), CELL) - SIDE * CELL / 2 * (1 + 1j)


KIND_PROBABILITIES = {"whorl": 0.15, "pocket": 0.1, "arch": 0.22, "tent": 0.09, "small": 0.21, "loop": 0.23}


def draw_labeled_model(rng: np.random.Generator) -> tuple[OrientationModel, np.ndarray]:
    """Draw an orientation model, including borderline cases, and its soft class labels."""
    kind, side = (
        rng.choice(list(KIND_PROBABILITIES), p=list(KIND_PROBABILITIES.values())),
        rng.choice([-1, 1]),
    )
    if kind == "whorl":
        model, classes = _draw_whorl(rng), {"W": 1.0}
    elif kind == "pocket":
        model, classes = _draw_pocket_loop(side, rng)
    else:
        model, classes = _draw_arch_or_loop(kind, side, rng)
    return model, np.array([classes.get(pattern, 0) for pattern in PATTERNS])


def _draw_whorl(rng: np.random.Generator) -> OrientationModel:
    span = make_polar_offset(rng.uniform(8, 130), rng.normal(0, 32))
    deltas = (
        make_polar_offset(rng.uniform(70, 230) + abs(span) / 2, side * rng.uniform(28, 72))
        for side in (-1, 1)
    )
    return draw_whorl_model(span, tuple(deltas), rng)


def _draw_pocket_loop(side: int, rng: np.random.Generator) -> tuple[OrientationModel, dict[str, float]]:
    """Draw a loop whose ridges converge below the core; a recurve before a second delta makes it a whorl."""
    span = make_polar_offset(rng.uniform(90, 250), side * rng.uniform(15, 60))
    model = _perturb_model(draw_loop_model(span, rng), span, rng)
    tail_angle, gap = -side * rng.uniform(15, 55), rng.uniform(0, 80)
    second_core = model.cores[0] + make_polar_offset(rng.uniform(25, 110), tail_angle)
    delta = second_core + make_polar_offset(gap, tail_angle - side * rng.uniform(-5, 30))
    whorl = expit((gap - 36) / 8)
    model = replace(model, cores=(*model.cores, second_core), deltas=(*model.deltas, delta))
    return model, {"W": whorl, "L" if side > 0 else "R": 1 - whorl}


def _draw_arch_or_loop(
    kind: str, side: int, rng: np.random.Generator
) -> tuple[OrientationModel, dict[str, float]]:
    span = {
        "arch": 0j,
        "tent": make_polar_offset(rng.uniform(5, 130), rng.normal(0, 6)),
        "small": make_polar_offset(rng.uniform(3, 70), side * rng.uniform(0, 68)),
        "loop": make_polar_offset(rng.uniform(50, 260), side * rng.uniform(12, 60)),
    }[kind]
    model = _perturb_model(draw_loop_model(span, rng), span, rng)
    if kind == "arch":  # From nearly horizontal ridges to a spike.
        model = replace(
            model, arch_slope=rng.uniform(0.3, 1.15), arch_width=np.exp(rng.uniform(*np.log([9, 80])))
        )
    # A loop requires a recurve of at least one ridge. A tented arch requires an upthrust or a sharp angle.
    loop = expit((abs(span.real) - 13.5 - 0.08 * span.imag) / 5)
    blunt = expit(4 * np.log(0.068 * model.arch_width / max(model.arch_slope, 0.01)))
    arch = (1 - loop) * expit((9 - abs(span)) / 2.5) * blunt
    return model, {"A": arch, "L" if span.real > 0 else "R": loop, "T": 1 - loop - arch}


def _perturb_model(model: OrientationModel, span: complex, rng: np.random.Generator) -> OrientationModel:
    """Perturb the arch, core and shear parameters beyond the generator's ranges."""
    size = min(abs(span) / 120, 1)
    return replace(
        model,
        center=model.center + complex(*rng.normal(0, 4 + 18 * size, 2)),
        arch_slope=model.arch_slope + rng.normal(0, 0.08 + 0.1 * size),
        arch_width=model.arch_width * rng.uniform(0.75, 1.4),
        core_elongation=model.core_elongation + rng.normal(0, 0.1 + 0.12 * size),
        arch_shear=model.arch_shear + rng.normal(0, 0.1),
        spiral_angle=rng.normal(0, 0.2 * size),
    )


def draw_true_orientation(
    model: OrientationModel, is_rotated: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the orientation after a random affine and elastic transform, and each cell's skin position."""
    rotation = np.radians(
        rng.uniform(65, 295) if is_rotated else rng.normal(0, rng.choice([8, 22], p=[0.7, 0.3]))
    )
    distortions = (RandomField.draw_waves(rng, 420, 4), RandomField.draw_waves(rng, 420, 4))
    placement = Placement(
        0j, complex(np.exp(1j * rotation + rng.normal(0, 0.13))), rng.uniform(1, 9), distortions
    )
    translated = (POINTS - complex(*rng.normal(0, rng.choice([40, 75], p=[0.7, 0.3]), 2))) + model.center
    skin = placement.to_skin(translated)
    skin = skin + rng.normal(0, 0.1) * (skin - model.center).real
    dy, dx = np.gradient(skin)
    normal = np.exp(1j * model.compute_orientation(skin))
    return np.arctan2((dx * normal).imag, (dy * normal).imag), skin


def draw_contact_mask(model: OrientationModel, skin: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the foreground: most of the grid for a rolled print, the core region for a plain one."""
    core = model.cores[0] if model.cores else model.center
    rolled = rng.random() < 0.65
    width, height = rng.uniform((170, 220), (300, 350)) if rolled else rng.uniform((100, 130), (180, 230))
    offset = (
        skin - core - complex(*rng.normal(0, rng.choice([0.18, 0.6], p=[0.92, 0.08]), 2) * (width, height))
    )
    power = rng.uniform(2, 4.5)
    return (
        abs(offset.real / width) ** power
        + abs(offset.imag / height) ** power
        + 0.1 * make_smooth_noise(rng, SHAPE, 9)
        < 1
    )


def simulate_estimate(
    orientation: np.ndarray, below_crease: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return doubled-angle vectors with the jitter, smudges, ruled lines and blur of an estimated field."""
    jitter = sum(
        rng.uniform(0.01, max_amplitude) * make_smooth_noise(rng, SHAPE, size)
        for size, max_amplitude in ((1.3, 0.09), (3, 0.08), (9, 0.09))
    )
    doubled = 2 * (orientation + jitter)
    vectors = np.dstack([np.cos(doubled), np.sin(doubled)]).astype(np.float32)
    degradation = (
        make_smooth_noise(rng, SHAPE, rng.uniform(8, 22))
        + 0.5 * make_smooth_noise(rng, SHAPE, 3)
        + rng.uniform(-3.2, 0.3)
        + 1.5 * below_crease
    )
    degradation = expit(2 * degradation)[..., None].astype(np.float32)
    clutter = np.dstack(
        [make_smooth_noise(rng, SHAPE, rng.uniform(1.5, 4)) + rng.normal(0, 0.4) for _ in range(2)]
    )
    vectors = (1 - degradation) * vectors + rng.uniform(0.15, 0.5) * degradation * clutter
    blots = expit(4 * (make_smooth_noise(rng, SHAPE, rng.uniform(2, 6)) - rng.uniform(1, 3.5)))[..., None]
    vectors += blots * (0.6 * clutter - vectors)  # Scars and smears: high coherence, wrong orientation.
    foreground = mask.astype(np.uint8)
    for _ in range(rng.poisson(1.2)):
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.45, 0.25, 0.3])
        midpoint, half_length = (
            rng.uniform(0, SIDE, 2),
            rng.choice([6, 15, 90]) * np.array([np.cos(angle), -np.sin(angle)]),
        )
        ends, width = (
            np.rint([midpoint - half_length, midpoint + half_length]).astype(int).tolist(),
            int(rng.integers(1, 3)),
        )
        cv2.line(vectors, *ends, (np.cos(2 * angle), np.sin(2 * angle)), width)
        cv2.line(foreground, *ends, (1,), width + 1)
    vectors = cv2.GaussianBlur(vectors, (0, 0), rng.uniform(0.5, 1.3))
    length = np.hypot(vectors[..., 0], vectors[..., 1]) + 1e-6
    weight = np.minimum(length ** rng.uniform(0.6, 1.6) * rng.uniform(0.8, 1.4), 1) * foreground
    return vectors * (weight / length)[..., None]


def generate_examples(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 fields (127 represents 1), and the probabilities of the five classes and "not upright"."""
    rng = np.random.default_rng(seed)
    fields, targets = np.empty((count, *SHAPE, 2), np.int8), np.empty((count, len(PATTERNS) + 1), np.float32)
    for index in range(count):
        (model, probabilities), is_rotated = draw_labeled_model(rng), rng.random() < 0.08
        targets[index] = *(probabilities * (not is_rotated)), is_rotated
        orientation, skin = draw_true_orientation(model, is_rotated, rng)
        fields[index] = 127 * simulate_estimate(
            orientation, skin.imag > model.crease, draw_contact_mask(model, skin, rng), rng
        )
    return fields, targets
