"""Simulate a contactless photo of the fingers, as input for `find_prints(photo, capture="photo")`."""

from collections.abc import Sequence

import cv2
import numpy as np

from fpwb.common import FpwbError, check_array
from fpwb.core import Fingerprint
from fpwb.ridges.grids import NOMINAL_PERIOD, smooth_gaussian

# From the index to the little finger, in px at 500 dpi: half-width, and distance behind the longest tip.
_RADII, _SETBACKS = np.array([172, 178, 166, 148]), np.array([190, 0, 130, 560])
_PALM_DEPTH, _FLATNESS = 1500, 0.8  # Behind the longest tip; a finger's thickness over its width.
_SKIN_COLORS = np.array([(238, 196, 176), (205, 145, 115), (135, 88, 66)])  # RGB, from light to dark.
_CELL_SIZE, _TEXTURE_SIDE = 3, 1000  # Shading is computed once per cell of the photo.


def photograph_hand(
    prints: Sequence[Fingerprint],
    seed: int = 0,
    size: tuple[int, int] = (1512, 2016),
    angle_deg: float = 0,
    background: np.ndarray | float = 30,
) -> np.ndarray:
    """Simulate a photo of touching fingers, with curvature, creases, glare and a random skin color.

    Parameters
    ----------
    prints : sequence of Fingerprint
        One to four prints, from the index to the little finger of a right hand.
    seed : int
        Random seed.
    size : (int, int)
        Width and height of the photo, in pixels.
    angle_deg : float
        Direction in which the fingers point, counter-clockwise from east.
    background : float or (size[1], size[0], 3) array
        Gray level or RGB image behind the hand.

    Returns
    -------
    (size[1], size[0], 3) uint8 array
    """
    if not 1 <= len(prints) <= len(_RADII):
        raise FpwbError(f"prints must have 1 to {len(_RADII)} items, one per finger; got {len(prints)}.")
    if check_array(size, "size", (2,)).min() < 100 or np.shape(background) not in ((), (size[1], size[0], 3)):
        raise FpwbError(
            f"size must be at least 100 px per side and match the background shape {np.shape(background)}; "
            f"got {size}."
        )
    rng = np.random.default_rng(seed)
    # The step is in px at 500 dpi per cell.
    step = _CELL_SIZE * rng.uniform(0.85, 1.25) * (900 + 230 * len(prints)) / min(size)
    y, x = np.indices((size[1] // _CELL_SIZE, size[0] // _CELL_SIZE), np.float32)
    points = step * (x - x.mean() + 1j * (y - y.mean())) * complex(np.exp(1j * np.radians(angle_deg)))
    relief, crease, u, v = _model_hand(350 + 70 * len(prints) - points.real, -points.imag, len(prints), rng)
    normals = np.dstack([*np.gradient(smooth_gaussian(relief, 1), step), np.ones_like(relief)])
    light = np.array([*rng.uniform(-0.5, 0.5, 2), 1], np.float32)
    lambert = (normals @ light / np.linalg.norm(normals, axis=2) / np.linalg.norm(light)).clip(0)
    occlusion = 1 - ((smooth_gaussian(relief, 40 / step) - relief) / rng.uniform(80, 400)).clip(0, 0.7)
    shade = (1 + rng.uniform(0.15, 0.8) * (lambert - 1)) * occlusion * (1 - rng.uniform(0.1, 0.3) * crease)
    color = cv2.resize(_SKIN_COLORS.astype(np.float32), (3, 60))[rng.integers(60)]
    skin = color * shade[..., None] ** np.array([0.85, 1.05, 1.1], np.float32)  # Shadows on skin are red.
    glare, mask = rng.uniform(0, 70) * lambert**60, smooth_gaussian((relief > 0).astype(np.float32), 0.6)
    mottling, visibility = (_draw_noise(relief.shape, length / step, rng) for length in (12, 120))
    skin *= 1 + 0.012 * mottling[..., None]
    amplitude = rng.uniform(0.012, 0.03) * skin[..., 0] * np.exp(-glare / 25) * (1 + 0.6 * visibility).clip(0)
    layers = skin + glare[..., None], amplitude, mask, u, v
    skin, amplitude, mask, u, v = (cv2.resize(layer, size) for layer in layers)
    ridges = cv2.remap(np.hstack([_make_texture(print_) for print_ in prints]), u, v, cv2.INTER_LINEAR)
    photo = background + (skin + (amplitude * ridges)[..., None] - background) * mask[..., None]
    return (photo + 2 * rng.standard_normal((*mask.shape, 1), np.float32)).clip(0, 255).astype(np.uint8)


def _draw_noise(shape: tuple[int, ...], length: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a smooth random field with about unit variance and a correlation `length` in elements."""
    samples = rng.standard_normal([int(side / length) + 1 for side in shape], np.float32)
    return cv2.resize(samples, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _model_hand(depth: np.ndarray, across: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the height, the creases, and the two texture coordinates at each point of the hand's plane."""
    radii = _RADII[:count] * rng.uniform(0.88, 1.1) * rng.uniform(0.95, 1.05, count)
    # A factor under 1 presses the fingers together.
    centers = (2 * radii.cumsum() - radii - radii.sum()) * rng.uniform(0.88, 1.02)
    layers = np.zeros((4, *depth.shape), np.float32)
    for index, (radius, center) in enumerate(zip(radii, centers, strict=True)):
        length = (depth - _SETBACKS[index] * rng.uniform(0.6, 1.3) * (count > 1)) / radius  # From the tip.
        joints = rng.uniform(2.7, 3.4) + np.array([0, 2.5, 2.8])[:, None, None]
        offset = (across - center * (1 + 0.008 * (length - 3))) / radius - rng.normal(0, 0.02) * (length - 3)
        crease = np.exp(-(((length - joints + 0.12 * offset**2) / 0.07) ** 2)).max(axis=0)
        half_width = np.interp(length, (1, 3, 9), (rng.uniform(0.85, 0.97), 1.02, 1.1)) - 0.03 * crease
        distance = np.hypot(offset / half_width, (1 - length / rng.uniform(1, 1.35)).clip(0))
        height = _FLATNESS * radius * np.sqrt((1 - distance**2).clip(0)) * (1 - 0.04 * crease)
        arc_ratio = 1 + 0.1 * distance**2 + 0.15 * distance**6  # Arc length over its projection.
        u = _TEXTURE_SIDE * (index + 0.5) + radius * offset * arc_ratio
        v = _TEXTURE_SIDE / 2 + radius * (length - 1.6 + (length - 1).clip(max=0) * (arc_ratio - 1))
        np.copyto(layers, [height, crease, u, v % _TEXTURE_SIDE], "same_kind", height > layers[0])
    palm = (1 - (across / 1.15 / radii.sum()) ** 8 - ((_PALM_DEPTH + 300 - depth) / 300).clip(0) ** 2).clip(0)
    layers[0] = np.maximum(layers[0], _FLATNESS * 1.2 * radii[0] * np.sqrt(palm))
    return layers


def _make_texture(print_: Fingerprint) -> np.ndarray:
    """Return a print's ridges at unit amplitude, centered in a square that transverse ridges fill."""
    center = np.divide(print_.standard.shape[::-1], 2).tolist()
    image = cv2.getRectSubPix(print_.standard, (_TEXTURE_SIDE, _TEXTURE_SIDE), center).astype(np.float32)
    detail = smooth_gaussian(image, 4) - smooth_gaussian(image, 1)
    contrast = smooth_gaussian(np.abs(detail), 6)
    y, x = np.indices(image.shape, np.float32)
    filler = np.cos(2 * np.pi * (y + 25 * np.sin(x / 130 + y / 170)) / NOMINAL_PERIOD / 1.1)
    return np.where(contrast > 0.15 * contrast.max(), detail / (1.6 * contrast + 1), filler)
