"""The error-versus-reject chart."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from fpwb.views.charts import get_series_style
from fpwb.views.style import add_legend, style_chart_axes

_MAX_REJECTED_PERCENT = 50  # Above this, too few pairs remain for a stable rate.


def draw_rejection(ax: Axes, curves: Mapping[str, pd.DataFrame]) -> None:
    """Draw error-versus-reject curves, and the curve of an ideal quality score.

    Parameters
    ----------
    ax : Axes
        Target axes.
    curves : mapping of str to DataFrame
        Results of `error_against_reject`, by the name of the quality score.
    """
    for index, (name, curve) in enumerate(curves.items()):
        reject_rate, fnmr = 100 * curve["rejected"], 100 * curve["false_non_match"]
        ax.step(reject_rate, fnmr, where="post", label=name, **get_series_style(index))
    initial_fnmr = fnmr.iloc[0]
    ax.plot([0, initial_fnmr], [initial_fnmr, 0], ":", color="gray", label="ideal")
    limits = {"xlim": (0, _MAX_REJECTED_PERCENT), "ylim": (0, 1.3 * initial_fnmr or 1)}
    style_chart_axes(ax, "Genuine pairs rejected (%)", "False non-match rate (%)", "", **limits)
    add_legend(ax)
