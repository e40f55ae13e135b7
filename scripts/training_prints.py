"""Synthetic patches with prints, degradations and clutter, and their training targets.

No real print is read.
"""

import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fpwb.prints.ink import Ink, make_smooth_noise, render_ink
from fpwb.prints.synthesis import FingerSettings, grow_finger
from fpwb.ridges.grids import smooth_gaussian, upsample_grid

SIDE = 320
SHAPE = (SIDE, SIDE)
FINGER_COUNT = 120
OPTICAL_FRACTION = 0.1  # Fraction of prints rendered as from an optical sensor.
FIRST_SEED = 200_000  # Disjoint from the seeds of the sample, tests and benchmarks.
Y, X = np.indices(SHAPE, np.float32) - SIDE / 2
FONTS = sorted(
    path
    for pattern in ("DejaVuS*[!y].ttf", "STIXGeneral*.ttf", "cm[rbt]*10.ttf")
    for path in (Path(matplotlib.get_data_path()) / "fonts" / "ttf").glob(pattern)
)


def draw_log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_sparse_uniform(rng, probability, low=0.0, high=1.0):
    """Return a uniform value with `probability`, and otherwise 0."""
    return rng.uniform(low, high) if rng.random() < probability else 0.0


def draw_linear_ramp(rng):
    """Return each pixel's signed distance from the center along a random direction."""
    direction = rng.uniform(0, 2 * np.pi)
    return X * float(np.cos(direction)) + Y * float(np.sin(direction))


@cache
def generate_master_print(index):
    spots = (100, 300, 900, 2000)[index % 4]
    return grow_finger(FingerSettings("LWRWTLA"[index % 7], FIRST_SEED + index, spots=spots)).wave


def draw_impression(rng):
    """Return a rotated, scaled and distorted ridge pattern, and each pixel's depth in the foreground."""
    wave = generate_master_print(rng.integers(FINGER_COUNT))
    scale = draw_log_uniform(rng, 0.62, 1.45) * np.exp(rng.normal(0, 0.08, 2)) * (rng.choice([-1, 1]), 1)
    rotated = (X + 1j * Y) * np.complex64(np.exp(1j * rng.uniform(0, 2 * np.pi)))
    center = rng.normal(0, 55, 2)
    warp = rng.uniform(0, 7)
    x = rotated.real / float(scale[0]) + float(center[0]) + warp * make_smooth_noise(rng, SHAPE, 110)
    y = rotated.imag / float(scale[1]) + float(center[1]) + warp * make_smooth_noise(rng, SHAPE, 110)
    height, width = wave.shape
    wave = cv2.remap(wave, x + width / 2, y + height / 2, cv2.INTER_CUBIC)
    size = min(rng.uniform(0.45, 1.5), 1)
    outline = np.cbrt(np.abs(x / (0.48 * width)) ** 3 + np.abs(y / (0.48 * height)) ** 3)
    depth = (size - outline) * 200 + rng.uniform(0, 6) * make_smooth_noise(rng, SHAPE, rng.uniform(15, 60))
    if rng.random() < 0.04:  # A plane wave or concentric rings, as in the exact patterns.
        distance = draw_linear_ramp(rng) if rng.random() < 0.6 else np.hypot(X - center[0], Y - center[1])
        wave = np.cos(2 * np.pi * distance / rng.uniform(6, 14)).astype(np.float32)
        depth = depth + draw_sparse_uniform(rng, 0.6, 300, 400)
    return wave * float(rng.choice([-1, 1])), depth.astype(np.float32)


def render_inked(wave, depth, rng):
    """Return the absorbance of an inked impression at each pixel."""
    severity = min(rng.uniform(0, 1.6), 1)
    ink = Ink(
        pressure=float(np.clip(rng.normal(0, 0.6), -1, 1)),
        dryness=severity * rng.random(),
        smudge=severity * rng.random(),
        creases=int(severity * draw_sparse_uniform(rng, 0.6, 0, 20)),
        noise=severity * rng.uniform(0.2, 1),
        background=0,
        dots=severity * draw_sparse_uniform(rng, 0.4, 0.3),
        wrinkles=severity * draw_sparse_uniform(rng, 0.45, 0.3),
        smear=severity * draw_sparse_uniform(rng, 0.35, 0.4),
    )
    thickness_bias = draw_sparse_uniform(
        rng, 0.4, -0.7, 1.3
    )  # At the extremes, ridges or valleys break into dots.
    edge_gain = draw_log_uniform(rng, 0.3, 2)  # An abrupt or gradual foreground edge.
    ridge_depletion = draw_sparse_uniform(rng, 0.15, 1, 2.5) * np.clip(
        wave - 0.5, 0, 1
    )  # Ink displaced from ridge centers.
    return 1 - render_ink(
        wave + thickness_bias - ridge_depletion, np.where(depth > 0, depth * edge_gain, depth), ink, rng
    ) / np.float32(248)


