"""Paper 1's experiments, with the measured values beside the published ones.

Tables are in percent, as in the paper. The curves of figure 4 are fractions, like all curves in fpwb.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.svm import SVC

from fpwb.classify import METRICS
from fpwb.common import FpwbError, PathLike
from fpwb.core import Dataset, as_dataset
from fpwb.experiments.classification import Classification, validate_features
from fpwb.experiments.metrics.intervals import Estimate
from fpwb.experiments.paper1.tables import load_paper1_table
from fpwb.experiments.protocols import Protocol, Split
from fpwb.experiments.results import Result, export_tables, map_or_raise
from fpwb.experiments.retrieval import search_features
from fpwb.texture import Descriptor, Features
from fpwb.texture.features import compute_feature_sets

type Cell = tuple[str, int, str]  # transform, orientation count and metric of a cell of table 1

TRANSFORMS, ORIENTATIONS = ("gabor", "steerable"), (4, 5, 6, 7, 8)
BEST_CELL = "steerable", 8, "euclidean"  # in the published table


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    """Results of paper 1's experiments. `reproduce_paper1` returns one.

    Parameters
    ----------
    prints, protocol, descriptor
        As for `reproduce_paper1`.
    features : dict of (str, int) to Features
        Feature vectors by transform and orientation count.
    results : dict of (str, int, str) to Classification
        Cross-validation by transform, orientation count and metric.
    accuracies : dict of (str, int, str) to Estimate
        The paper's accuracy for each of the `results`.
    """

    prints: Dataset
    protocol: Protocol
    descriptor: Descriptor
    features: dict[tuple[str, int], Features]
    results: dict[Cell, Classification]
    accuracies: dict[Cell, Estimate]

    def __post_init__(self) -> None:
        settings = {"protocol": self.protocol, "descriptor": self.descriptor}
        vars(self).update(settings=settings, failures=self.results[BEST_CELL].failures)

    def __repr__(self) -> str:
        accuracy = self.accuracies[BEST_CELL]
        return f"Paper 1 on {self.prints.title}: {accuracy:.2%}, with {len(self.failures)} failures"

    def describe_protocol(self) -> str:
        """Return the split, the class distribution and the counts of prints, as a sentence."""
        protocol, result = self.protocol, self.results[BEST_CELL]
        train_count, test_count = result.splits[["train", "test"]].mean()
        return (
            f"Split by {protocol.split}, {protocol.shares} class distribution, {protocol.label} label: "
            f"{len(result.splits)} splits of {train_count:,.0f} training and {test_count:,.0f} test prints, "
            f"in which {result.tests['print'].nunique():,} of {len(self.prints):,} prints are tested."
        )

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the paper's accuracy for each cell of table 1."""
        return {" ".join(map(str, cell)): accuracy for cell, accuracy in self.accuracies.items()}

    @property
    def table1(self) -> pd.DataFrame:
        """Table 1, a row per cell: transform, orientations, metric, measured, low, high and published."""
        rows = [(*cell, *_as_percentages(accuracy)) for cell, accuracy in self.accuracies.items()]
        table = pd.DataFrame(rows, columns=["transform", "orientations", "metric", "measured", "low", "high"])
        return table.merge(load_paper1_table("table1"))

    def table2(self, transform: str = "steerable") -> pd.DataFrame:
        """Return table 2(a), or 2(b) for "gabor": the confusion matrix at 8 orientations, over all splits."""
        if transform not in TRANSFORMS:
            raise FpwbError(f"transform must be 'gabor' or 'steerable'; got {transform!r}.")
        return self.results[transform, 8, "euclidean"].confusion()

    @cached_property
    def table2c(self) -> pd.DataFrame:
        """Table 2(c), with OPF and an SVM on the steerable features, by both accuracy measures."""
        rows = [
            (name, *_as_percentages(result.accuracy("paper")), 100 * result.accuracy().value)
            for name, result in (("OPF", self.results[BEST_CELL]), ("SVM", self.svm))
        ]
        table = pd.DataFrame(rows, columns=["method", "measured", "low", "high", "plain"])
        return load_paper1_table("table2c").merge(table, "left")

    @cached_property
    def svm(self) -> Classification:
        """Result of an SVM (RBF kernel, C = 10, untuned) on the same features and splits."""
        features = self.features[BEST_CELL[:2]]
        return validate_features(self.prints, features, classifier=SVC(C=10), protocol=self.protocol)

    @cached_property
    def figure4(self) -> pd.DataFrame:
        """Curves of figure 4: metric, transform, orientations, rank, penetration and accuracy.

        As in the paper, each curve is that of the best orientation count. The search covers all fingers,
        whatever the protocol's class distribution. The table is empty if no finger has two impressions.
        """
        columns = ["metric", "transform", "orientations", "rank", "penetration", "accuracy"]
        if None in self.prints.fingers or len(set(self.prints.fingers)) == len(self.prints):
            return pd.DataFrame(columns=columns)
        best_curves = []
        for metric, transform in product(METRICS, TRANSFORMS):
            search = partial(search_features, self.prints, metric=metric)
            curves = {count: search(self.features[transform, count]).curve() for count in ORIENTATIONS}
            count, curve = max(curves.items(), key=lambda item: item[1]["accuracy"].sum())
            best_curves.append(curve.assign(metric=metric, transform=transform, orientations=count))
        return pd.concat(best_curves, ignore_index=True)[columns]

    def save(self, path: PathLike) -> list[Path]:  # type: ignore[override]
        """Write each table with the published values as CSV, and table 1 with the record as paper1.json.

        Parameters
        ----------
        path : path-like
            Output directory. Unlike other results, this one has several tables of trials.

        Returns
        -------
        list of Path
            The files written.
        """
        tables = {"table1": self.table1, "table2c": self.table2c, "figure4": self.figure4}
        for name, transform in (("table2a", "steerable"), ("table2b", "gabor")):
            matrices = {"measured": self.table2(transform), "published": load_paper1_table(name)}
            tables[name] = pd.concat(matrices, names=["source"]).astype("Int64").reset_index()
        tables["figure4_published"] = load_paper1_table("figure4")
        return export_tables(tables, tables["table1"], self.record, Path(path, "paper1"))


