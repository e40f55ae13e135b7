"""Plot of the learning curve of paper 1's method and its published accuracy."""

import numpy as np
from matplotlib.axes import Axes

from fpwb.experiments.learning import PAPER_ACCURACY, PAPER_FINGER_COUNT, LearningCurve
from fpwb.views.style import BLUE, add_legend, panels, style_chart_axes


def plot_learning_curve(curve: LearningCurve, ax: Axes | None = None) -> None:
    """Plot accuracy against data set size, with the fitted power law and the published accuracy.

    Parameters
    ----------
    curve : LearningCurve
        Result of `learning_curve`.
    ax : Axes, optional
        Target axes. The default is a new figure.
    """
    ax = ax or panels(height=3.6, width=6.5)
    table = curve.to_frame()
    sizes = np.geomspace(table["fingers"].min(), max(table["fingers"].max(), PAPER_FINGER_COUNT), 20)
    accuracy, low, high = 100 * np.transpose([(fit.value, fit.low, fit.high) for fit in map(curve.at, sizes)])
    ax.vlines(table["fingers"], 100 * table["low"], 100 * table["high"], BLUE)
    ax.plot(table["fingers"], 100 * table["value"], "o", color=BLUE, label="Measured")
    ax.plot(sizes, accuracy, "--", color=BLUE, label="Power-law extrapolation")
    ax.fill_between(sizes, low, high, color=BLUE, alpha=0.12, linewidth=0)
    ax.plot(PAPER_FINGER_COUNT, 100 * PAPER_ACCURACY, "*", color="black", ms=12, label="Published, on NIST-4")
    style_chart_axes(ax, "Fingers (training and test)", "Paper's accuracy (%)", xscale="log")
    ticks = sorted({*table["fingers"], PAPER_FINGER_COUNT})
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    add_legend(ax, "lower right")
