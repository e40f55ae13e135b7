"""Plots of a skeleton or principal graph over the binary ridge image."""

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import check_array
from fpwb.minutiae.principal import VERTEX_TYPES, Graph, project_pixels
from fpwb.views.drawing import draw_lines, draw_points, show_image, zoom_to
from fpwb.views.style import BLUE, GRAY, GREEN, ORANGE, PURPLE, RED, YELLOW

#: A square region to magnify: its center (x, y) and its side length, in pixels.
type Window = tuple[tuple[float, float], float]

_VERTEX_STYLES = {
    "line": (BLUE, "o", 4),
    "end": (RED, "o", 9),
    "corner": (PURPLE, "D", 8),
    "star3": (YELLOW, "^", 11),
    "star4": (YELLOW, "s", 10),
    "T": (PURPLE, "P", 11),
    "Y": (GREEN, "v", 11),
    "X": (ORANGE, "X", 12),
}


def draw_window(ax: Axes, window: Window) -> None:
    """Outline the region that another panel magnifies.

    Parameters
    ----------
    ax : Axes
    window : ((x, y), side)
        Center and side length of the square, in pixels.
    """
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2
    draw_lines(ax, [window[0] + window[1] * corners], ORANGE, 2.5)


def _is_in_window(points: np.ndarray, window: Window | None, margin: float = 0) -> np.ndarray:
    center, side = window or ((0, 0), np.inf)
    return (np.abs(points - center) <= side / 2 + margin).all(axis=-1)


def select_segments(points: np.ndarray, edges: np.ndarray, window: Window | None) -> np.ndarray:
    """Return the (n, 2, 2) end points of the edges that may be visible in `window`."""
    return points[edges[_is_in_window(points, window, 12)[edges].any(axis=1)]]


def draw_skeleton(
    ax: Axes, binary: np.ndarray, graph: Graph, title: str = "", window: Window | None = None
) -> None:
    """Draw a graph's edges over the ridge pixels.

    Parameters
    ----------
    ax : Axes
    binary : (height, width) bool array
        True on ridges.
    graph : Graph
    title : str
    window : ((x, y), side), optional
        Region to magnify, in pixels.
    """
    ridges = check_array(binary, "binary", ("height", "width")) != 0
    show_image(ax, ridges.view(np.uint8), title, cmap=("white", "0.82"), limits=(0, 1))
    width = 1.8 if window or len(ridges) < 150 else 0.8
    draw_lines(ax, select_segments(graph.points, graph.edges, window), BLUE, width)
    if window:
        zoom_to(ax, *window)


def draw_graph(
    ax: Axes,
    binary: np.ndarray,
    graph: Graph,
    title: str = "",
    window: Window | None = None,
    previous: Graph | None = None,
    projections: bool = False,
) -> None:
    """Draw a skeleton with its vertices marked by type.

    Parameters
    ----------
    ax, binary, graph, title, window
        As for `draw_skeleton`.
    previous : Graph, optional
        An earlier graph, drawn dashed underneath.
    projections : bool
        Connect each ridge pixel to its projection on the graph.
    """
    if projections:
        ridge_mask = check_array(binary, "binary", ("height", "width")) != 0
        if window:  # Project only the pixels near the window.
            rows, columns = np.ogrid[: binary.shape[0], : binary.shape[1]]
            (x, y), radius = window[0], window[1] / 2 + 12
            ridge_mask &= (np.abs(rows - y) <= radius) & (np.abs(columns - x) <= radius)
        projection = project_pixels(ridge_mask, graph)
        segments = np.stack([projection.pixels, projection.compute_foot_points(graph)], axis=1)
        draw_lines(ax, segments[_is_in_window(projection.pixels, window, 2)], GRAY, 0.5)
    if previous is not None:
        segments = select_segments(previous.points, previous.edges, window)
        draw_lines(ax, segments, RED, 1.6, linestyle=(0, (2, 1)))
    draw_skeleton(ax, binary, graph, title, window)
    in_window = _is_in_window(graph.points, window) & (graph.degree > 0)
    for name, style in _VERTEX_STYLES.items():
        if len(points := graph.points[in_window & (graph.types == VERTEX_TYPES.index(name))]):
            draw_points(ax, points, *style, mec="black", mew=0.6 * (name != "line"), label=name)