def _as_percentages(estimate: Estimate) -> tuple[float, float, float]:
    """Return the value and the interval's limits in percent."""
    return 100 * estimate.value, 100 * estimate.low, 100 * estimate.high


def _evaluate_cell(prints: Dataset, protocol: Protocol, splits: list[Split], task: Any) -> Any:
    """Cross-validate a `task` of (descriptor, features, metric), and return the result and its accuracy."""
    descriptor, features, metric = task
    result = validate_features(prints, features, metric, protocol=protocol, splits=splits)
    result.settings["descriptor"] = descriptor
    return result, result.accuracy("paper")


def reproduce_paper1(
    prints: Sequence[Any], protocol: Protocol = Protocol.paper(), descriptor: Descriptor = Descriptor()
) -> Reproduction:
    """Run table 1: 2 transforms, 5 orientation counts and 6 metrics, all on the same splits.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints with classes.
    protocol : Protocol
        The default is the paper's, so that the values are comparable.
    descriptor : Descriptor
        Settings that the table does not vary.

    Returns
    -------
    Reproduction
        Table 2(c) and figure 4 are computed on first access.

    References
    ----------
    "Novel Approaches for Exclusive and Continuous Fingerprint Classification", 2009.
    """
    prints = as_dataset(prints)
    splits, keys = list(protocol.make_splits(prints)), list(product(TRANSFORMS, ORIENTATIONS))
    descriptors = {key: descriptor.replace(transform=key[0], orientations=key[1]) for key in keys}
    features = dict(zip(keys, compute_feature_sets(prints, list(descriptors.values())), strict=True))
    tasks = {(*key, metric): (descriptors[key], features[key], metric) for key in keys for metric in METRICS}
    outputs = map_or_raise(partial(_evaluate_cell, prints, protocol, splits), [*tasks.values()], "Table 1")
    results, accuracies = (dict(zip(tasks, column, strict=True)) for column in zip(*outputs, strict=True))
    return Reproduction(prints, protocol, descriptor, features, results, accuracies)
