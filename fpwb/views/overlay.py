"""Minutiae overlaid on their print, for a notebook or a file."""

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import PathLike, write_atomically
from fpwb.minutiae import Extraction
from fpwb.views.canvas import Canvas
from fpwb.views.drawing import draw_minutiae, draw_print
from fpwb.views.style import DPI

_SCALE = 1.5  # output pixels per pixel at 500 dpi
_MAX_SIDE = 4000


def draw_overlay(ax: Axes, extraction: Extraction) -> None:
    """Draw extracted minutiae over their print.

    Parameters
    ----------
    ax : Axes
        Target axes.
    extraction : Extraction
        Result of `extract_minutiae`.
    """
    ending_count, bifurcation_count = (np.sum(extraction.kind == kind) for kind in ("ending", "bifurcation"))
    title = f"{extraction.name}: {ending_count} endings (circles), {bifurcation_count} bifurcations (squares)"
    draw_print(ax, extraction.print_, title, fade=0.35)
    draw_minutiae(ax, extraction)


def save_overlay(extraction: Extraction, path: PathLike) -> None:
    """Save the output of `draw_overlay` as PNG. This function is thread-safe.

    Parameters
    ----------
    extraction : Extraction
        Result of `extract_minutiae`.
    path : path-like
        Output file.
    """
    height, width = extraction.print_.standard.shape
    scale = min(_SCALE, _MAX_SIDE / max(height, width))
    title_width = 480 + 9 * len(extraction.name)
    canvas = Canvas(("print",), (scale * height + 32) / DPI, max(scale * width + 8, title_width) / DPI)
    canvas.draw_panel("print", draw_overlay, extraction)
    canvas.render_panels()
    with write_atomically(path) as file:
        file.write(canvas.encode_image(".png"))
