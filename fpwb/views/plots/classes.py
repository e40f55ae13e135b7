"""Contact sheets of classified prints."""

import pandas as pd
from matplotlib.axes import Axes

from fpwb.core import Dataset
from fpwb.experiments import Classification
from fpwb.views.sheets import draw_contact_sheet, truncate_name


def draw_test_rows(ax: Axes, prints: Dataset, rows: pd.DataFrame, grid: tuple[int, int], title: str) -> None:
    """Draw the print of each of `rows`, from `Classification.predictions`, with its label and prediction."""
    captions = [
        f"{truncate_name(row.name)} ({'/'.join(prints.classes[row.print])})\n"
        f"predicted {row.predicted}, {row.confidence:.0%}"
        for row in rows.itertuples()
    ]
    draw_contact_sheet(ax, prints[rows["print"].tolist()], captions, grid, title)


def draw_misclassified(ax: Axes, result: Classification, grid: tuple[int, int] = (1, 5)) -> None:
    """Draw the misclassified prints with the highest confidence.

    Parameters
    ----------
    ax : Axes
    result : Classification
    grid : (rows, columns)
        Shape of the contact sheet.
    """
    errors = result.predictions.query("not right").sort_values("confidence", ascending=False, kind="stable")
    rows = errors.drop_duplicates("print").head(grid[0] * grid[1])
    draw_test_rows(ax, result.prints, rows, grid, "Most confident errors" if len(rows) else "No errors")
