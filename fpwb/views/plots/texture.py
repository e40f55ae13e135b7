"""Plots of the tessellation, the filter banks and the feature discs of paper 1."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from scipy import fft

from fpwb.common import check_array
from fpwb.core import Fingerprint
from fpwb.texture import Description, Descriptor, make_sector_map
from fpwb.views.drawing import draw_lines, draw_points, draw_print, make_unit_vectors, show_image, zoom_to
from fpwb.views.style import BLUE, RED, SKY

_MAX_FREQUENCY = 0.22  # cycles per pixel at the edge of a spectrum plot, well above ridge frequencies
_get_sector_map = lru_cache(4)(make_sector_map)


def draw_tessellation(
    ax: Axes, print_: Fingerprint, description: Description, automatic: Any = None, title: str | None = None
) -> None:
    """Draw the sector boundaries over a print.

    Parameters
    ----------
    ax : Axes
    print_ : Fingerprint
    description : Description
        Result of `describe_steps` for the print.
    automatic : (x, y), optional
        A second center to mark with a cross, in image pixels.
    title : str, optional
        Defaults to the print's name.
    """
    descriptor, center = description.descriptor, description.centre
    radii = (descriptor.inner_radius + descriptor.band_width * np.arange(descriptor.bands + 1)) / print_.scale
    rings = radii[:, None, None] * make_unit_vectors(np.linspace(0, 2 * np.pi, 73))
    spokes = make_unit_vectors(np.arange(descriptor.sectors) * 2 * np.pi / descriptor.sectors)
    draw_print(ax, print_, title, fade=0.35)
    draw_lines(ax, [*(rings + center), *(spokes[:, None] * radii[[0, -1], None] + center)], BLUE, 1.2)
    draw_points(ax, center, BLUE, "o", 6, mec="white")
    if automatic is not None:
        draw_points(ax, automatic, RED, "+", 14, mew=2.5)


def draw_discs(
    ax: Axes, discs: np.ndarray, descriptor: Descriptor, title: str = "", columns: int = 0, vmax: float = 0
) -> None:
    """Draw feature values as one disc per filter, with a line that shows the filter's orientation.

    Parameters
    ----------
    ax : Axes
    discs : (..., bands, sectors) array
        Feature values. The axis before the bands, if any, is the orientation.
    descriptor : Descriptor
    title : str
    columns : int
        Discs per row. 0 means one column per orientation.
    vmax : float
        The value drawn in yellow; 0 means the maximum. The value 0 is black.
    """
    discs = check_array(discs, "discs", (*np.shape(discs)[:-2], descriptor.bands, descriptor.sectors))
    values = discs.reshape(-1, descriptor.bands * descriptor.sectors)
    columns = min(columns or (discs.shape[-3] if discs.ndim > 2 else 1), len(values))
    size = 220 if len(values) == 1 else 112
    scale, center = (size / 2 - 3) / descriptor.radius, (size - 1) / 2
    rings = descriptor.bands, scale * descriptor.band_width, scale * descriptor.inner_radius
    labels = _get_sector_map((size, size), (center, center), *rings, descriptor.sectors)
    table = np.pad(values, ((0, -len(values) % columns), (0, 1)), constant_values=np.nan)
    mosaic = table[:, labels].reshape(-1, columns, size, size).swapaxes(1, 2).reshape(-1, columns * size)
    show_image(ax, mosaic, title, cmap="inferno", limits=(0, vmax or float(values.max())))
    if discs.ndim > 2:
        indices = np.arange(len(values))
        centers = np.column_stack([indices % columns, indices // columns]) * size + center
        offsets = 0.13 * size * make_unit_vectors(indices * np.pi / descriptor.orientations)
        draw_lines(ax, np.stack([centers - offsets, centers + offsets], axis=1), SKY, 2)


def draw_signed(ax: Axes, values: np.ndarray, title: str = "", limit: float | None = None) -> None:
    """Draw signed values on a symmetric gray scale: zero is mid-gray and positive is dark.

    Parameters
    ----------
    ax : Axes
    values : (height, width) array
    title : str
    limit : float, optional
        The value drawn in black. Defaults to the maximum magnitude.
    """
    values = check_array(values, "values", ("height", "width"))
    limit = limit or float(np.abs(values).max())
    show_image(ax, values, title, cmap="gray_r", limits=(-limit, limit))


def draw_filter(ax: Axes, spectrum: np.ndarray, title: str = "", size: int = 64) -> None:
    """Draw the real part of a filter's impulse response.

    Parameters
    ----------
    ax : Axes
    spectrum : (n, n) array
        Frequency response, with zero frequency at index (0, 0).
    title : str
    size : int
        Side length of the central crop, in pixels.
    """
    check_array(np.real(spectrum), "spectrum", ("n", len(spectrum)))
    kernel = fft.fftshift(fft.ifft2(spectrum).real)
    start = max((len(kernel) - size) // 2, 0)
    crop = kernel[start : start + size, start : start + size]
    draw_signed(ax, cv2.resize(crop, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC), title)


def draw_spectrum(
    ax: Axes, window: np.ndarray, bank: np.ndarray | None = None, title: str = "", selected: Any = None
) -> None:
    """Draw the magnitude spectrum of an image, with the half-power contour of each filter.

    Parameters
    ----------
    ax : Axes
    window : (n, n) array
        Square image.
    bank : (..., n, n) array, optional
        Frequency responses of the filters.
    title : str
    selected : int or tuple of int, optional
        Index into `bank` of the filter to highlight.
    """
    window = check_array(window, "window", ("n", len(window)))
    magnitude = cv2.GaussianBlur(np.abs(fft.fftshift(fft.fft2(window))), (0, 0), 1)
    show_image(ax, np.sqrt(magnitude), title, cmap="gray_r")
    zoom_to(ax, (len(window) // 2,) * 2, 2 * _MAX_FREQUENCY * len(window))
    if bank is not None:
        draw_lines(ax, trace_contours(bank), SKY, 0.9)
        if selected is not None:
            draw_lines(ax, trace_contours(bank[selected]), RED, 2.2)


def trace_contours(bank: np.ndarray) -> list[Any]:
    """Trace each filter's contour at 70% of its peak gain, in the pixels of the centered spectrum."""
    size = bank.shape[-1]
    bins = np.arange(-(size // 4), size // 4, 2 if size > 128 else 1)
    gains = np.abs(bank.reshape(-1, size, size)[:, bins[:, None], bins])
    x = y = bins + size // 2
    return [line for gain in gains for line in contour_generator(x, y, gain).lines(0.7 * gain.max())]