def render_optical(wave, depth, rng):
    """Return the absorbance from an optical sensor. A wet finger has fragmented valleys."""
    wetness = rng.uniform(-0.6, 1.2) + 0.3 * make_smooth_noise(rng, SHAPE, 120) - np.clip(1 - depth / 6, 0, 4)
    roughness = rng.uniform(0.1, 0.4) * make_smooth_noise(
        rng, SHAPE, rng.uniform(6, 20)
    ) + 0.15 * make_smooth_noise(rng, SHAPE, 3.5)
    return (0.5 + 0.5 * np.tanh(rng.uniform(3, 8) * (wave + wetness + roughness))) * rng.uniform(0.8, 1)


def fade_ink(absorbance, depth, rng):
    """Attenuate the ink in patches, toward the edge or at a step, without interrupting the ridges."""
    strength = np.exp(draw_sparse_uniform(rng, 0.6, 0, 0.45) * (make_smooth_noise(rng, SHAPE, 90) - 1))
    if rng.random() < 0.4:
        strength *= np.clip(0.15 + depth / rng.uniform(15, 130), 0.15, 1)
    if rng.random() < 0.08:
        strength *= np.where(
            draw_linear_ramp(rng) + 15 * make_smooth_noise(rng, SHAPE, 90) > 40, rng.uniform(0.4, 0.7), 1
        )
    blotches = draw_sparse_uniform(rng, 0.5, 0, 0.16) * make_smooth_noise(
        rng, SHAPE, draw_log_uniform(rng, 2.5, 12)
    )
    absorbance = absorbance + blotches * smooth_gaussian(absorbance, 4) * 2
    return np.clip(absorbance * np.minimum(strength, 1.1), -0.1, 0.97).astype(np.float32)


