"""Plots of the ridge field and the enhanced image."""

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import FpwbError, check_array
from fpwb.core import Fingerprint
from fpwb.ridges import RidgeField, SingularPoints
from fpwb.views.drawing import draw_orientation, draw_singular_points, show_image

#: Title and color limits of each map of a RidgeField.
FIELD_MAPS = {
    "coherence": ("Coherence: dark 0 to light 1", (0, 1)),
    "period": ("Period: dark 6 px to light 14 px", (6, 14)),
    "quality": ("Quality: dark 0 to light 1", (0, 1)),
}


def draw_field(
    ax: Axes, print_: Fingerprint, field: RidgeField, points: SingularPoints | None = None, title: str = ""
) -> None:
    """Draw the foreground's orientation field over the print, at 500 dpi.

    Parameters
    ----------
    ax : Axes
    print_ : Fingerprint
    field : RidgeField
        Ridge field of `print_.standard`.
    points : SingularPoints, optional
        Cores and deltas to mark.
    title : str
        Defaults to the print's name.
    """
    show_image(ax, print_.standard, title or print_.name, fade=0.55)
    draw_orientation(ax, field.orientation, field.mask, field.step)
    if points:
        draw_singular_points(ax, points.cores, points.deltas)


def draw_map(ax: Axes, field: RidgeField, name: str) -> None:
    """Draw one map of a ridge field, within the foreground.

    Parameters
    ----------
    ax : Axes
    field : RidgeField
    name : {"coherence", "period", "quality"}
    """
    if name not in FIELD_MAPS:
        raise FpwbError(f"name must be one of {', '.join(map(repr, FIELD_MAPS))}; got {name!r}.")
    title, limits = FIELD_MAPS[name]
    values = np.where(field.mask, getattr(field, name), np.nan)
    show_image(ax, values, title, cmap="viridis", limits=limits, step=field.step)


def draw_enhanced(ax: Axes, enhanced: np.ndarray, title: str = "Enhanced") -> None:
    """Draw an enhanced image with dark ridges.

    Parameters
    ----------
    ax : Axes
    enhanced : (height, width) array
        Positive on ridges. 1 is black and -1 is white.
    title : str
    """
    enhanced = check_array(enhanced, "enhanced", ("height", "width"))
    show_image(ax, enhanced, title, cmap="gray_r", limits=(-1, 1))
