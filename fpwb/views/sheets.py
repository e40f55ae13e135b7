"""Contact sheets: several prints in one panel, each with a caption."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fpwb.common import FpwbError
from fpwb.core import Fingerprint, as_dataset
from fpwb.views.drawing import show_image
from fpwb.views.style import RED

_WIDTH, _HEIGHT, _CAPTION_HEIGHT, _GAP = 360, 400, 100, 10
_BLOCK = 16  # pixels at 500 dpi


def truncate_name(name: str, max_length: int = 14) -> str:
    """Truncate `name` from the left to `max_length` characters."""
    return name if len(name) <= max_length else f"…{name[1 - max_length :]}"


def _crop_margins(image: np.ndarray) -> np.ndarray:
    """Crop `image` to its high-contrast blocks, an approximation of segmentation that is 10x faster."""
    contrast = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    blocks = cv2.blur(contrast, (_BLOCK, _BLOCK))[_BLOCK // 2 :: _BLOCK, _BLOCK // 2 :: _BLOCK]
    mask = (blocks >= blocks.max(initial=0) // 4).astype(np.uint8)
    x, y, width, height = _BLOCK * np.array(cv2.boundingRect(mask))
    return image[y : y + height, x : x + width] if width else image


@lru_cache(32)
def _make_thumbnail(load: Callable[[], Fingerprint]) -> np.ndarray:
    """Resize the foreground of a print to the cell size. Return an empty array if loading fails."""
    try:
        image = _crop_margins(load().standard)
    except FpwbError:
        return np.zeros((0, 0), np.uint8)
    size = np.multiply(image.shape[::-1], min(_WIDTH / image.shape[1], _HEIGHT / image.shape[0]))
    interpolation = cv2.INTER_LINEAR if size[0] * 2 > image.shape[1] else cv2.INTER_AREA
    return cv2.resize(image, tuple(np.maximum(size, 1).astype(int)), interpolation=interpolation)


def draw_contact_sheet(
    ax: Axes,
    prints: Sequence[Fingerprint],
    captions: Sequence[str],
    grid: tuple[int, int],
    title: str = "",
    selected_index: int | None = None,
) -> None:
    """Draw thumbnails of prints in a grid.

    Parameters
    ----------
    ax : Axes
        Target axes.
    prints : sequence of Fingerprint
        Prints, in row-major order.
    captions : sequence of str
        A caption of at most two lines for each print.
    grid : (int, int)
        Numbers of rows and columns.
    title : str
        Axes title.
    selected_index : int, optional
        Index of the print to outline.
    """
    cell_width, cell_height = _WIDTH + 2 * _GAP, _HEIGHT + _CAPTION_HEIGHT + 2 * _GAP
    sheet = np.full((grid[0] * cell_height, grid[1] * cell_width), 255, np.uint8)
    for index, (caption, load) in enumerate(zip(captions, as_dataset(prints).loaders, strict=False)):
        row, column = divmod(index, grid[1])
        thumbnail = _make_thumbnail(load)
        height, width = thumbnail.shape
        top = row * cell_height + _GAP + _HEIGHT - height
        left = column * cell_width + (cell_width - width) // 2
        sheet[top : top + height, left : left + width] = thumbnail
        weight = "bold" if index == selected_index else "normal"
        position = left + width / 2, top + height + _GAP
        ax.text(*position, caption, ha="center", va="top", size=9, weight=weight, parse_math=False)
        if index == selected_index:
            ax.add_patch(Rectangle((left, top), width, height, fill=False, ec=RED, lw=3))
    show_image(ax, sheet, title)
