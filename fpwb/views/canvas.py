"""A persistent figure that renders only the panels whose arguments have changed."""

import re
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from fpwb.views.drawing import Box
from fpwb.views.style import DPI, GRAY, WIDTH, add_legend

# Margins for a panel's title and labels, in pixels: left, bottom, right, top.
_IMAGE_MARGINS, _CHART_MARGINS = (4, 4, 4, 28), (80, 52, 22, 28)
_LABEL_OFFSETS = -0.26, -0.53  # inches from the x-axis and the y-axis; automatic placement is slow
_KEY, _KEY_RATIO = "marker key", 13  # the legend's panel name, and the other panels' height relative to it
_STYLE_PROPERTIES = "color", "linestyle", "marker", "mfc", "mec", "mew", "alpha"
_JPEG_OPTIONS = cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111  # 4:4:4 chroma


def make_cache_key(value: Any) -> Hashable:
    """Return `value` if hashable, else a key from its items or id. The caller must retain `value`."""
    if isinstance(value, dict):
        return tuple(map(make_cache_key, value.items()))
    try:
        hash(value)
    except TypeError:
        return id, id(value)
    return value


@lru_cache(2048)
def _measure_word(word: str, font: FontProperties, dpi: float) -> tuple[float, float, float]:
    return RendererAgg(1, 1, dpi).get_text_width_height_descent(word, font, False)


@lru_cache(2048)
def _rasterize_word(word: str, font: FontProperties, color: Any, dpi: float) -> tuple[np.ndarray, int]:
    """Return the word's RGBA image, bottom row first, and its margin in pixels."""
    margin = round(font.get_size_in_points() * dpi / 72 / 2)
    renderer = RendererAgg(round(_measure_word(word, font, dpi)[0]) + 2 * margin, 4 * margin, dpi)
    context = renderer.new_gc()
    context.set_foreground(color, isRGBA=True)
    renderer.draw_text(context, margin, 3 * margin, word, font, 0)
    return np.asarray(renderer.buffer_rgba())[::-1].copy(), margin


def _split_words(text: str) -> list[str]:
    """Split after each space. Text that is not ASCII is kept whole, because it may run right to left."""
    return re.split("(?<= )", text) if text.isascii() else [text]


