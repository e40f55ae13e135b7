"""Shared colors, fonts and figure sizes. matplotlib's global settings are not modified."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fpwb.common import FpwbError, PathLike, write_atomically

# Okabe and Ito's palette, which is distinguishable under the common color vision deficiencies.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = COLORS
GRAY = "#707070"
# Series also differ in marker or line style, so that color is never the only encoding.
MARKERS = "os^DvPX"
DASHES = ("-", "--", "-.", ":")
FORMATS = ("png", "svg", "pdf")
_CREATOR = "fpwb.views.save_figure"  # metadata that identifies a file as replaceable

DPI = 110  # 10-point text is then 15 px high, which is legible on a projector.
WIDTH = 9.0  # inches


def panels(columns: int = 1, rows: int = 1, height: float = 3.2, width: float = WIDTH, **kwargs: Any) -> Any:
    """Create a pyplot figure with a grid of axes.

    Parameters
    ----------
    columns, rows : int
        Grid size.
    height, width : float
        Height of one row and width of the figure, in inches.
    **kwargs
        Passed to `matplotlib.pyplot.subplots`.

    Returns
    -------
    Axes or ndarray of Axes
    """
    import matplotlib.pyplot as plt

    size = width, rows * height
    return plt.subplots(rows, columns, figsize=size, dpi=DPI, layout="constrained", **kwargs)[1]


def make_figure(height: float, width: float = WIDTH) -> Figure:
    """Create an off-screen figure that pyplot does not track.

    Parameters
    ----------
    height, width : float
        Figure size in inches.

    Returns
    -------
    Figure
    """
    return Figure((width, height), DPI, layout="constrained")


def set_title(ax: Axes, text: str) -> None:
    """Set the title as literal text: a dollar sign in a file name does not start mathtext."""
    ax.set_title(text, fontsize=11, y=1, pad=5, parse_math=False)


def style_chart_axes(ax: Axes, xlabel: str = "", ylabel: str = "", title: str = "", **kwargs: Any) -> None:
    """Apply the chart style: grid lines, two spines, axis labels and a title.

    Parameters
    ----------
    ax : Axes
        Target axes.
    xlabel, ylabel, title : str
        Axis labels and title.
    **kwargs
        Passed to `Axes.set`, such as `xlim`, `xscale` or `xticks`.
    """
    ax.set_axis_on()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True, **kwargs)
    set_title(ax, title)


def add_legend(ax: Axes, location: Any = "best", **kwargs: Any) -> None:
    """Add a legend whose labels are literal text.

    Parameters
    ----------
    ax : Axes
        Target axes.
    location : str or tuple of float
        The `loc` argument of `Axes.legend`.
    **kwargs
        Passed to `Axes.legend`.
    """
    for text in ax.legend(loc=location, fontsize=9, framealpha=0.9, edgecolor="none", **kwargs).get_texts():
        text.set_parse_math(False)


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save a figure at publication quality: 300 dpi, with TrueType fonts in PDF.

    Parameters
    ----------
    figure : Figure
        Figure to save.
    path : path-like
        Output file. Its extension selects the format: .png, .svg or .pdf. An existing file is replaced
        only if this function wrote it.
    """
    extension = Path(path).suffix[1:].lower()
    if extension not in FORMATS:
        raise FpwbError(f"path must have the extension .png, .svg or .pdf; got {path}.")
    with write_atomically(path, replace_if=_is_saved_figure) as file, rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format=extension, dpi=300, metadata={"Creator": _CREATOR})


def _is_saved_figure(path: Path) -> bool:
    return _CREATOR.encode() in path.read_bytes()
