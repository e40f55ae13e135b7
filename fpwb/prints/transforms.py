"""Cropping, rotation and alignment of prints. The ground truth of a synthetic print is transformed too."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fpwb.common import Declaration, check_array, check_type
from fpwb.core import Dataset, Fingerprint, as_images
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.prints.pose import estimate_pose
from fpwb.prints.truth import Truth, make_affine_matrix, transform_truth
from fpwb.ridges import gradient_flow

_SIDE_LENGTH = Declaration(144, "", "px", low=64, high=4096)
_BACKGROUND_PERCENTILE = 90  # Of the gray levels. A white fill would add an edge to a gray background.


def align_print(print_: Fingerprint, size: int = 192) -> Fingerprint:
    """Rotate a print upright, and crop a square around its reference point.

    The pose is estimated from the image alone, for synthetic prints too.

    Parameters
    ----------
    print_ : Fingerprint
        Print at any resolution and rotation.
    size : int
        Side of the square in pixels at 500 dpi, from 64 to 4096.

    Returns
    -------
    Fingerprint
        At 500 dpi, with the labels of `print_` and its transformed ground truth.

    Raises
    ------
    NoRidgesError
        If the image has no ridges.

    Examples
    --------
    >>> import fpwb
    >>> aligned = fpwb.align_print(fpwb.open_dataset("sample")[0], size=192)
    >>> aligned.image.shape, aligned.truth.mask.shape, aligned.finger
    ((192, 192), (192, 192), '001')
    """
    check_type(print_, "print_", Fingerprint)
    if not (field := gradient_flow(print_.standard)).mask.any():
        raise make_no_ridges_error(print_)
    center, angle_deg = estimate_pose(field)
    return transform_print(print_, -angle_deg, print_.from_standard(center), size)


def transform_print(
    print_: Fingerprint, angle_deg: float = 0.0, center: ArrayLike | None = None, size: int | None = None
) -> Fingerprint:
    """Rotate a print about a point, and crop around that point.

    Parameters
    ----------
    print_ : Fingerprint
        Print at any resolution.
    angle_deg : float
        Counter-clockwise rotation in degrees.
    center : (x, y), optional
        The point, in the pixels of `print_.image`. The default is the image's center.
    size : int, optional
        Side of the square result in pixels at 500 dpi, from 64 to 4096. By default the size is unchanged.

    Returns
    -------
    Fingerprint
        At 500 dpi, with the labels of `print_` and its transformed ground truth. Pixels from outside the
        image have the background's gray level.
    """
    check_type(print_, "print_", Fingerprint)
    image = print_.standard
    factor = complex(np.exp(-1j * np.radians(check_array(angle_deg, "angle_deg", ()))))
    shape = image.shape if size is None else (_SIDE_LENGTH.check_value("size", size),) * 2
    center = np.subtract(print_.image.shape[::-1], 1) / 2 if center is None else center
    source = complex(*print_.to_standard(check_array(center, "center", (2,))))
    offset = complex(shape[1] - 1, shape[0] - 1) / 2 - factor * source
    matrix, fill = make_affine_matrix(factor, offset), np.percentile(image[::4, ::4], _BACKGROUND_PERCENTILE)
    image = cv2.warpAffine(image, matrix, shape[::-1], flags=cv2.INTER_CUBIC, borderValue=(float(fill),))
    offset += factor * complex(*print_.to_standard((0, 0)))
    return _replace_image(print_, image, 500, factor * print_.scale, offset)


def crop_centers(prints: Sequence[Fingerprint], side: int = 144) -> Dataset:
    """Crop each image to its central square, which simulates a small-area sensor.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints to crop.
    side : int
        Side length in pixels at 500 dpi, from 64 to 4096.

    Returns
    -------
    Dataset
        Lazily cropped prints at their own resolution, with their labels and their cropped ground truth.
    """
    prints, side = as_images(prints), _SIDE_LENGTH.check_value("side", side)
    return replace(prints, loaders=tuple(partial(_load_crop, load, side) for load in prints.loaders))


def _load_crop(load: Callable[[], Fingerprint], standard_size: int) -> Fingerprint:
    print_ = load()
    crop_size = round(standard_size / print_.scale)
    top, left = (max(length - crop_size, 0) // 2 for length in print_.image.shape)
    image = print_.image[top : top + crop_size, left : left + crop_size]
    return _replace_image(print_, image, print_.dpi, 1, -complex(left, top))


def _replace_image(
    print_: Fingerprint, image: np.ndarray, dpi: float, factor: complex, offset: complex
) -> Fingerprint:
    """Return `print_` with `image`, in which each point z has moved to factor z + offset."""
    has_truth = isinstance(print_.truth, Truth)
    truth = transform_truth(print_.truth, factor, offset, image.shape) if has_truth else None
    return replace(print_, image=image, dpi=dpi, truth=truth, place=None)
