"""Charts of results: estimates with their intervals, sweeps, confusion matrices and retrieval curves."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from fpwb.common import FpwbError
from fpwb.experiments import Estimate
from fpwb.experiments.metrics import as_table
from fpwb.views.drawing import show_image, style_image_axes
from fpwb.views.style import BLUE, COLORS, DASHES, MARKERS, RED, add_legend, panels, style_chart_axes


def get_series_style(index: int) -> dict[str, Any]:
    """Get the color and line style of a chart's series.

    Parameters
    ----------
    index : int
        Index of the series, from 0.

    Returns
    -------
    dict
        Keyword arguments for `Axes.plot`.
    """
    return {"color": COLORS[index % (len(COLORS) - 1)], "linestyle": DASHES[index % len(DASHES)]}


def get_series_marker(index: int) -> str:
    """Get the marker of the series at `index`."""
    return MARKERS[index % len(MARKERS)]


def draw_estimates(
    ax: Axes, estimates: Mapping[str, Estimate] | pd.DataFrame, xlabel: str, title: str = ""
) -> None:
    """Draw one row for each rate, in percent, with its 95% confidence interval.

    Parameters
    ----------
    ax : Axes
        Target axes.
    estimates : mapping of str to Estimate, or DataFrame
        Rates from 0 to 1, by label. A table has the columns value, low and high, and is indexed by label.
    xlabel, title : str
        Axis label and title.
    """
    if not isinstance(estimates, pd.DataFrame):
        estimates = as_table(estimates).set_index("measure")
    percent, rows = 100 * estimates[["value", "low", "high"]], np.arange(len(estimates))
    ax.hlines(rows, percent["low"], percent["high"], BLUE, lw=2)
    ax.plot(percent["value"], rows, "o", color=BLUE)
    for row, value in enumerate(percent["value"]):
        ax.annotate(f"{value:.1f}", (value, row), (0, 5), textcoords="offset points", ha="center", size=9)
    ax.set_yticks(rows, percent.index, parse_math=False)
    style_chart_axes(ax, xlabel, "", title, ylim=(len(rows) - 0.5, -0.8))


def plot_sweep(table: pd.DataFrame, measure: str | None = None, ax: Axes | None = None) -> None:
    """Plot one measure against a sweep's first parameter, with a series for each value of the others.

    Parameters
    ----------
    table : DataFrame
        Result of `sweep`.
    measure : str, optional
        A value of the table's measure column. The default is the first.
    ax : Axes, optional
        Target axes. The default is a new figure.
    """
    x_column, *series_columns = table.columns[: table.columns.get_loc("measure")]
    measure = measure or table["measure"].iloc[0]
    if measure not in set(table["measure"]):
        raise FpwbError(f"measure must be one of {', '.join(table['measure'].unique())}; got {measure!r}.")
    ax, rows = ax or panels(width=7), table[table["measure"] == measure]
    groups = list(rows.groupby(series_columns, sort=False)) if series_columns else [((), rows)]
    values = rows[x_column].unique()
    is_numeric = values.dtype.kind in "iuf"
    positions = dict(zip(values, values if is_numeric else range(len(values)), strict=True))
    spacing = 0.012 * np.ptp(list(positions.values()))  # separates the error bars of different series
    for index, (key, group) in enumerate(groups):
        x = group[x_column].map(positions).to_numpy(float) + spacing * (index - (len(groups) - 1) / 2)
        style: dict[str, Any] = get_series_style(index) | ({} if is_numeric else {"linestyle": "none"})
        ax.plot(x, group["value"], marker=get_series_marker(index), label=", ".join(map(str, key)), **style)
        ax.vlines(x, group["low"], group["high"], style["color"], lw=1)
    if len(values) <= 12 or not is_numeric:
        labels = [f"{value:g}" if is_numeric else str(value) for value in values]
        ax.set_xticks(list(positions.values()), labels, parse_math=False)
    style_chart_axes(ax, x_column, measure)
    ax.margins(x=0.05 if is_numeric else 0.2)
    if series_columns:
        layout = {"bbox_to_anchor": (1, 1), "ncols": 1 + (len(groups) - 1) // 12}  # outside the axes
        add_legend(ax, "upper left", title=", ".join(series_columns), **layout)


def draw_confusion(ax: Axes, counts: pd.DataFrame, title: str = "", selected_cell: Any = None) -> None:
    """Draw a confusion matrix, shaded by row fraction. A cell is centered on x = column, y = row.

    Parameters
    ----------
    ax : Axes
        Target axes.
    counts : DataFrame
        Counts, with true classes as rows and predicted classes as columns.
    title : str
        Axes title.
    selected_cell : (row, column), optional
        Cell to outline.
    """
    values = counts.to_numpy(float)
    fractions = values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    row_count, column_count = values.shape
    show_image(ax, np.sqrt(fractions), cmap="Blues", limits=(0, 1.05))
    add_text = partial(ax.text, ha="center", va="center", parse_math=False)
    for row, column in np.argwhere(values):
        color = "white" if fractions[row, column] > 0.4 else "black"
        add_text(column, row, f"{values[row, column]:.0f}", color=color)
    for row, label in enumerate(counts.index):
        add_text(-0.8, row, label, weight="bold")
    for column, label in enumerate(counts.columns):
        add_text(column, row_count - 0.2, label, weight="bold")
    add_text(-1.3, (row_count - 1) / 2, "true class", rotation=90)
    add_text((column_count - 1) / 2, row_count + 0.3, "predicted class")
    if selected_cell is not None:
        row, column = selected_cell
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=RED, lw=3))
    style_image_axes(ax, title, xlim=(-1.6, column_count - 0.45), ylim=(row_count + 0.6, -0.55))


def draw_penetration(ax: Axes, curves: Mapping[str, pd.DataFrame], title: str = "") -> None:
    """Draw identification rate against penetration rate, the fraction of the gallery that is searched.

    Parameters
    ----------
    ax : Axes
        Target axes.
    curves : mapping of str to DataFrame
        Tables with the columns penetration and accuracy, by label. Six rows or fewer are drawn as points.
    title : str
        Axes title.
    """
    for index, (label, curve) in enumerate(curves.items()):
        style = get_series_style(index)
        if len(curve) <= 6:
            style |= {"marker": get_series_marker(index), "linestyle": "none"}
        ax.plot(curve["penetration"], curve["accuracy"], lw=2, label=label, **style)
    style_chart_axes(ax, "Penetration rate", "Identification rate", title, xlim=(0, 1.01), ylim=(0, 1.03))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, 0))
    add_legend(ax, "lower right")
