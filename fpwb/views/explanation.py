"""Occlusion sensitivity plot of the pattern classifier."""

import numpy as np
from matplotlib.axes import Axes

from fpwb.classify import Explanation, explain_class
from fpwb.classify.network import CELL
from fpwb.classify.orientation_features import estimate_pattern_field
from fpwb.core import CLASS_NAMES, Fingerprint
from fpwb.ridges import singular_points
from fpwb.ridges.orientation import compute_magnitude, compute_orientation
from fpwb.views.drawing import draw_orientation, draw_singular_points, show_image
from fpwb.views.style import BLUE, GRAY, RED, add_legend, panels, style_chart_axes

_MIN_DRAWN_WEIGHT = 0.3  # Cells of the orientation field with less weight are not drawn.


def plot_class_evidence(print_: Fingerprint, rival: str | None = None) -> None:
    """Plot the classifier's input, the regions that support its prediction, and the class probabilities.

    Parameters
    ----------
    print_ : Fingerprint
        Print to classify.
    rival : {"A", "L", "R", "T", "W"}, optional
        Class to contrast with the prediction. The default is the print's label if that differs from the
        prediction, else the second most probable class.
    """
    explanation = explain_class(print_, rival or next(iter(getattr(print_, "classes", ())), None))
    field_ax, support_ax, bar_ax = panels(3, height=3.9, width=10.5, width_ratios=(3, 3, 2))
    _draw_input_field(field_ax, print_, explanation)
    _draw_support(support_ax, print_, explanation)
    _draw_probabilities(bar_ax, explanation)
    notes = [f"labeled {' or '.join(CLASS_NAMES[label] for label in print_.classes)}"] * bool(print_.classes)
    notes += [f"dpi guessed as {print_.dpi:.0f}"] * print_.dpi_guessed
    prediction, angle = explanation.prediction, 90 * explanation.quarter_rotations
    notes += [f"classified after a rotation of {angle}°"] * bool(angle)
    title = f"{print_.name}: {CLASS_NAMES[prediction.pattern]}, {prediction.confidence:.1%}"
    field_ax.figure.suptitle("; ".join([title, *notes]), parse_math=False)


def _draw_input_field(ax: Axes, print_: Fingerprint, explanation: Explanation) -> None:
    """Draw the orientation field, which is the only input of the network, with its cores and deltas."""
    show_image(ax, print_.standard, "Orientation field (network input)", fade=0.4)
    mask = compute_magnitude(explanation.vectors) > _MIN_DRAWN_WEIGHT
    draw_orientation(ax, compute_orientation(explanation.vectors), mask, CELL)
    points = singular_points(estimate_pattern_field(print_))
    draw_singular_points(ax, points.cores, points.deltas)
    add_legend(ax, "lower left")


def _draw_support(ax: Axes, print_: Fingerprint, explanation: Explanation) -> None:
    """Shade red where occlusion lowers the predicted class's log-odds, and blue where it raises them."""
    names = CLASS_NAMES[explanation.prediction.pattern], CLASS_NAMES[explanation.rival]
    show_image(ax, print_.standard, "Red: for {}. Blue: for {}".format(*names), fade=0.4)
    y, x = ((np.arange(size) + 0.5) * CELL - 0.5 for size in explanation.support.shape)
    support = explanation.support / max(np.abs(explanation.support).max(), 1.0)
    for sign, color in ((1, RED), (-1, BLUE)):
        for level in (0.2, 0.4, 0.6, 0.8):
            ax.contourf(x, y, sign * support, [level, np.inf], colors=color, alpha=0.22)


def _draw_probabilities(ax: Axes, explanation: Explanation) -> None:
    """Draw a bar for each class, in the colors of `_draw_support`."""
    probabilities = explanation.prediction.chances
    colors = {explanation.prediction.pattern: RED, explanation.rival: BLUE}
    names, widths = [CLASS_NAMES[label] for label in probabilities], list(probabilities.values())
    bars = ax.barh(names, widths, color=[colors.get(label, GRAY) for label in probabilities])
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize=9)
    style_chart_axes(ax, title="Probability", xlim=(0, 1.35), xticks=[])
    ax.invert_yaxis()
