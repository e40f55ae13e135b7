"""Plots of recognition errors: score distributions, DET, ROC and CMC curves, and the hardest pairs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fpwb.common import FpwbError
from fpwb.core import Minutiae
from fpwb.experiments import Retrieval, SideBySide, Verification
from fpwb.views.charts import get_series_marker, get_series_style
from fpwb.views.drawing import draw_lines, draw_minutiae, draw_points, draw_print, style_image_axes
from fpwb.views.style import BLUE, GRAY, ORANGE, add_legend, make_figure, panels, style_chart_axes

_COLUMN_WIDTH = 3.5  # inches: one column of a two-column journal
_COLUMN_FONT_SIZE = 8  # points
_BIN_COUNT = 30


def draw_scores(ax: Axes, result: Verification, threshold: float | None = None, title: str = "") -> None:
    """Draw the genuine and impostor score distributions, on a square-root scale that shows their tails.

    Parameters
    ----------
    ax : Axes
        Target axes.
    result : Verification
        Comparison scores.
    threshold : float, optional
        Decision threshold to mark, in the unit of the scores. The default is the result's.
    title : str
        Axes title.
    """
    threshold = result.threshold if threshold is None else threshold
    thresholds = [] if threshold is None else [threshold]
    values = np.append(result.scores[np.isfinite(result.scores)], thresholds)
    edges = np.histogram_bin_edges(values, _BIN_COUNT)
    for label, scores, color in ("impostor", result.impostor, ORANGE), ("genuine", result.genuine, BLUE):
        heights = np.sqrt(np.histogram(scores, edges)[0] / len(scores))
        ax.stairs(heights, edges, color=color, fill=color == ORANGE, lw=2, label=f"{len(scores):,} {label}")
    draw_lines(ax, [[(x, 0), (x, 1)] for x in thresholds], "black", 1.5, linestyle="--")
    ax.set_yticks(np.sqrt([0, 0.04, 0.25, 1]), ["0", "4%", "25%", "100%"])
    xlabel = "Distance" if result.distances else "Score (dB)" if result.in_decibels else "Score"
    margin = 0.02 * np.ptp(edges)
    style_chart_axes(ax, xlabel, "Pairs", title, xlim=(edges[0] - margin, edges[-1] + margin), ylim=(0, 1))
    add_legend(ax, "upper left" if result.distances else "upper right")


def draw_det(
    ax: Axes, results: Mapping[str, Verification], threshold: float | None = None, title: str = ""
) -> None:
    """Draw detection error trade-off (DET) curves. Each crosses the dotted diagonal at its EER.

    The axes are logarithmic down to the smallest rate that the pairs can measure; the last tick is 0.

    Parameters
    ----------
    ax : Axes
        Target axes.
    results : mapping of str to Verification
        Comparison scores, by system name.
    threshold : float, optional
        Decision threshold whose operating point is marked on each curve.
    title : str
        Axes title.
    """
    counts = np.max([(len(result.impostor), len(result.genuine)) for result in results.values()], axis=0)
    floor = _style_log_axes(ax, counts, "False match rate", "False non-match rate", title)
    draw_lines(ax, [[(floor.max(), floor.max()), (0, 0)]], GRAY, 1, linestyle=":")
    _draw_curves(ax, {key: _compute_log_rates(results[key].det().iloc[:, 1:], floor) for key in results})
    draw_operating_points(ax, results.values() if threshold is not None else (), threshold)


def draw_operating_points(ax: Axes, results: Iterable[Verification], threshold: float | None) -> None:
    """Mark each result's error rates at `threshold`, on the axes of `draw_det`."""
    floor = np.array([ax.get_xticks()[-1], ax.get_yticks()[-1]])
    for index, result in enumerate(results):
        point = _compute_log_rates(np.column_stack(result.compute_rates(threshold)), floor)
        color, marker = get_series_style(index)["color"], get_series_marker(index)
        draw_points(ax, point, color, marker, 9, mec="white", clip_on=False, zorder=3)


def draw_roc(ax: Axes, results: Mapping[str, Verification], title: str = "") -> None:
    """Draw receiver operating characteristic (ROC) curves: 1 - FNMR against a logarithmic FMR.

    Parameters
    ----------
    ax : Axes
        Target axes.
    results : mapping of str to Verification
        Comparison scores, by system name.
    title : str
        Axes title.
    """
    counts = np.full(2, max(len(result.impostor) for result in results.values()))
    floor = _style_log_axes(ax, counts, "False match rate", "True match rate", title)
    curves = {name: result.compute_roc_curve().to_numpy()[:-1].T for name, result in results.items()}
    points = {name: np.c_[_compute_log_rates(fmr, floor[0]), tmr] for name, (_, fmr, tmr) in curves.items()}
    _draw_curves(ax, points, "lower right")
    max_fnmr = max(result.compute_rates(result.find_threshold(0))[1] for result in results.values())
    ax.set_ylim(np.clip(0.99 - max_fnmr, 0, 0.95), 1.003)
    ax.yaxis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1))


def draw_open_set(ax: Axes, results: Mapping[str, Retrieval], title: str = "") -> None:
    """Draw the false negative against the false positive identification rate (FNIR and FPIR).

    Parameters
    ----------
    ax : Axes
        Target axes.
    results : mapping of str to Retrieval
        Search results, by system name.
    title : str
        Axes title.
    """
    search_count = max(len(result.ranks) for result in results.values())
    floor = _style_log_axes(ax, np.full(2, search_count), "FPIR", "FNIR", title)
    curves = {name: result.open_set_curve()[["FPIR", "FNIR"]] for name, result in results.items()}
    _draw_curves(ax, {name: _compute_log_rates(curve, floor) for name, curve in curves.items()})