def draw_text(canvas, rng):
    size = int(draw_log_uniform(rng, 13, 130))
    font = ImageFont.truetype(FONTS[rng.integers(len(FONTS))], size)
    letters = list(
        rng.choice([string.ascii_lowercase + "eeilmnnt", string.ascii_uppercase, string.digits + "-/.:"])
    )
    letters += " " * (len(letters) // 7)
    page = Image.fromarray(canvas)
    left, top = rng.uniform(-0.5, 0.6) * SIDE, rng.uniform(-0.1, 0.9) * SIDE
    count, leading = int(rng.uniform(0.4, 2.5) * SIDE / size) + 2, rng.uniform(0.95, 1.7)
    lines = rng.choice([1, 1, 2, 3, 12])
    for line in range(lines):
        words = "".join(rng.choice(letters, count))
        ImageDraw.Draw(page).text((left, top + (line - lines / 2) * size * leading), words, 255, font)
    canvas[:] = page


def draw_ruled_lines(canvas, rng):
    """Draw solid lines, dashed lines, a grid or boxes."""
    width, gap = round(draw_log_uniform(rng, 1, 14)), int(draw_log_uniform(rng, 24, 300))
    if rng.random() < 0.35:
        corner, inset = rng.integers(-100, 220, 2), rng.integers(6, 16)
        opposite_corner = corner + rng.integers(40, 400, 2)
        for step in range(rng.choice([1, 1, 2])):
            cv2.rectangle(
                canvas,
                (corner + step * inset).tolist(),
                (opposite_corner - step * inset).tolist(),
                255,
                width,
            )
        return
    dashes = (np.arange(SIDE) / rng.uniform(7, 40) % 1 < 0.55) | (rng.random() < 0.75)
    for view in (canvas, canvas.T)[: rng.choice([1, 1, 2])]:
        for row in range(rng.integers(SIDE), SIDE, max(gap, 4 * width))[: rng.choice([1, 1, 2, 20])]:
            view[row : row + width, dashes] = 255


def draw_handwriting(canvas, rng):
    """Draw random splines that advance to the right."""
    size, width = draw_log_uniform(rng, 8, 70), round(draw_log_uniform(rng, 2, 10))
    for _ in range(rng.choice([1, 1, 2, 3])):
        knots = rng.integers(4, 60)
        path = rng.normal(0, size, (knots, 1, 2)) * (0.45, 1) + rng.uniform((-60, 0), (200, SIDE))
        path[:, 0, 0] += np.arange(knots) * size * rng.uniform(0.2, 0.6)
        smooth = cv2.resize(path, (1, 12 * knots), interpolation=cv2.INTER_CUBIC)
        cv2.polylines(canvas, [np.rint(16 * smooth).astype(np.int32)], False, 255, width, cv2.LINE_AA, 4)


def draw_solid_marks(canvas, rng):
    """Draw a punched hole or a matrix barcode."""
    if rng.random() < 0.5:
        cv2.circle(
            canvas, rng.integers(SIDE, size=2).tolist(), int(rng.integers(8, 70)), 255, -1, cv2.LINE_AA
        )
    else:
        cell, (top, left) = rng.integers(8, 36), rng.integers(200, size=2)
        code = np.kron(rng.random((6, 6)) < 0.55, np.ones((cell, cell), bool))[: SIDE - top, : SIDE - left]
        canvas[top : top + len(code), left : left + code.shape[1]][code] = 255


def draw_clutter(rng):
    """Return the opacity of marks other than fingerprints, from 0 to 1."""
    canvas = np.zeros(SHAPE, np.uint8)
    for draw_marks in rng.choice(
        [draw_text, draw_ruled_lines, draw_handwriting, draw_solid_marks],
        rng.integers(1, 4),
        p=[0.45, 0.28, 0.21, 0.06],
    ):
        draw_marks(canvas, rng)
    degrees = rng.choice([0, 90, rng.normal(0, 4), rng.uniform(0, 360)], p=[0.35, 0.15, 0.25, 0.25])
    rotated = cv2.warpAffine(canvas, cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1), SHAPE)
    return smooth_gaussian(rotated / np.float32(255), rng.uniform(0.4, 1.2))


def draw_padding_mask(rng):
    """Return a padding mask: the area beyond one or two straight edges."""
    outside = np.zeros(SHAPE, bool)
    for _ in range(rng.integers(1, 3)):
        outside |= [X, -X, Y, -Y, draw_linear_ramp(rng), draw_linear_ramp(rng)][
            rng.integers(6)
        ] > rng.uniform(40, 158)
    return outside


def simulate_scanner(reflectance, rng):
    """Convert reflectance to gray levels, with blur, gamma, noise and JPEG compression."""
    if rng.random() < 0.07:
        reduced = cv2.resize(
            reflectance, (int(SIDE * rng.uniform(0.36, 0.6)),) * 2, interpolation=cv2.INTER_AREA
        )
        reflectance = cv2.resize(reduced, SHAPE, interpolation=cv2.INTER_CUBIC)
    reflectance = np.clip(
        smooth_gaussian(reflectance, draw_log_uniform(rng, 0.3, 1.3)), 0, 2
    ) ** draw_log_uniform(rng, 0.6, 1.8)
    white = rng.uniform(130, 290)
    black = rng.uniform(-60, 60) if rng.random() < 0.8 else rng.uniform(0.3, 0.85) * min(white, 255)
    grain = smooth_gaussian(rng.standard_normal(SHAPE, np.float32), rng.uniform(0.3, 1.0))
    gray = black + (white - black) * (reflectance + draw_sparse_uniform(rng, 0.7, 0, 0.05) * grain)
    image = np.clip(np.rint(gray), 0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        image = cv2.imdecode(
            cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])[1], 0
        )
    return image


def draw_blank_patch(rng):
    """Return the absorbance of a patch without a print: zero, or noise at a random scale."""
    if rng.random() < 0.65:
        return np.zeros(SHAPE, np.float32)
    noise = smooth_gaussian(rng.standard_normal(SHAPE, np.float32), draw_log_uniform(rng, 0.3, 5))
    return np.clip(draw_log_uniform(rng, 0.01, 0.25) * (1.5 + noise / noise.std()), 0, 1)


