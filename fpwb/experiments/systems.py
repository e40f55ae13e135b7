"""Comparison of several systems with paired differences, as a DataFrame, Markdown or LaTeX."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fpwb.common import FpwbError
from fpwb.experiments.metrics.intervals import Estimate, as_columns, assess_significance
from fpwb.experiments.results import Result
from fpwb.experiments.verification import ALL_SETS, Verification

_DEFAULT_MEASURES = ["EER", "FMR100", "FMR1000", "ZeroFMR", "failure to enrol", "rank 1", "FNIR at FPIR 10%"]
_DEFAULT_MEASURES += ["FNIR at FPIR 1%", "accuracy", "paper's accuracy", "A", "precision", "recall", "F1"]
_UNSCALED_MEASURES = ("pseudo", "lost", "position error", "direction error", "turning")
_FOOTNOTES = {"†": "Too few pairs to support this rate.", "*": "The difference is statistically significant."}
_BLANK_NOTE = "A blank cell is a measure that does not apply, or a difference too uncertain to state."
_LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"}
_LATEX_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"$^\dagger$"}
_LATEX_ESCAPES |= {"−": "$-$", "[": "{[}", "*": "{*}"}  # LaTeX parses [ and * as part of a preceding \\.


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Result):
    """Results of several systems. `side_by_side` returns one.

    Parameters
    ----------
    results : dict of str to result
        Results of one type by system name. Differences are relative to the first.

    Examples
    --------
    >>> result = Verification([[0, 1], [0, 2]], [9, 1], ["a", "a", "b"])
    >>> SideBySide({"ours": result}).to_frame().columns.tolist()
    ['system', 'EER', 'FMR100', 'FMR1000', 'ZeroFMR', 'failure to enrol']
    """

    results: dict[str, Any]

    def __repr__(self) -> str:
        return self.to_markdown()

    @cached_property
    def record(self) -> dict[str, Any]:
        """Provenance record of each system."""
        return {name: result.record for name, result in self.results.items()}

    def compute_measures(self) -> dict[str, Estimate]:
        """Return every system's measures, under the keys "SYSTEM: MEASURE"."""
        measures = {system: result.compute_measures() for system, result in self.results.items()}
        return {f"{system}: {name}": value for system in measures for name, value in measures[system].items()}

    def summary(self) -> pd.DataFrame:
        """Return one row per system, set and measure, with the difference from the first system.

        A difference requires both results to have the same fingers. `clear` is whether it is statistically
        significant, and NA if it has no interval. `compared` is the result's `compared_features`.
        """
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        """The table that `summary` copies."""
        rows, baseline = [], _collect_estimates(next(iter(self.results.values())))
        for index, (system, result) in enumerate(self.results.items()):
            estimates = _collect_estimates(result)
            for row in result.summary().to_dict("records"):
                key = row.pop("set", ALL_SETS), row["measure"]
                is_paired = index > 0 and key in baseline and baseline[key].has_same_fingers(estimates[key])
                difference = estimates[key] - baseline[key] if is_paired else np.nan
                value, low, high = as_columns(difference).values()
                row = {"system": system, "set": key[0], **row, "enough_pairs": row.get("enough_pairs", True)}
                rows.append(row | {"difference": value, "difference_low": low, "difference_high": high})
        table = pd.DataFrame(rows)
        table["clear"] = assess_significance(table["difference_low"], table["difference_high"])
        return table.assign(compared=[self.results[system].compared_features for system in table["system"]])

    @property
    def notes(self) -> list[str]:
        """Differences between the systems' test conditions."""
        (baseline_name, baseline), *candidates = self.results.items()
        notes = []
        for name, result in candidates:
            if self._table.loc[self._table["system"] == name, "difference"].isna().all():
                notes.append(f"{name} and {baseline_name} have different fingers, so no difference is given.")
            elif isinstance(result, Verification) and (count := len(result.scores)) != len(baseline.scores):
                notes.append(f"{name} has {count:,} pairs and {baseline_name} {len(baseline.scores):,}.")
        return notes

    def to_frame(self, measures: Sequence[str] | None = None) -> pd.DataFrame:
        """Format a table for publication, with a row per set and system and a column per measure.

        Parameters
        ----------
        measures : sequence of str, optional
            Measures to show. The default is the main measures of the result type.

        Returns
        -------
        DataFrame of str
            Rates are in percent. The pooled rows are followed by the differences from the first system,
            except for those whose interval spans 100 percentage points.
        """
        table, baseline_name = self._table, next(iter(self.results))
        choices = list(table["measure"].unique())
        measures = [name for name in _DEFAULT_MEASURES if name in choices] if measures is None else measures
        if not len(measures) or set(measures) - set(choices):
            raise FpwbError(f"measures must be a list of names from {choices}; got {measures!r}.")
        rows: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for set_name, subset in table[table["measure"].isin(measures)].groupby("set", sort=False):
            for row in subset.itertuples():
                text = _format_cell(row.measure, "", row.value, row.low, row.high)
                rows[set_name, row.system][row.measure] = text + ("" if row.enough_pairs else "†")
            for row in subset.dropna(subset="clear").itertuples() if set_name == ALL_SETS else ():
                low, high = row.difference_low, row.difference_high
                if row.measure in _UNSCALED_MEASURES or high - low < 1:
                    text = _format_cell(row.measure, "+", row.difference, low, high) + "*" * bool(row.clear)
                    rows[set_name, f"{row.system} − {baseline_name}"][row.measure] = text
        index = pd.MultiIndex.from_tuples(rows, names=["set", "system"])
        text_table = pd.DataFrame(rows.values(), index, list(measures)).reset_index()
        if features := table.groupby("system")["compared"].first().dropna().to_dict():
            features = dict.fromkeys(self.results, "not stated") | features
            text_table.insert(2, "compared", text_table["system"].map(features).fillna("difference"))
        return text_table.fillna("").drop(columns=[] if table["set"].nunique() > 1 else "set")

    def make_caption(self, table: pd.DataFrame) -> str:
        """Return the caption of a `table` from `to_frame`: protocols, intervals, footnotes and `notes`."""
        names = [name for name, result in self.results.items() if getattr(result, "independent", False)]
        units = ["fingers"] if len(names) < len(self.results) else []
        units += [f"single scores for {', '.join(names)}, whose fingers are unknown"] if names else []
        summary = f"Rates in percent, with 95% intervals over {', and over '.join(units)}."
        cells = "".join(table.drop(columns="system").to_numpy().ravel())
        footnotes = [f"{mark} {text}" for mark, text in _FOOTNOTES.items() if mark in cells]
        footnotes += [_BLANK_NOTE] if (table == "").any(axis=None) else []
        systems = defaultdict(list)
        for name, result in self.results.items():
            if hasattr(result, "describe_protocol"):
                systems[result.describe_protocol()].append(name)
        protocols = [f"({', '.join(names)}) {text}" for text, names in systems.items()]
        return " ".join([*(protocols if len(systems) > 1 else systems), summary, *footnotes, *self.notes])

    def to_markdown(self, measures: Sequence[str] | None = None) -> str:
        """Return `to_frame(measures)` and its caption as Markdown."""
        table = self.to_frame(measures)
        cells = pd.DataFrame([table.columns, *table.to_numpy()]).map(_escape_markdown)
        header, *body = cells.apply(lambda column: column.str.ljust(column.str.len().max())).to_numpy()
        lines = [f"| {' | '.join(row)} |" for row in (header, ["-" * len(cell) for cell in header], *body)]
        return "\n".join([*lines, "", _escape_markdown(self.make_caption(table)), ""])

    def to_latex(self, measures: Sequence[str] | None = None, label: str = "tab:results") -> str:
        """Return `to_frame(measures)`, its caption and `label` as LaTeX. It needs booktabs and graphicx."""
        table, escapes = self.to_frame(measures), str.maketrans(_LATEX_ESCAPES)
        rows = [table.columns, *table.to_numpy()]
        header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
        caption = self.make_caption(table).translate(escapes)
        lines = [r"\begin{table*}", r"\centering", rf"\caption{{{caption}}}", rf"\label{{{label}}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule", header, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""])