class _TextCachingRenderer(RendererAgg):
    """Caches text by word, because matplotlib takes 0.2 ms per character."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        if ismath:
            return super().get_text_width_height_descent(s, prop, ismath)
        sizes = [_measure_word(word, prop.copy(), self.dpi) for word in _split_words(s)]
        widths, heights, descents = np.transpose(sizes)
        return widths.sum(), max(heights - descents) + max(descents), max(descents)

    def draw_text(self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, **options: Any) -> None:  # type: ignore[override]
        if angle or options.get("ismath"):
            return super().draw_text(gc, x, y, s, prop, angle, **options)
        font = prop.copy()
        for word in _split_words(s):
            image, margin = _rasterize_word(word, font, gc.get_rgb(), self.dpi)
            self.draw_image(gc, round(x) - margin, round(self.height - y) - margin, image)
            x += _measure_word(word, font, self.dpi)[0]


class Zoom(NamedTuple):
    """The visible part of a panel, in fractions of the panel."""

    left: float = 0
    top: float = 0
    size: float = 1


class Canvas:
    """Named panels on a grid. `layout` has one string per row; a repeated name spans several cells.

    With `has_key`, a row below the panels is reserved for the shared legend of `draw_key`.
    """

    def __init__(
        self, layout: tuple[str, ...], height: float, width: float = WIDTH, has_key: bool = False
    ) -> None:
        self.figure = Figure((width, height), DPI, facecolor="white")
        self.figure.set_layout_engine("none")
        self._grid = np.array([row.split() for row in layout])
        if has_key:
            self._grid = np.vstack([self._grid.repeat(_KEY_RATIO, 0), np.full(self._grid.shape, _KEY)])
        self.axes = {name: self._add_axes(name) for name in dict.fromkeys(map(str, self._grid.flat))}
        self.zooms: dict[str, Zoom] = {}
        self._calls: dict[str, tuple[Any, ...]] = {}
        self._image_limits: dict[str, tuple[float, ...]] = {}  # before zooming; charts have no entry
        self._allocate_buffers()

    def _add_axes(self, name: str) -> Axes:
        ax = self.figure.add_axes((0, 0, 1, 1), label=name)
        ax.xaxis.set_label_coords(0.5, 0, offset_copy(ax.transAxes, self.figure, y=_LABEL_OFFSETS[0]))
        ax.yaxis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, self.figure, x=_LABEL_OFFSETS[1]))
        return ax

    def _allocate_buffers(self) -> None:
        width, height = FigureCanvasAgg(self.figure).get_width_height()
        self._renderer = _TextCachingRenderer(width, height, self.figure.dpi)
        self.pixels = np.full((height, width, 4), 255, np.uint8)
        self._backgrounds: dict[str, np.ndarray] = {}  # the rendered panels, without their overlays

    def draw_panel(
        self, name: str, draw: Callable[..., Any], *arguments: Any, box: Box | None = None
    ) -> None:
        """Call `draw(ax, *arguments)` on a panel and crop it to `box`, unless its last call was the same."""
        call = (draw, box, *arguments)
        last_call = self._calls.pop(name, (None,))
        if list(map(make_cache_key, call)) != list(map(make_cache_key, last_call)):
            if last_call[0] != draw:
                self.axes[name].remove()
                self.axes[name] = self._add_axes(name)
            ax = self.axes[name]
            _remove_artists(ax)
            draw(ax, *arguments)
            if box:
                ax.axis(box)
            self._backgrounds.pop(name, None)
            self._image_limits.pop(name, None)
            if ax.images:
                self._image_limits[name] = (*ax.get_xlim(), *ax.get_ylim())
                self.set_zoom(name, self.zooms.get(name, Zoom()))
        self._calls[name] = call

    def draw_overlay(self, name: str, draw: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """Replace a panel's overlay with the lines that `draw` adds. The panel is not rendered again."""
        ax = self.axes[name]
        for line in list(filter(Line2D.get_animated, ax.lines)):
            line.remove()
        line_count = len(ax.lines)
        draw(ax, *arguments, **options)
        for line in ax.lines[line_count:]:
            line.set_animated(True)  # `Axes.draw` then omits it, except in `savefig`.

    def draw_key(self) -> None:
        """Draw the shared legend of all panels' labeled markers, if the canvas has one."""
        if _KEY in self.axes:
            lines = (line for ax in self.axes.values() if not ax.axison for line in ax.lines)
            markers = (line for line in lines if not str(line.get_label()).startswith("_"))
            self.draw_panel(_KEY, _draw_key, {line.get_label(): _get_style(line) for line in markers})

    def set_zoom(self, name: str, zoom: Zoom) -> None:
        """Zoom an image panel. The zoom persists when the panel is redrawn; charts ignore it."""
        if name not in self._image_limits:
            return
        ax, (left, right, bottom, top) = self.axes[name], self._image_limits[name]
        ax.set_xlim(*left + (right - left) * np.add(zoom.left, (0, zoom.size)))
        ax.set_ylim(*top + (bottom - top) * np.add(zoom.top, (zoom.size, 0)))
        for text in ax.texts:
            text.set_clip_on(zoom.size < 1)
        self.zooms[name] = zoom
        self._backgrounds.pop(name, None)

    def set_scale(self, scale: float) -> None:
        """Render at `scale` times the default dpi, for large or high-density screens."""
        if self.figure.dpi != DPI * scale:
            self.figure.set_dpi(DPI * scale)
            self._allocate_buffers()

    def render_panels(self, pending: tuple[str, ...] = ()) -> None:
        """Render the panels into `pixels`, with a placeholder instead of each `pending` one."""
        buffer, (height, width) = np.asarray(self._renderer.buffer_rgba()), self.pixels.shape[:2]
        for name in {*self._calls, *pending}:
            cells, cell_size = np.argwhere(self._grid == name), np.divide((height, width), self._grid.shape)
            (top, left), (bottom, right) = (cell_size * [cells.min(0), cells.max(0) + 1]).astype(int)
            ax, cell = self.axes[name], buffer[top:bottom, left:right]
            cell[:] = 255 if name in pending else self._backgrounds.get(name, 255)
            if name in pending:
                center = (left + right) / 2, height - (top + bottom) / 2
                Text(*center, "Computing…", color=GRAY, ha="center", figure=self.figure).draw(self._renderer)
            elif name not in self._backgrounds:
                margins = np.multiply(_CHART_MARGINS if ax.axison else _IMAGE_MARGINS, self.figure.dpi / DPI)
                corners = (left, height - bottom, right, height - top) + margins * (1, 1, -1, -1)
                x0, y0, x1, y1 = corners / (width, height, width, height)
                ax.set_position((x0, y0, x1 - x0, y1 - y0))
                ax.draw(self._renderer)
                self._backgrounds[name] = cell.copy()
            for line in filter(Line2D.get_animated, () if name in pending else ax.lines):
                line.draw(self._renderer)
            self.pixels[top:bottom, left:right] = cell

    def clear_panels(self) -> None:
        """Clear every panel, so that no stale result stays visible."""
        for ax in self.axes.values():
            _remove_artists(ax)
            ax.set_title("")
            ax.set_axis_off()
        self._calls, self._image_limits, self._backgrounds = {}, {}, {}
        self.pixels[:] = 255

    def encode_image(self, extension: str) -> bytes:
        """Return the rendered figure as the content of a ".jpg" or ".png" file."""
        image = cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2BGR)
        return cv2.imencode(extension, image, _JPEG_OPTIONS if extension == ".jpg" else ())[1].tobytes()

    def list_panels(self) -> list[dict[str, Any]]:
        """List each drawn panel's name, zoom and box: (left, top, width, height) in figure fractions."""
        boxes = {name: ax.get_position() for name, ax in self.axes.items() if name in self._calls}
        boxes.pop(_KEY, None)
        zooms = {name: self.zooms[name]._asdict() for name in self._image_limits}
        return [
            {"name": name, "box": [box.x0, 1 - box.y1, box.width, box.height], "zoom": zooms.get(name)}
            for name, box in boxes.items()
        ]

    def locate_point(self, x: float, y: float) -> tuple[Any, ...] | None:
        """Convert figure fractions from the top left to a panel's name and data coordinates."""
        point = (x * self.pixels.shape[1], (1 - y) * self.pixels.shape[0])
        for name in self._calls:
            if name != _KEY and self.axes[name].bbox.contains(*point):
                return name, *self.axes[name].transData.inverted().transform(point).tolist()
        return None


def _get_style(line: Line2D) -> tuple[Any, ...]:
    return tuple((name, getattr(line, f"get_{name}")()) for name in _STYLE_PROPERTIES)


def _draw_key(ax: Axes, styles: dict[str, Any]) -> None:
    handles = [Line2D([], [], markersize=8, label=label, **dict(style)) for label, style in styles.items()]
    spacing = {"handletextpad": 0.3, "handlelength": 1.2, "columnspacing": 1.1, "borderaxespad": 0.1}
    position = {"bbox_to_anchor": (0.5, 0), "bbox_transform": ax.figure.transFigure}
    ax.set_axis_off()
    add_legend(ax, "lower center", handles=handles, ncols=max(len(handles), 1), **position, **spacing)


def _remove_artists(ax: Axes) -> None:
    """Remove the plotted artists but keep the ticks, which `ax.clear` takes 10 ms to rebuild."""
    artists = *ax.images, *ax.lines, *ax.collections, *ax.patches, *ax.texts, *ax.artists, ax.get_legend()
    for artist in filter(None, artists):
        artist.remove()
    ax.containers.clear()
    ax.set_prop_cycle(None)
    ax.ignore_existing_data_limits = True
    ax.set_autoscale_on(True)
