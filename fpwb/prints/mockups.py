"""Simulate a filled collection sheet and a phone photo of it, as input for the capture pipeline."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from fpwb.capture import BOXES, render_blank_sheet
from fpwb.capture.sheet import FINGERS, HANDS, IMPRESSIONS, convert_mm_to_pixels
from fpwb.common import FpwbError, check_array
from fpwb.core import Fingerprint
from fpwb.prints.sample import load_sample
from fpwb.ridges.grids import check_image, rescale_image

BLUE_INK = (30, 40, 140)
PHOTO_SIZE = (3024, 4032)
_DESK_GRAY, _NOISE_SIGMA = 70, 3  # gray levels
_MAX_CORNER_OFFSET = 0.035  # perspective displacement of a page corner, as a fraction of the photo's size
_MIN_ILLUMINATION = 0.55
_BLUR_SIGMA = 0.7  # px of the photo


def stamp_print(page: np.ndarray, print_: Fingerprint, center: Sequence[float], dpi: float = 500) -> None:
    """Multiply a print into a grayscale page in place, centered on the pixel (x, y)."""
    image = rescale_image(print_.image, dpi / print_.dpi)
    left, top = np.rint(np.subtract(center, np.divide(image.shape[::-1], 2))).astype(int)
    region = page[top : top + image.shape[0], left : left + image.shape[1]]
    region[:] = region * np.minimum(image / np.percentile(image, 90), 1)


def filled_sheet(prints: Sequence[Fingerprint | None] | None = None, dpi: float = 500) -> np.ndarray:
    """Simulate a scan of a filled collection sheet.

    Parameters
    ----------
    prints : sequence of Fingerprint or None, optional
        Up to 30 prints, three per finger, from the right thumb to the left little finger. None leaves a
        box empty. By default, the first ten fingers of the sample.
    dpi : float
        Scan resolution.

    Returns
    -------
    (height, width) uint8 array
    """
    prints = load_sample()[: len(BOXES)] if prints is None else prints
    if len(prints) > len(BOXES):
        raise FpwbError(f"prints must have at most {len(BOXES)} items, one per box; got {len(prints)}.")
    centers = {(box.finger, box.impression): box.get_corners().mean(axis=0) for box in BOXES}
    page = render_blank_sheet(dpi)
    for (hand, finger, impression), print_ in zip(product(HANDS, FINGERS, IMPRESSIONS), prints, strict=False):
        if print_ is not None:
            center = convert_mm_to_pixels(centers[f"{hand}-{finger}", impression], dpi)
            stamp_print(page, print_, center.tolist(), dpi)
    return page


def make_camera_homography(
    shape: tuple[int, ...], seed: int = 0, size: tuple[int, int] = PHOTO_SIZE
) -> np.ndarray:
    """Return the homography from the pixels of a page of this `shape` to those of its `photograph`."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * shape[::-1] / 2
    scale = 0.93 * min(np.divide(size, shape[::-1]))
    offsets = np.random.default_rng(seed).uniform(-_MAX_CORNER_OFFSET, _MAX_CORNER_OFFSET, (4, 2)) * size
    return cv2.findHomography(corners - corners[0], corners * scale + np.divide(size, 2) + offsets)[0]


def photograph(
    page: np.ndarray, seed: int = 0, size: tuple[int, int] = PHOTO_SIZE, ink: Sequence[int] = BLUE_INK
) -> np.ndarray:
    """Simulate a photo of a page, with perspective, uneven illumination, colored ink, blur and noise.

    Parameters
    ----------
    page : (height, width) uint8 array
        Grayscale page.
    seed : int
        Random seed.
    size : (int, int)
        Width and height of the photo, in pixels.
    ink : (int, int, int)
        RGB color of black on the page, from 0 to 255.

    Returns
    -------
    (size[1], size[0], 3) uint8 array
    """
    page, rng = check_image(page), np.random.default_rng(seed)
    scale = max(page.shape) / check_array(size, "size", (2,)).max()
    soft_page = cv2.GaussianBlur(page, (0, 0), _BLUR_SIGMA * scale)
    homography = make_camera_homography(page.shape, seed, size)
    photo = cv2.warpPerspective(soft_page, homography, size, borderValue=(_DESK_GRAY,))
    illumination = rng.uniform(_MIN_ILLUMINATION, 0.95, (3, 3)).astype(np.float32)
    gain = cv2.resize(illumination, size, interpolation=cv2.INTER_CUBIC)
    noise = _NOISE_SIGMA * rng.standard_normal(photo.shape, np.float32)
    channels = (cv2.LUT(photo, np.linspace(level, 255, 256, dtype=np.float32)) for level in ink)
    return np.dstack([(channel * gain + noise).clip(0, 255).astype(np.uint8) for channel in channels])
