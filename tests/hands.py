"""Simulated contactless photos under varied conditions, for the tests and benchmarks/photos.py."""

import io

import cv2
import numpy as np
from PIL import Image

from fpwb.prints.hands import photograph_hand

SCENES = ("dark room", "window", "office", "wood", "wall")


def make_background(scene, size, rng):
    """Render random rectangles, ellipses and lines in the scene's colors, out of focus."""
    width, height = size[0] // 4, size[1] // 4
    base, spread, shape_count = {
        "dark room": ((40, 32, 28), 30, 25),
        "window": ((70, 62, 58), 50, 15),
        "office": ((140, 128, 115), 80, 60),
        "wood": ((165, 120, 85), 25, 10),
        "wall": ((205, 200, 195), 20, 3),
    }[scene]
    image = np.full((height, width, 3), base, np.float32)

    def draw_point():
        return rng.integers((width, height)).tolist()

    for kind in rng.integers(3, size=shape_count):
        color = (rng.normal(base, spread / 4) + rng.normal(0, spread)).tolist()
        if kind == 0:
            cv2.rectangle(image, draw_point(), draw_point(), color, -1)
        elif kind == 1:
            cv2.ellipse(image, draw_point(), rng.integers(8, width // 5, 2).tolist(), 0, 0, 360, color, -1)
        else:
            cv2.line(image, draw_point(), draw_point(), color, int(rng.integers(2, width // 10)))
    if scene == "window":  # A bright pane with blinds and a frame.
        left, bottom = rng.integers(width // 2), rng.integers(height // 2, height)
        image[:bottom, left:] = rng.uniform(200, 290) * np.array([0.92, 0.97, 1])
        image[np.arange(height) % rng.integers(14, 90) < 4, left:] *= 0.6
        cv2.line(image, (x := int(rng.integers(width)), 0), (x, height), base, width // 25)
    if scene == "wood":
        image += cv2.resize(rng.normal(0, 14, (height // 3, 5)), (width, height))[..., None]
    return cv2.resize(cv2.GaussianBlur(image.clip(0, 255), (0, 0), rng.uniform(0.6, 4)), size)


def degrade_photo(photo, rng):
    """Apply uneven exposure, a color cast, defocus that grows across the frame, and JPEG compression."""
    size, photo = photo.shape[1::-1], photo.astype(np.float32)
    ramp = cv2.resize(rng.uniform(0, 1, (2, 2)).astype(np.float32), size)
    sigma = rng.uniform(0.6, 2.2) * min(size) / 1512
    photo = cv2.blendLinear(photo, cv2.GaussianBlur(photo, (0, 0), sigma), 1 - ramp, ramp)
    gain = rng.uniform(0.7, 1.15, (3, 3, 1)) * rng.uniform(0.9, 1.1, 3)
    photo = cv2.convertScaleAbs(photo * cv2.resize(gain.astype(np.float32), size))
    Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(70, 96)))
    return np.array(Image.open(file))


def make_photo(prints, seed, size=(1512, 2016)):
    """Photograph the fingers in scene `seed`. A hand enters from the left or right, one finger anywhere."""
    rng = np.random.default_rng(seed)
    angle_deg = rng.uniform(0, 360) if len(prints) == 1 else 180 * (seed % 2) + rng.uniform(-15, 15)
    background = make_background(SCENES[seed % len(SCENES)], size, rng)
    return degrade_photo(photograph_hand(prints, seed, size, angle_deg, background), rng), angle_deg


def make_cropped_photo(print_, seed):
    """Photograph one finger, and crop its tip so tightly that little of its outline remains."""
    rng = np.random.default_rng(seed)
    mask = photograph_hand([print_], seed, (810, 900), 90, background=0)[..., 0] > 25
    photo = photograph_hand(
        [print_], seed, (810, 900), 90, make_background(SCENES[seed % 5], (810, 900), rng)
    )
    top = mask.any(axis=1).argmax()
    left, right = np.flatnonzero(mask[top + 200])[[0, -1]]
    inset, length = int(rng.uniform(-0.03, 0.08) * (right - left)), int(1.5 * (right - left))
    crop = degrade_photo(photo, rng)[top + inset : top + length, left + inset : right - inset]
    return np.rot90(crop, rng.integers(-1, 2))


def is_in_order(prints, angle_deg):
    """Test whether the prints run from a right hand's index to its little finger, and all point one way."""
    corners = np.array([print_.place for print_ in prints]) @ (1, -1j) / np.exp(1j * np.radians(angle_deg))
    is_upright = np.abs(np.angle(corners[:, 0] - corners[:, 3])) < 0.3
    return bool(is_upright.all() and (np.diff(corners.mean(axis=1).imag) > 0).all())
