"""The result of paper 2's experiment, and the paper's published tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fpwb.common import Failure, FpwbError, PathLike
from fpwb.core import Dataset
from fpwb.experiments.metrics.intervals import Estimate, bootstrap_ratio, bootstrap_statistic
from fpwb.experiments.metrics.minutiae import MinutiaCounts
from fpwb.experiments.results import Result, export_tables

COUNT_COLUMNS = ["minutiae", "pseudo", "lost"]  # extracted, spurious and missed
_PSEUDO_COUNTS = [(1, 1, 1), (1, 0, 0)]  # One wrong or correct minutia, so that no interval has zero width.
_RATIOS = {  # numerator and denominator columns
    "pseudo": ["pseudo", "prints"],
    "lost": ["lost", "prints"],
    "position error": ["position_px", "paired"],
    "direction error": ["direction_deg", "paired"],
    "turning": ["turning_deg", "length_px"],
}


def load_paper2_table(name: str) -> pd.DataFrame:
    """Load a table as paper 2 published it.

    Parameters
    ----------
    name : {"table1", "table2", "means"}
        "table1" has 25 of the paper's 320 prints, and "means" the mean counts of all 320.

    Returns
    -------
    DataFrame
    """
    if name not in ("table1", "table2", "means"):
        raise FpwbError(f"name must be one of table1, table2, means; got {name!r}.")
    return pd.read_csv(Path(__file__).with_name("published") / f"{name}.csv")


@dataclass(frozen=True, eq=False)
class MinutiaeAccuracy(Result):
    """Accuracy of extracted minutiae. `evaluate_minutiae` returns one.

    Parameters
    ----------
    rows : DataFrame
        Counts and error sums of each print that has ground truth. Following paper 2, the columns `pseudo` and
        `lost` count the spurious and missed minutiae.
    settings : dict
        Settings for the provenance record.
    prints : Dataset
        The evaluated prints.
    failures : sequence of Failure
        Prints that could not be used.

    Examples
    --------
    >>> import fpwb
    >>> result = fpwb.experiments.evaluate_minutiae(fpwb.open_dataset("sample")[:2], markup=None)
    >>> result.table1.columns.tolist()
    ['name', 'minutiae', 'pseudo', 'lost', 'A']
    """

    rows: pd.DataFrame = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    prints: Dataset = field(repr=False)
    failures: Sequence[Failure] = ()

    @property
    def score(self) -> MinutiaCounts:
        """Counts summed over the prints."""
        return MinutiaCounts(*self.rows[COUNT_COLUMNS].sum().tolist())

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the pooled accuracy, the mean errors, and the skeleton's turning angle per pixel."""
        rows, fingers = self.rows.assign(prints=1), self.rows["finger"]
        measures = {"A": self._estimate_rate("accuracy", limits=(None, 1))}
        measures |= {name: self._estimate_rate(name.lower()) for name in ("precision", "recall", "F1")}
        ratios = {name: rows[columns] for name, columns in _RATIOS.items() if columns[0] in rows}
        return measures | {name: bootstrap_ratio(counts, fingers) for name, counts in ratios.items()}

    def _estimate_rate(self, name: str, limits: Any = (0, 1)) -> Estimate:
        """Estimate the property `name` of the pooled `MinutiaCounts`."""
        arguments = self.rows[COUNT_COLUMNS], self.rows["finger"], _PSEUDO_COUNTS, limits
        return bootstrap_statistic(lambda sums: getattr(MinutiaCounts(*sums.T), name), *arguments)

    def get_trial_table(self) -> pd.DataFrame:
        """Return `rows`."""
        return self.rows

    @property
    def table1(self) -> pd.DataFrame:
        """The paper's table 1 for these prints, with each print's accuracy A."""
        counts = MinutiaCounts(*self.rows[COUNT_COLUMNS].to_numpy().T)
        return self.rows[["name", *COUNT_COLUMNS]].assign(A=counts.accuracy)

    @property
    def table2(self) -> pd.DataFrame:
        """The paper's table 2 below a row for this run, whose times are medians in seconds."""
        times = self.rows.reindex(columns=["skeleton_s", "minutiae_s"]).median()
        table = load_paper2_table("table2")
        measured_row = pd.DataFrame([["measured", *times, 100 * self.score.accuracy]], columns=table.columns)
        return pd.concat([measured_row, table], ignore_index=True)

    def save_tables(self, directory: PathLike) -> list[Path]:
        """Write the paper's tables as CSV, and the summary with the record as paper2.json.

        Parameters
        ----------
        directory : path-like
            Output directory.

        Returns
        -------
        list of Path
            The files written.
        """
        paper_table = load_paper2_table("table1")
        tables = {"table1": self.table1, "table1_published": paper_table, "table2": self.table2}
        return export_tables(tables, self.summary(), self.record, Path(directory, "paper2"))
