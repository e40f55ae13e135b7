"""Plots and tables that compare variants of a method on several data sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fpwb.experiments import Estimate
from fpwb.experiments.metrics import as_columns
from fpwb.views.style import COLORS, MARKERS, panels, style_chart_axes

#: Estimates by data set name, variant name and measure name.
type Measurements = Mapping[str, Mapping[str, Mapping[str, Any]]]


def draw_intervals(ax: Axes, measurements: Measurements, measure: str, title: str = "") -> None:
    """Draw one measure with its 95% confidence interval: a row per variant and a marker per data set.

    Parameters
    ----------
    ax : Axes
    measurements : mapping
        `measurements[dataset][variant][measure]` is an Estimate.
    measure : str
    title : str
        Defaults to `measure`.
    """
    for index, (label, variants) in enumerate(measurements.items()):
        table = pd.DataFrame([as_columns(measures[measure]) for measures in variants.values()])
        rows = table.index + 0.25 * (index - (len(measurements) - 1) / 2)
        ax.hlines(rows, table["low"], table["high"], COLORS[index], lw=2)
        ax.plot(table["value"], rows, MARKERS[index], color=COLORS[index], label=label)
    ax.set_yticks(range(len(variants)), list(variants), parse_math=False)
    ax.locator_params("x", nbins=4)
    style_chart_axes(ax, title=title or measure, ylim=(len(variants) - 0.5, -0.5))


def plot_measures(measurements: Measurements, titles: Mapping[str, str]) -> Any:
    """Create a figure with one `draw_intervals` panel per measure.

    Parameters
    ----------
    measurements : mapping
        As for `draw_intervals`.
    titles : mapping of str to str
        Panel title of each measure to draw.

    Returns
    -------
    array of Axes
    """
    axes = panels(len(titles), height=2.6, sharey=True)
    for ax, (measure, title) in zip(axes, titles.items(), strict=True):
        draw_intervals(ax, measurements, measure, title)
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return axes


def compare_skeletons(measurements: Measurements, measures: Sequence[str]) -> pd.DataFrame:
    """Test the variant "principal curves" against each other variant, on each data set.

    Parameters
    ----------
    measurements : mapping
        As for `draw_intervals`.
    measures : sequence of str
        Names of measures for which lower is better.

    Returns
    -------
    DataFrame
        "better" or "worse" if the 95% interval of the paired difference excludes 0, else "not significant".
    """
    rows = {
        (dataset, f"against {name}"): [
            label_difference(baseline[key] - variants["principal curves"][key]) for key in measures
        ]
        for dataset, variants in measurements.items()
        for name, baseline in variants.items()
        if name != "principal curves"
    }
    return pd.DataFrame(rows, index=measures).T


def label_difference(gain: Estimate) -> str:
    """Return "better", "worse" or "not significant", according to the 95% interval of `gain`."""
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "not significant"
