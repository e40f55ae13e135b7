"""The circular tessellation: concentric bands, each divided into equal sectors."""

from typing import Any

import numpy as np

from fpwb.common import FpwbError, check_array, check_minimum, kernel


def make_sector_map(
    shape: tuple[int, ...], center: Any, bands: int, band_width: float, inner_radius: float, sectors: int
) -> np.ndarray:
    """Label each pixel with its sector of the circular tessellation.

    Parameters
    ----------
    shape : (int, int)
        Height and width of the map.
    center : (float, float)
        (x, y) of the center, in pixels.
    bands : int
        Number of concentric bands.
    band_width, inner_radius : float
        Width of a band, and radius of the unused central disk, in pixels.
    sectors : int
        Number of sectors in each band.

    Returns
    -------
    (height, width) int32 array
        `band * sectors + k`, with bands counted outward and k counter-clockwise from the x-axis; -1 outside.

    References
    ----------
    A. K. Jain, S. Prabhakar and L. Hong, "A multichannel approach to fingerprint classification",
    IEEE TPAMI 21(4), 1999.
    """
    (height, width), (x, y) = check_array(shape, "shape", (2,)), check_array(center, "center", (2,))
    check_minimum(1, height=height, width=width, bands=bands, sectors=sectors)
    check_minimum(1.0, band_width=band_width)
    check_minimum(0.0, inner_radius=inner_radius)
    dx, dy = np.arange(width) - x, y - np.arange(height)[:, None]
    band = np.floor((np.hypot(dx, dy) - inner_radius) / band_width)
    sector = np.floor(np.arctan2(dy, dx) / (2 * np.pi) * sectors) % sectors
    return np.where((band >= 0) & (band < bands), band * sectors + sector, -1).astype(np.int32)


def compute_sector_deviations(images: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Compute the average absolute deviation from the mean in each sector (paper 1, equation 2).

    Parameters
    ----------
    images : (..., height, width) array
        Filter responses.
    labels : (height, width) integer array
        Sector of each pixel, or -1, as from `make_sector_map`.
    count : int
        Number of sectors.

    Returns
    -------
    (..., count) float32 array
        Deviations in the units of `images`; 0 for an empty sector.
    """
    check_minimum(1, count=count)
    labels = check_array(labels, "labels", ("height", "width"))
    images = check_array(images, "images", np.shape(images)[:-2] + labels.shape, finite=False)
    if labels.dtype.kind == "f" or not labels.size or labels.min() < -1:
        raise FpwbError(f"labels must be integers >= -1; got {labels.dtype} {np.unique(labels)[:3]}.")
    pairs = np.array(images.reshape(-1, *labels.shape), np.complex64, order="C")
    deviations = compute_pair_deviations(pairs, *sort_sector_pixels(labels, count))
    return deviations[::2].reshape(*images.shape[:-2], count)


def sort_sector_pixels(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return flat pixel indices and offsets, such that sector s is `pixels[starts[s]:starts[s + 1]]`."""
    pixels = np.argsort(labels, axis=None, kind="stable")
    starts = np.searchsorted(labels.ravel()[pixels], np.arange(count + 1))
    return pixels[starts[0] : starts[-1]], starts - starts[0]


def compute_pair_deviations(pairs: np.ndarray, pixels: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return (2 * image, sector) deviations: of each complex64 image's real part, then its imaginary part."""
    deviations = np.empty((2 * len(pairs), len(starts) - 1), np.float32)
    words = pairs.reshape(-1, pairs.shape[1] * pairs.shape[2]).view(np.uint64)
    _fill_deviations(deviations, words, pixels.view(np.uintp), starts)
    return deviations


@kernel
def _fill_deviations(result: np.ndarray, words: np.ndarray, pixels: np.ndarray, starts: np.ndarray) -> None:
    """Gather each image by sector, a complex value as one word, so that the sums read contiguous memory."""
    sorted_words = np.empty(len(pixels), np.uint64)
    for pair in range(len(words)):
        for k in range(len(pixels)):
            sorted_words[k] = words[pair, pixels[k]]
        for sector in range(len(starts) - 1):
            values = sorted_words[starts[sector] : starts[sector + 1]].view(np.float32)
            size = len(values) // 2
            weight = np.float32(1 / size if size else 0)
            real_sum = imaginary_sum = real_deviation = imaginary_deviation = np.float32(0)
            for k in range(size):
                real_sum += values[2 * k]
                imaginary_sum += values[2 * k + 1]
            for k in range(size):
                real_deviation += abs(values[2 * k] - real_sum * weight)
                imaginary_deviation += abs(values[2 * k + 1] - imaginary_sum * weight)
            result[2 * pair, sector] = real_deviation * weight
            result[2 * pair + 1, sector] = imaginary_deviation * weight
