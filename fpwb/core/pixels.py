"""Conversion of image arrays to 8-bit grayscale, and the limits on their size."""

from os import PathLike
from typing import Any

import numpy as np

from fpwb.common import STANDARD_DPI, FpwbError, NoRidgesError, check_array
from fpwb.ridges.grids import MAX_FINGER_PIXELS

MAX_PIXELS = 50_000_000  # A full palm at 1000 dpi has 44 million.
MIN_SIDE = 32  # About three ridge periods at 500 dpi.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_MIN_LEVEL_COUNT = 64  # A bit-depth conversion that leaves fewer gray levels must be lossless.


def check_size(width: float, height: float, name: str, context: str = "") -> None:
    """Reject an image over MAX_PIXELS or under MIN_SIDE. `context` follows the size in the message."""
    size = f"{name} is {width:.0f} x {height:.0f} pixels{context}"
    if width * height > MAX_PIXELS:
        raise FpwbError(f"{size}, over the limit of {MAX_PIXELS // 10**6} million; crop it to one print.")
    if min(width, height) < MIN_SIDE:
        raise NoRidgesError(f"{size}, too small to contain ridges; the minimum side is {MIN_SIDE} pixels.")


def check_finger_size(width: float, height: float, dpi: float, name: str) -> None:
    """Reject an image of one finger that has more than MAX_FINGER_PIXELS after resampling to 500 dpi."""
    if width * height * (STANDARD_DPI / dpi) ** 2 > MAX_FINGER_PIXELS:
        raise FpwbError(
            f"{name} is {width:.0f} x {height:.0f} pixels at {dpi:g} dpi, over the limit for one finger of "
            f"{MAX_FINGER_PIXELS // 10**6} million at 500 dpi; correct dpi, or crop it with fpwb.find_prints."
        )


def as_grayscale(array: Any, name: str) -> np.ndarray:
    """Convert gray, gray-alpha, RGB or RGBA pixels to a new C-ordered uint8 image, composited on white."""
    if isinstance(array, str | PathLike):
        raise FpwbError(f"{name} must be a numeric array; got the path {array!r}. Use fpwb.read_print.")
    try:
        has_channels = np.ndim(array) == 3
    except ValueError:  # A ragged list, which check_array reports.
        has_channels = False
    pixels = check_array(array, name, ("height", "width", "channels")[: 2 + has_channels], finite=False)
    if has_channels and not 1 <= pixels.shape[2] <= 4:
        raise FpwbError(f"{name} must have 1 to 4 channels on its last axis; got shape {pixels.shape}.")
    check_size(pixels.shape[1], pixels.shape[0], name)
    check_array(pixels, name, pixels.shape)
    if not has_channels:
        return _convert_to_uint8(pixels)
    color = _convert_to_uint8(pixels[..., : 3 if pixels.shape[2] >= 3 else 1])
    gray = color @ _LUMA if color.shape[2] == 3 else color[..., 0].astype(np.float32)
    if pixels.shape[2] in (2, 4) and pixels[..., -1].any():
        gray = 255 - (255 - gray) * (_convert_to_uint8(pixels[..., -1]) / np.float32(255))
    return np.ascontiguousarray(np.rint(gray).clip(0, 255), np.uint8)


def _convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Invert the standard scalings of 8 bits (0 to 1; 10 to 16 bits); min-max scale any other range."""
    if pixels.dtype == np.uint8 and pixels.max() > 1:
        return np.array(pixels, order="C")
    minimum, maximum = float(pixels.min()), float(pixels.max())
    values = pixels.astype(np.result_type(pixels, np.float32), order="C")
    if minimum >= 0 and maximum < 2**16:
        if maximum <= 255:
            levels = np.rint(values * 255 if maximum <= 1 else values)
        else:
            bit_depth = next(bits for bits in (10, 12, 14, 16) if maximum < 2**bits)
            levels = np.floor(values / 2 ** (bit_depth - 8))
        level_count = np.ptp(levels) + 1
        if level_count >= _MIN_LEVEL_COUNT or len(np.unique(values)) <= level_count:
            return levels.astype(np.uint8)
    return np.rint((values - minimum) / (maximum - minimum or 1) * 255).astype(np.uint8)