def side_by_side(results: Mapping[str, Any]) -> SideBySide:
    """Compare the results of several systems.

    Parameters
    ----------
    results : mapping of str to result
        Results of one type by system name. Differences are relative to the first.

    Returns
    -------
    SideBySide

    Examples
    --------
    >>> pairs, fingers = [[0, 1], [0, 2]], ["a", "a", "b"]
    >>> results = {"A": Verification(pairs, [9, 1], fingers), "B": Verification(pairs, [1, 9], fingers)}
    >>> side_by_side(results).summary().query("measure == 'EER'")["difference"].tolist()
    [nan, 1.0]
    """
    types = {type(result) for result in results.values()} if isinstance(results, Mapping) else {type(results)}
    if not isinstance(results, Mapping) or len(types) != 1 or not issubclass(next(iter(types)), Result):
        raise FpwbError(f"results must be a dict of results of one type; got {[t.__name__ for t in types]}.")
    return SideBySide({str(name): result for name, result in results.items()})


def _collect_estimates(result: Any) -> dict[tuple[str, str], Estimate]:
    """Return the estimates of `result` by (set, measure)."""
    subsets = {ALL_SETS: result} | (result.sets if isinstance(result, Verification) else {})
    return {(key, name): value for key in subsets for name, value in subsets[key].compute_measures().items()}


def _format_cell(measure: str, sign: str, value: float, low: float, high: float) -> str:
    """Format a value and its interval, in percent if `measure` is a rate. `sign` is a format option."""
    scale = 1 if measure in _UNSCALED_MEASURES else 100
    value_text, low_text, high_text = (f"{scale * number:{sign}z.2f}" for number in (value, low, high))
    return (value_text if np.isnan(low) else f"{value_text} ({low_text} to {high_text})").replace("-", "−")


def _escape_markdown(text: str) -> str:
    """Escape Markdown and HTML syntax, and collapse whitespace."""
    return re.sub(r"([\\`*|<>\[\]$&]|\b_|_\b)", r"\\\1", " ".join(text.split()))
