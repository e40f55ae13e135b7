"""Plots of accepted and rejected minutiae, and of extraction errors."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import check_array
from fpwb.experiments.metrics import MinutiaCounts
from fpwb.minutiae import REASONS, Extraction
from fpwb.views.drawing import draw_lines, draw_minutiae, draw_points, draw_print, zoom_to
from fpwb.views.plots.curves import Window, select_segments
from fpwb.views.style import GRAY, GREEN, ORANGE, PURPLE, SKY, YELLOW

_REASON_COLORS = ("white", GRAY, ORANGE, GREEN, PURPLE, SKY, "black", YELLOW)
REASON_STYLES = dict(zip(REASONS[1:], zip(cycle(_REASON_COLORS), cycle("XoD^vpP<>")), strict=False))
ERROR_STYLES = {"spurious": ("black", "o", 15), "missed": ("black", "D", 11)}
FILLED: dict[str, Any] = {"mec": "black", "mew": 0.6}
HOLLOW: dict[str, Any] = {"mfc": "none", "mew": 1.5}


def draw_rejected(ax: Axes, extraction: Extraction, size: float = 6) -> None:
    """Mark the rejected candidates, with one color and marker per rejection reason.

    Parameters
    ----------
    ax : Axes
    extraction : Extraction
    size : float
        Marker size, in points.
    """
    for index, (reason, style) in enumerate(REASON_STYLES.items(), 1):
        if len(points := extraction.candidates.points[extraction.steps.reasons == index]):
            draw_points(ax, points, *style, size, label=reason, **FILLED)


def draw_errors(ax: Axes, spurious: np.ndarray, missed: np.ndarray) -> None:
    """Mark spurious minutiae with circles and missed minutiae with diamonds.

    Parameters
    ----------
    ax : Axes
    spurious, missed : (n, 2) array
        Coordinates (x, y) in image pixels. Paper 2 calls these minutiae pseudo and lost.
    """
    for (label, style), points in zip(ERROR_STYLES.items(), (spurious, missed), strict=True):
        draw_points(ax, check_array(points, label, ("n", 2)), *style, label=label, **HOLLOW)


def draw_close_up(ax: Axes, extraction: Extraction, window: Window, title: str = "") -> None:
    """Draw a magnified region of the print, with its curves and accepted minutiae.

    Parameters
    ----------
    ax : Axes
    extraction : Extraction
    window : ((x, y), side)
        Region to magnify, in image pixels.
    title : str
    """
    draw_print(ax, extraction.print_, title, fade=0.55)
    segments = select_segments(extraction.curves.points, extraction.steps.graph.edges, window)
    draw_lines(ax, segments, "0.25", 0.8)
    draw_minutiae(ax, extraction)
    zoom_to(ax, *window)


def format_minutia_counts(counts: MinutiaCounts, brief: bool = False) -> str:
    """Format the error counts and the accuracy measures as one line.

    Parameters
    ----------
    counts : MinutiaCounts
    brief : bool
        Include only paper 2's accuracy A, without precision, recall and F1.

    Returns
    -------
    str
    """
    measures = {"accuracy A": counts.accuracy}
    measures |= {} if brief else {"precision": counts.precision, "recall": counts.recall, "F1": counts.f1}
    rates = ", ".join(f"{name} {value:.1%}" for name, value in measures.items() if np.isfinite(value))
    totals = f"{counts.extracted:g} detected, {counts.spurious:g} spurious, {counts.missed:g} missed"
    return f"{totals}: {rates or 'accuracy undefined'}."
