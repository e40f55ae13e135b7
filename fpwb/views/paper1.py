"""Paper 1's tables and figure 4 as measured, beside the published values."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fpwb.classify import METRICS
from fpwb.common import PathLike
from fpwb.experiments.metrics import compute_accuracy, compute_paper_accuracy
from fpwb.experiments.paper1 import ORIENTATIONS, Reproduction, load_paper1_table
from fpwb.views.charts import draw_confusion, draw_penetration, get_series_style
from fpwb.views.drawing import draw_points
from fpwb.views.style import MARKERS, add_legend, make_figure, save_figure, style_chart_axes

TRANSFORMS = {"steerable": "Steerable", "gabor": "Gabor"}


def _format_metric(metric: str) -> str:
    return metric.replace("bray_c", "Bray-C").replace("chi_", "chi-").replace("_", " ").title()


def draw_table1(axes: Any, result: Reproduction) -> None:
    """Draw accuracy against the number of orientations, with a panel for each distance.

    Parameters
    ----------
    axes : (2, 3) array of Axes
        Target axes.
    result : Reproduction
        Result of `reproduce_paper1`.
    """
    table = result.table1
    for ax, metric in zip(axes.flat, METRICS, strict=True):
        for index, (transform, label) in enumerate(TRANSFORMS.items()):
            rows = table[(table["metric"] == metric) & (table["transform"] == transform)]
            style = {"color": get_series_style(index)["color"], "marker": MARKERS[index], "ms": 5}
            x = rows["orientations"] + 0.12 * index - 0.06
            ax.vlines(x, rows["low"], rows["high"], style["color"], lw=1, alpha=0.6)
            ax.plot(x, rows["measured"], label=label, **style)
            ax.plot(x, rows["published"], ls=":", mfc="white", label=f"{label}, published", **style)
        style_chart_axes(ax, "Orientations", "Paper's accuracy (%)", _format_metric(metric))
        ax.set_xticks(ORIENTATIONS)
        ax.label_outer()
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)


def draw_table2(axes: Any, result: Reproduction) -> None:
    """Draw the measured (left) and published confusion matrices, with a row for each transform.

    Parameters
    ----------
    axes : (2, 2) array of Axes
        Target axes.
    result : Reproduction
        Result of `reproduce_paper1`.
    """
    for row, (transform, label), name in zip(axes, TRANSFORMS.items(), ("table2a", "table2b"), strict=True):
        matrices = {"measured (all splits)": result.table2(transform), "published": load_paper1_table(name)}
        for ax, (source, counts) in zip(row, matrices.items(), strict=True):
            rates = f"{compute_paper_accuracy(counts):.2%}, plain {compute_accuracy(counts):.2%}"
            draw_confusion(ax, counts, f"{label}, {source}\npaper's accuracy {rates}")


def draw_figure4(axes: Any, result: Reproduction) -> None:
    """Draw the retrieval curves. The paper quotes two points without their panel, so every panel has them.

    Parameters
    ----------
    axes : (2, 3) array of Axes
        Target axes.
    result : Reproduction
        Result of `reproduce_paper1`.
    """
    published_points = load_paper1_table("figure4")[["penetration", "accuracy"]].to_numpy()
    for ax, metric in zip(axes.flat, METRICS, strict=True):
        groups = result.figure4.query("metric == @metric").groupby(["transform", "orientations"], sort=False)
        curves = {f"{TRANSFORMS[transform]}, K = {count}": curve for (transform, count), curve in groups}
        draw_penetration(ax, curves, _format_metric(metric))
        draw_points(ax, published_points, "black", "*", 9, label="Quoted in the paper")
        add_legend(ax, "lower right")
        ax.label_outer()


def make_paper1_figures(result: Reproduction) -> dict[str, Figure]:
    """Create the figures, by name. Figure 4 is omitted if no finger has two impressions."""
    figures = {"table1": make_figure(5.6), "table2": make_figure(8, 8)}
    draw_table1(figures["table1"].subplots(2, 3, sharey=True), result)
    draw_table2(figures["table2"].subplots(2, 2), result)
    if len(result.figure4):
        figures["figure4"] = make_figure(5.6)
        draw_figure4(figures["figure4"].subplots(2, 3), result)
    protocols = {"figure4": f"A search of all {len(result.prints):,} prints."}
    for name, figure in figures.items():
        protocol = textwrap.fill(protocols.get(name) or result.describe_protocol(), 90)
        title = f"Measured on {result.prints.title}; published on NIST-4.\n{protocol}"
        figure.suptitle(title, size=10, parse_math=False)
    return figures


def save_figures(result: Reproduction, directory: PathLike) -> list[Path]:
    """Save each figure in `directory` as PDF and PNG, and return the paths."""
    figures = make_paper1_figures(result)
    paths = {Path(directory, f"paper1_{name}.{kind}"): name for name in figures for kind in ("pdf", "png")}
    for path, name in paths.items():
        save_figure(figures[name], path)
    return list(paths)
