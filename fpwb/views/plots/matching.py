"""Plots of paired minutiae, aligned prints and protected templates."""

import cv2
import numpy as np
from matplotlib.axes import Axes

from fpwb.core import Fingerprint, Minutiae
from fpwb.minutiae import Extraction
from fpwb.minutiae.matching import Pairing, Protection, compute_keyed_warp, protect_template
from fpwb.views import drawing
from fpwb.views.drawing import draw_lines, draw_minutiae, draw_points, find_foreground_box, show_image
from fpwb.views.style import GRAY, ORANGE, SKY

_GAP = 12  # pixels between two adjacent prints
_GRID_RADIUS = 240  # pixels from the reference point to the edge of the warped grid


def _crop_foreground(print_: Fingerprint, minutiae: Minutiae) -> tuple[np.ndarray, np.ndarray]:
    """Return the 500 dpi image cropped to its foreground and `minutiae`, and the crop's (x, y) offset."""
    corners = np.reshape(find_foreground_box(print_, True), (2, 2)).T
    points = np.ceil(np.vstack([corners, print_.to_standard(minutiae.points)])).clip(0).astype(int)
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return print_.standard[top:bottom, left:right], np.array([left, top])


def draw_pairs(ax: Axes, first: Extraction, second: Extraction, pairing: Pairing, title: str = "") -> None:
    """Draw two prints side by side at 500 dpi, with lines between paired minutiae and the others in gray.

    Parameters
    ----------
    ax : Axes
    first, second : Extraction
    pairing : Pairing
        Result of `pair_minutiae` for the two prints.
    title : str
        Defaults to the names of the prints.
    """
    prints, templates = (first.print_, second.print_), (pairing.first, pairing.second)
    (left, left_origin), (right, right_origin) = map(_crop_foreground, prints, templates, strict=True)
    right_x = left.shape[1] + _GAP
    image = np.full((max(len(left), len(right)), right_x + right.shape[1]), 255, np.uint8)
    image[: len(left), : left.shape[1]], image[: len(right), right_x:] = left, right
    show_image(ax, image, title or f"{first.name} and {second.name}", fade=0.5)
    endpoints, offsets = [], (-left_origin, (right_x, 0) - right_origin)
    for print_, minutiae, offset, indices in zip(prints, templates, offsets, pairing.pairs.T, strict=True):
        table = np.column_stack([print_.to_standard(minutiae.points) + offset, minutiae.table[:, 2:]])
        draw_minutiae(ax, Minutiae(np.delete(table, indices, axis=0)), GRAY, "unpaired")
        draw_minutiae(ax, Minutiae(table[indices]))
        endpoints.append(table[indices, :2])
    draw_lines(ax, np.stack(endpoints, axis=1), ORANGE, 0.9, zorder=1, label="pair")


def draw_alignment(
    ax: Axes, first: Extraction, second: Extraction, pairing: Pairing, title: str = ""
) -> None:
    """Draw the first print's ridges (orange) rigidly aligned with the second's (blue). Overlap is dark.

    Parameters
    ----------
    ax, first, second, pairing, title
        As for `draw_pairs`.
    """
    rotation = pairing.transform[:, :2] * first.dpi / second.dpi
    origin = pairing.transform @ (*first.print_.from_standard((0, 0)), 1)
    matrix = np.column_stack([rotation, second.print_.to_standard(origin)])
    aligned_image = cv2.warpAffine(first.steps.enhanced, matrix, second.steps.enhanced.shape[::-1])
    layers = (aligned_image > 0) + 2 * (second.steps.enhanced > 0)
    show_image(ax, layers, title or "Aligned prints", cmap=("white", ORANGE, SKY, "0.15"), limits=(0, 3))
    ax.axis(find_foreground_box(second.print_, True))
    for color, label in (ORANGE, "first print"), (SKY, "second print"), ("0.15", "both"):
        draw_points(ax, (), color, "s", label=label)


def draw_protected(ax: Axes, template: Minutiae, settings: Protection, title: str = "") -> None:
    """Draw a template and a square grid after the keyed warp.

    Parameters
    ----------
    ax : Axes
    template : Minutiae
        Result of `center_template`, before protection.
    settings : Protection
    title : str
    """
    rows = np.stack(np.meshgrid(np.linspace(-1, 1, 49), np.linspace(-1, 1, 13)), axis=-1) * _GRID_RADIUS
    grid = np.concatenate([rows, rows[..., ::-1]])
    displacements = compute_keyed_warp(grid.reshape(-1, 2), settings)[:, :2].reshape(grid.shape)
    draw_lines(ax, grid + displacements, "0.8", 0.8)
    draw_minutiae(ax, protect_template(template, settings))
    limit = 1.15 * _GRID_RADIUS
    drawing.style_image_axes(ax, title, xlim=(-limit, limit), ylim=(1.25 * _GRID_RADIUS, -limit))