def draw_paper(rng):
    """Return the reflectance of paper, with stains and optional fibers or scanner streaks."""
    stains = 0.04 * rng.random() * make_smooth_noise(rng, SHAPE, draw_log_uniform(rng, 6, 150))
    fibers = rng.standard_normal((SIDE // 2, rng.choice([3, 20, 50, 90, 160])), np.float32)
    fibers = cv2.resize(fibers, SHAPE, interpolation=cv2.INTER_CUBIC)
    return 1 + stains + draw_sparse_uniform(rng, 0.6, 0, 0.015) * (fibers if rng.random() < 0.5 else fibers.T)


def generate_patch(seed):
    """Generate an image, its clean ridge pattern, its foreground mask and its occlusion mask."""
    rng = np.random.default_rng(seed)
    wave, depth = draw_impression(rng)
    if rng.random() < 0.12:
        absorbance, depth = draw_blank_patch(rng), np.full(SHAPE, -1, np.float32)
    elif rng.random() < OPTICAL_FRACTION:
        absorbance = render_optical(wave, depth, rng)
    else:
        absorbance = fade_ink(render_inked(wave, depth, rng), depth, rng)
    foreground, occluded = depth > 2, np.zeros(SHAPE, bool)
    reflectance = (1 - absorbance) * draw_paper(rng)
    if 0.15 < foreground.mean() < 0.9 and rng.random() < 0.3:  # Residue of a previous print.
        residue_strength = draw_log_uniform(rng, 0.08, 0.45) * absorbance[foreground].mean() / 0.45
        reflectance *= 1 - min(residue_strength, 0.5) * render_inked(*draw_impression(rng), rng)
    if rng.random() < (0.4 if foreground.any() else 0.8):
        marks, opacity = draw_clutter(rng), min(rng.uniform(0.25, 1.3), 1)
        visible = (opacity > 0.45) & (smooth_gaussian(reflectance.astype(np.float32), 6) > 0.2)
        reflectance *= 1 - opacity * marks
        occluded = cv2.dilate((marks > 0.4).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
        occluded &= visible
    image = simulate_scanner(reflectance.astype(np.float32), rng)
    if rng.random() < 0.25:
        outside = draw_padding_mask(rng)
        image[outside] = rng.choice([0, 255, 255, rng.integers(256)])
        foreground &= smooth_gaussian(outside.astype(np.float32), 2) < 0.05
        if rng.random() < 0.3:  # A frame, or the shadow of a card's edge.
            border = cv2.morphologyEx(
                outside.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((rng.integers(2, 8),) * 2)
            )
            image[border > 0] = rng.integers(170)
            occluded |= smooth_gaussian(border.astype(np.float32), 2) > 0.05
    return image, wave, foreground, occluded


def compute_targets(image, wave, foreground, occluded, cell):
    """Return each cell's foreground and occluded fractions, doubled-angle vector, period and clarity.

    Clarity is the correlation of the image with the clean ridge pattern.
    """

    def average_cells(values, sigma=0.0):
        cells = cv2.resize(
            values.astype(np.float32), None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA
        )
        return smooth_gaussian(cells, sigma / cell) if sigma else cells

    smooth = smooth_gaussian(wave, 1.0)
    dx, dy = (cv2.Scharr(smooth, -1, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))
    energy = average_cells(dx * dx + dy * dy, 5) + 1e-6
    cosine, sine = average_cells(dy * dy - dx * dx, 5) / energy, average_cells(2 * dx * dy, 5) / energy
    expected = smooth - smooth_gaussian(smooth, 6)
    step = np.sqrt(average_cells(dx * dx + dy * dy, 8) / (average_cells(expected**2, 8) + 1e-6))
    period = 2 * np.pi / np.arcsin(np.clip(step, 0.3, 0.95))  # A central difference yields sin(step).
    gray = smooth_gaussian(image.astype(np.float32), 0.8)
    observed = (
        upsample_grid(
            smooth_gaussian(cv2.resize(gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 1.5), 2
        )
        - gray
    )
    clarity = average_cells(observed * expected, 5) / np.sqrt(
        average_cells(observed**2, 5) * average_cells(expected**2, 5) + 1e-6
    )
    return np.dstack(
        [average_cells(foreground), average_cells(occluded), cosine, sine, period, np.clip(clarity, 0, 1)]
    )
