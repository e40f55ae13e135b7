"""The published tables of paper 1."""

from pathlib import Path

import pandas as pd

from fpwb.common import FpwbError

_TABLE_NAMES = ("table1", "table2a", "table2b", "table2c", "figure4")


def load_paper1_table(name: str) -> pd.DataFrame:
    """Load a table as paper 1 published it.

    Parameters
    ----------
    name : {"table1", "table2a", "table2b", "table2c", "figure4"}
        "figure4" has only the two points that the paper's text quotes.

    Returns
    -------
    DataFrame
        Accuracies in percent, confusion counts, or fractions for "figure4".
    """
    if name not in _TABLE_NAMES:
        raise FpwbError(f"name must be one of {', '.join(_TABLE_NAMES)}; got {name!r}.")
    table = pd.read_csv(Path(__file__).with_name("published") / f"{name}.csv")
    if name == "table1":
        table = table.melt(["metric", "transform"], var_name="orientations", value_name="published")
        return table.astype({"orientations": int})
    return table.set_index("true").rename_axis(columns="predicted") if "true" in table else table
