"""Drawing primitives for prints and overlays. Each takes the axes first, and works in image pixels."""

from functools import cache, lru_cache
from typing import Any

import cv2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, IdentityTransform

from fpwb.core import Fingerprint, Minutiae
from fpwb.ridges import ridge_field
from fpwb.views.style import BLUE, GREEN, ORANGE, RED, set_title

KIND_STYLES = {"ending": (RED, "o"), "bifurcation": (BLUE, "s"), "other": (GREEN, "D")}
_TRANSPARENT = 0x00FFFFFF  # RGBA, packed little-endian
_FOREGROUND_MARGIN = 24  # pixels at 500 dpi

#: Axis limits of an image: left, right, bottom and top, in pixels.
type Box = tuple[float, float, float, float]


def _downsample(image: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


class _OpenCVImage(AxesImage):
    """An indexed image. Its visible region is colormapped, then resampled by OpenCV, for a 10x speedup."""

    palette: np.ndarray

    def make_image(self, renderer: Any, magnification: float = 1.0, unsampled: bool = False) -> Any:
        levels, extent = np.asarray(self.get_array()), self.get_extent()
        step = (extent[1] - extent[0]) / levels.shape[1]
        limits = np.sort(self.axes.viewLim.get_points(), axis=0) / step + [[-2], [3]]
        start, stop = limits.astype(int).clip([[0], [1]], np.subtract(levels.shape[::-1], [[1], [0]]))
        levels = levels[start[1] : stop[1], start[0] : stop[0]]
        transform = self.get_transform() + Affine2D().scale(magnification)
        scale = abs(transform.get_matrix()[0, 0] * step)
        factor = int(np.clip(1 / scale + 0.25, 1, min(levels.shape)))  # OpenCV's fast path needs an integer.
        if levels.dtype == np.uint8:  # Gray levels can be averaged before the lookup.
            pixels = self.palette.take(_downsample(levels, factor))[..., None].view(np.uint8)
        else:
            pixels = _downsample(self.palette.take(levels)[..., None].view(np.uint8), factor)
        x0, y0, x1, y1 = np.round(np.multiply(self.axes.bbox.extents, magnification)).astype(int)
        to_data = Affine2D().translate(0.5, 0.5).scale(factor * step).translate(*start * step - 0.5)
        matrix = (to_data + transform + Affine2D().translate(-x0 - 0.5, -y0 - 0.5)).get_matrix()[:2]
        flags = cv2.INTER_NEAREST if scale > 3 else cv2.INTER_LINEAR
        rgba = cv2.warpAffine(pixels, matrix, (x1 - x0, y1 - y0), flags=flags, borderValue=(255, 255, 255, 0))
        return rgba, x0 / magnification, y0 / magnification, IdentityTransform()


@cache
def _make_palette(cmap: str | tuple[str, ...], fade: float) -> np.ndarray:
    """Build a lookup table of 256 RGBA colors and a transparent one, each packed into a uint32."""
    colormap = matplotlib.colormaps[cmap] if isinstance(cmap, str) else ListedColormap(cmap)
    colors = colormap(np.linspace(0, 1, 256)) * (1 - fade) + fade
    return np.append(np.round(colors * 255).astype(np.uint8).view(np.uint32), np.uint32(_TRANSPARENT))


def style_image_axes(ax: Axes, title: str = "", **kwargs: Any) -> None:
    """Apply the image style: square pixels and no ticks.

    Parameters
    ----------
    ax : Axes
        Target axes.
    title : str
        Axes title.
    **kwargs
        Passed to `Axes.set`, such as `xlim` and `ylim`.
    """
    ax.set_axis_off()
    ax.set_aspect("equal")
    ax.update(kwargs)
    set_title(ax, title)


def show_image(
    ax: Axes,
    image: np.ndarray,
    title: str = "",
    *,
    cmap: str | tuple[str, ...] = "gray",
    limits: tuple[float, float] | None = None,
    fade: float = 0,
    step: float = 1,
) -> None:
    """Show a two-dimensional array as an image.

    Parameters
    ----------
    ax : Axes
        Target axes.
    image : (height, width) array
        Values to show. NaN is transparent.
    title : str
        Axes title.
    cmap : str or tuple of str
        Colormap name, or a sequence of colors.
    limits : (float, float), optional
        Values at the ends of the colormap. The default is 0 and 255 for uint8, else the array's range.
    fade : float
        Fraction of white to blend in, from 0 to 1, so that overlays have more contrast.
    step : float
        Size of one array cell, in pixels.
    """
    levels = np.asarray(image)
    if levels.dtype != np.uint8 or limits:
        values = levels.astype(np.float32)
        low, high = limits or (np.nanmin(values), np.nanmax(values))
        scaled_values = ((values - low) * np.float32(255 / (high - low or 1))).clip(0, 255)
        levels = np.fmin(scaled_values, 256).astype(np.uint16)  # NaN becomes 256.
    height, width = levels.shape
    extent = (-0.5, width * step - 0.5, height * step - 0.5, -0.5)
    artist = _OpenCVImage(ax, extent=extent, origin="upper", interpolation="nearest", in_layout=False)
    artist.set_data(levels)
    artist.palette = _make_palette(cmap, fade)
    ax.add_image(artist)
    style_image_axes(ax, title, xlim=extent[:2], ylim=extent[2:])


def draw_print(ax: Axes, print_: Fingerprint, title: str | None = None, fade: float = 0) -> None:
    """Draw a print at its original resolution.

    Parameters
    ----------
    ax : Axes
        Target axes.
    print_ : Fingerprint
        Print to draw.
    title : str, optional
        Axes title. The default is the print's name.
    fade : float
        Fraction of white to blend in, from 0 to 1.
    """
    show_image(ax, print_.image, print_.name if title is None else title, fade=fade)


@lru_cache(4)
def _find_foreground_corners(print_: Fingerprint) -> np.ndarray:
    field, size = ridge_field(print_.standard), print_.standard.shape[::-1]
    x, y, width, height = field.step * np.array(cv2.boundingRect(field.mask.astype(np.uint8)))
    corners = np.add([(x, y), (x + width, y + height)], [[-_FOREGROUND_MARGIN], [_FOREGROUND_MARGIN]])
    return (corners.clip(0, size) if width else np.array([(0, 0), size])) - 0.5


def find_foreground_box(print_: Fingerprint, standard: bool = False) -> Box:
    """Return the padded foreground bounding box, in pixels of `print_.image` or of `print_.standard`."""
    corners = _find_foreground_corners(print_)
    (left, top), (right, bottom) = (corners if standard else print_.from_standard(corners)).tolist()
    return left, right, bottom, top


def zoom_to(ax: Axes, center: Any, size: float) -> None:
    """Set the axis limits to a square window.

    Parameters
    ----------
    ax : Axes
        Target axes.
    center : (x, y)
        Center of the window, in pixels.
    size : float
        Side length of the window, in pixels.
    """
    x, y = center
    ax.set(xlim=(x - size / 2, x + size / 2), ylim=(y + size / 2, y - size / 2))


def draw_lines(ax: Axes, lines: Any, color: str = ORANGE, width: float = 1.5, **kwargs: Any) -> None:
    """Draw many polylines as one artist.

    Parameters
    ----------
    ax : Axes
        Target axes.
    lines : (n, vertex_count, 2) array, or sequence of (vertex_count, 2) arrays
        Vertices as (x, y), in data coordinates.
    color : str
        Line color.
    width : float
        Line width in points.
    **kwargs
        Passed to `Line2D`.
    """
    if isinstance(lines, np.ndarray):
        points = np.concatenate([lines, np.full((len(lines), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    else:
        separator = np.full((1, 2), np.nan)
        points = np.concatenate([separator, *(part for line in lines for part in (line, separator))])
    ax.add_line(Line2D(*points.T, color=color, linewidth=width, **kwargs))


def draw_points(
    ax: Axes, points: Any, color: str = RED, marker: str = "o", size: float = 7, **kwargs: Any
) -> None:
    """Draw a marker at each point.

    Parameters
    ----------
    ax : Axes
        Target axes.
    points : (n, 2) array_like
        Rows of (x, y), in data coordinates.
    color, marker : str
        Marker color and shape.
    size : float
        Marker size in points.
    **kwargs
        Passed to `Line2D`, such as `label`, or `mfc="none"` for hollow markers.
    """
    x, y = np.reshape(points, (-1, 2)).T
    ax.add_line(Line2D(x, y, linestyle="none", color=color, marker=marker, markersize=size, **kwargs))


def make_unit_vectors(angle: Any) -> np.ndarray:
    """Convert angles to unit vectors in image coordinates, where y increases downward.

    Parameters
    ----------
    angle : array_like
        Radians, counter-clockwise on screen from the x-axis.

    Returns
    -------
    (..., 2) array
        Vectors as (x, y).
    """
    return np.stack([np.cos(angle), -np.sin(angle)], axis=-1)


def draw_orientation(
    ax: Axes, orientation: np.ndarray, mask: np.ndarray, step: int = 1, spacing: int = 16, color: str = BLUE
) -> None:
    """Draw an orientation field as line segments.

    Parameters
    ----------
    ax : Axes
        Target axes.
    orientation : (rows, columns) array
        Ridge orientation in radians.
    mask : (rows, columns) bool array
        Foreground cells.
    step, spacing : int
        Size of one cell, and distance between segments, in pixels.
    color : str
        Line color.
    """
    stride = max(spacing // step, 1)
    cells = np.argwhere(mask[stride // 2 :: stride, stride // 2 :: stride]) * stride + stride // 2
    centers = (cells[:, ::-1] + 0.5) * step - 0.5
    offsets = 0.38 * spacing * make_unit_vectors(orientation[cells[:, 0], cells[:, 1]])
    draw_lines(ax, np.stack([centers - offsets, centers + offsets], axis=1), color, 1.3)


def draw_singular_points(ax: Axes, cores: Any, deltas: Any) -> None:
    """Draw cores as red disks and deltas as orange triangles.

    Parameters
    ----------
    ax : Axes
        Target axes.
    cores, deltas : (n, 2) array_like
        Rows of (x, y), in pixels.
    """
    draw_points(ax, cores, RED, "o", 11, mec="white", label="core")
    draw_points(ax, deltas, ORANGE, "^", 12, mec="black", label="delta")


def draw_minutiae(ax: Axes, minutiae: Minutiae, color: str | None = None, label: str | None = None) -> None:
    """Draw endings as circles and bifurcations as squares, each with a line in its direction.

    Parameters
    ----------
    ax : Axes
        Target axes.
    minutiae : Minutiae
        Minutiae to draw, in the pixels of their image.
    color, label : str, optional
        One color, and one legend entry, for all kinds. The default is one per kind.
    """
    tips = minutiae.points + 16 * minutiae.dpi / 500 * make_unit_vectors(np.radians(minutiae.angle_deg))
    for index, kind in enumerate(np.unique(minutiae.kind)):
        kind_color, marker = KIND_STYLES[kind]
        segments = np.stack([minutiae.points, tips], axis=1)[minutiae.kind == kind]
        label_text = kind if label is None else (label if index == 0 else None)
        draw_points(ax, segments[:, 0], color or kind_color, marker, 6, mfc="none", mew=1.5, label=label_text)
        draw_lines(ax, segments, color or kind_color)