def draw_cmc(ax: Axes, results: Mapping[str, Retrieval], title: str = "", max_rank: int = 20) -> None:
    """Draw cumulative match characteristic (CMC) curves: identification rate against rank.

    Parameters
    ----------
    ax : Axes
        Target axes.
    results : mapping of str to Retrieval
        Search results, by system name.
    title : str
        Axes title.
    max_rank : int
        Last rank to draw.
    """
    for index, (label, result) in enumerate(results.items()):
        curve, marker = result.curve()[:max_rank], get_series_marker(index)
        ax.plot(curve["rank"], curve["accuracy"], marker=marker, ms=3, label=label, **get_series_style(index))
    style_chart_axes(ax, "Rank", "Identification rate", title)
    ax.set_ylim(min(ax.get_ylim()[0], 0.95), 1.003)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if len(results) > 1:
        add_legend(ax, "lower right")


def _style_log_axes(ax: Axes, counts: np.ndarray, xlabel: str, ylabel: str, title: str) -> np.ndarray:
    """Set the ticks for rates over `counts` trials, and return the log10 that represents 0 on each axis."""
    floor = -np.maximum(np.ceil(np.log10(2 * counts)), 2)
    for axis, min_exponent in zip((ax.xaxis, ax.yaxis), floor, strict=True):
        exponents = np.arange(0, min_exponent, -1 if min_exponent > -6 else -2)
        labels = [f"{10.0 ** (exponent + 2):.{int(max(-exponent - 2, 0))}f}%" for exponent in exponents]
        axis.set_ticks([*exponents, min_exponent], [*labels, "0"])
    style_chart_axes(ax, xlabel, ylabel, title, xlim=(floor[0] - 0.1, 0.1), ylim=(floor[1] - 0.1, 0.1))
    return floor


def _compute_log_rates(rates: Any, floor: np.ndarray) -> np.ndarray:
    return np.log10(np.maximum(np.asarray(rates), 10.0**floor))


def _draw_curves(ax: Axes, curves: Mapping[str, np.ndarray], *legend_location: str) -> None:
    for index, (label, points) in enumerate(curves.items()):
        is_distinct = np.diff(points.round(3), axis=0, prepend=np.inf).any(axis=1)  # decimates long curves
        ax.plot(*points[is_distinct].T, lw=1.8, label=label, **get_series_style(index))
    if len(curves) > 1:
        add_legend(ax, *legend_location)


def journal_figure(systems: SideBySide, roc: bool = False) -> Figure:
    """Create a figure one journal column (3.5 inches) wide, with the legend below the axes.

    Parameters
    ----------
    systems : SideBySide
        Verification results, drawn as DET curves; or search results, drawn as CMC and open-set curves.
    roc : bool
        Draw verification results as ROC curves instead.

    Returns
    -------
    Figure
    """
    results: dict[str, Any] = systems.results
    first_result = next(iter(results.values()))
    legend_height = 0.16 * len(results)
    if isinstance(first_result, Verification):
        figure = make_figure(2.8 + legend_height, _COLUMN_WIDTH)
        (draw_roc if roc else draw_det)(figure.subplots(), results)
    elif isinstance(first_result, Retrieval):
        figure = make_figure(4.4 + legend_height, _COLUMN_WIDTH)
        cmc_ax, open_set_ax = figure.subplots(2)
        draw_cmc(cmc_ax, results)
        draw_open_set(open_set_ax, results)
    else:
        raise FpwbError(f"systems must contain verifications or searches; got {type(first_result).__name__}.")
    for legend in filter(None, (ax.get_legend() for ax in figure.axes)):
        legend.remove()
    lines = figure.axes[0].get_lines()[-len(results) :]
    figure.legend(lines, list(results), loc="outside lower center", frameon=False, handlelength=3)
    for text in figure.findobj(Text):
        text.set(fontsize=_COLUMN_FONT_SIZE, parse_math=False)
    for ax in figure.axes:
        ax.tick_params(labelsize=_COLUMN_FONT_SIZE)
    return figure


def plot_hardest(result: Verification, count: int = 4, figure: Figure | None = None) -> None:
    """Plot the lowest-scoring genuine pairs and the highest-scoring impostor pairs, one pair a column.

    Parameters
    ----------
    result : Verification
        Comparison scores, with their prints.
    count : int
        Number of pairs of each kind.
    figure : Figure, optional
        Target figure. The default is a new one.
    """
    if result.prints is None:
        raise FpwbError("result.prints is None, so there are no images to plot; use result.hardest().")
    table = result.hardest(count)
    axes = figure.subplots(4, count, squeeze=False) if figure else panels(count, 4, 2.3, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    for rows, is_genuine, kind in ((axes[:2], True, "Genuine"), (axes[2:], False, "Impostor")):
        for column, pair in zip(rows.T, table.index[table["genuine"] == is_genuine], strict=False):
            headings = f"{kind}: {result.scores[pair]:.3g}\n", ""
            for ax, index, heading in zip(column, result.pairs[pair], headings, strict=True):
                _draw_item(ax, result, int(index), heading + result.names[index])


def _draw_item(ax: Axes, result: Any, index: int, title: str) -> None:
    """Draw the print or template at `index`, or only the title if its file is unreadable."""
    try:
        item = result.prints[index]
    except FpwbError:
        if index not in [failure.index for failure in result.failures]:
            raise
        return style_image_axes(ax, f"{title} (unreadable)")
    if isinstance(item, Minutiae):
        draw_minutiae(ax, item)
        ax.autoscale()
        style_image_axes(ax, title, ylim=sorted(ax.get_ylim(), reverse=True))
    else:
        draw_print(ax, item, title)
