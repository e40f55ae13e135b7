"""Explorers of pattern classification: the confusion matrix, and a paired comparison of two classifiers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d
from sklearn.svm import SVC

from fpwb.classify import PatternClassifier
from fpwb.common import Parameters, declare_parameter
from fpwb.core import CLASS_NAMES, Dataset
from fpwb.experiments import Classification, Estimate, Protocol
from fpwb.experiments.classification import validate_features
from fpwb.experiments.metrics import as_table, bootstrap_mean
from fpwb.texture import Descriptor
from fpwb.views.charts import draw_confusion, get_series_style
from fpwb.views.explorers.features import TEXTURE_CONTROLS, get_cached_features
from fpwb.views.plots.classes import draw_test_rows
from fpwb.views.plots.forest import declare_metric
from fpwb.views.plots.measures import label_difference
from fpwb.views.style import BLUE, GRAY, add_legend, style_chart_axes
from fpwb.views.widgets.code import format_keywords
from fpwb.views.widgets.explorer import Download, Explorer, Statements, prefix_names

_PAGE_GRID, _PAGE_SIZE = (2, 3), 6
_METHOD_REASON = "OPF or an SVM on the paper's features, or fpwb's most accurate classifier."


@dataclass(frozen=True)
class ClassifierSettings(Parameters):
    """A pattern classifier and its cross-validation protocol."""

    method: str = declare_parameter("OPF", _METHOD_REASON, choices=("OPF", "SVM", "best"), label="classifier")
    metric: str = declare_metric("OPF's distance between feature vectors.")
    descriptor: Descriptor = Descriptor()
    protocol: Protocol = Protocol()

    def _get_arguments(self) -> dict[str, Any]:
        if self.method == "best":
            return PatternClassifier("best").parts()
        model = {"classifier": SVC(C=10)} if self.method == "SVM" else {"metric": self.metric}
        return {"descriptor": self.descriptor, **model}

    def format_code(self) -> str:
        """Return the `cross_validate` call for these settings."""
        is_best = self.method == "best"
        options = "**PatternClassifier('best').parts()" if is_best else format_keywords(self._get_arguments())
        return f"cross_validate(prints, protocol={self.protocol.as_python()}, {options})"

    def get_disabled(self) -> dict[str, str]:
        """Map each setting that the method ignores to the reason."""
        names = {"OPF": [], "SVM": ["metric"], "best": ["metric", "descriptor"]}[self.method]
        return dict.fromkeys(names, "The selected classifier ignores this.")

    def get_classifier_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `PatternClassifier`."""
        return {"method": "best"} if self.method == "best" else {"method": "paper", **self._get_arguments()}

    def fit_classifier(self, prints: Dataset) -> PatternClassifier:
        """Train the classifier on all of `prints`."""
        return PatternClassifier(**self.get_classifier_options()).fit(prints)

    def cross_validate(self, prints: Dataset, stage: Callable[..., Any]) -> Classification:
        """Cross-validate, with the features cached by an explorer's `stage`."""
        splits, arguments = list(self.protocol.make_splits(prints)), self._get_arguments()
        features = get_cached_features(prints, arguments.pop("descriptor"), stage)
        return validate_features(prints, features, protocol=self.protocol, splits=splits, **arguments)


@dataclass(frozen=True)
class _CellView(Parameters):
    page: int = declare_parameter(1, "Page of the cell, lowest confidence first.", low=1, high=10_000)


class ConfusionExplorer(Explorer):
    """Explore a cross-validated confusion matrix and the prints in each cell.

    Parameters
    ----------
    prints : str, path or sequence of Fingerprint
        Prints with class labels.
    settings : ClassifierSettings

    Attributes
    ----------
    result : Classification
    """

    title = "Confusion matrix"
    paper = 1
    about = "Each print is classified by a model trained on other fingers. Off-diagonal cells are errors."
    hint = "Click a cell to see its prints, each with its labels, predicted class and confidence."
    layout = ("matrix matrix cell cell cell",)
    main_controls = (*TEXTURE_CONTROLS, *prefix_names("protocol", "shares", "split", "label", "classes"))
    _page_count = 1

    def __init__(self, prints: Any = "sample", settings: ClassifierSettings = ClassifierSettings()) -> None:
        super().__init__(prints, settings, _CellView())

    def format_code(self) -> Statements:
        yield f"result = {self.settings.format_code()}"
        if not self.chooser.in_collection:
            yield f"classifier = PatternClassifier({format_keywords(self.settings.get_classifier_options())})"
            yield "label = classifier.fit(prints).predict([print_])[0]"

    def get_disabled(self) -> dict[str, str]:
        return self.settings.get_disabled()

    def get_limits(self) -> dict[str, tuple[float, float]]:
        return {"page": (1, self._page_count)}

    def get_downloads(self) -> dict[str, Download]:
        counts = self._counts.rename_axis(index="true class").reset_index()
        return {"confusion matrix.csv": counts, "predictions.csv": self._table}

    def update(self) -> str:
        with self.defer_panels("", "matrix", "cell"):
            evaluation = self.stage(self._evaluate_model, self.prints, self.settings)
        self.result, self._table, self._counts, summary = evaluation
        counts, (label, prediction) = self._counts, self.view_state.get("cell", (None, None))
        if label not in counts.index or prediction not in counts.columns:
            label, prediction = (counts * (1 - np.eye(*counts.shape))).stack().idxmax()  # most frequent error
        cell = counts.index.get_loc(label), counts.columns.get_loc(prediction)
        self.panel("matrix", draw_confusion, counts, "Tests, over all splits", cell)
        rows = self.stage(_select_cell_rows, self._table, label, prediction)
        self._page_count = max(math.ceil(len(rows) / _PAGE_SIZE), 1)
        page = min(self.view.page, self._page_count)
        contents = f"{counts.iloc[cell]:.0f} tests of {len(rows)} prints, page {page} of {self._page_count}"
        title = f"True {label}, predicted {prediction}: {contents}"
        self.panel("cell", _draw_page, self.prints, rows, page, title)
        legend = ", ".join(f"{code}: {CLASS_NAMES[code]}" for code in counts.index if code in CLASS_NAMES)
        return f"On {self.chooser.format_scope()}: {summary}\n{self._format_prediction()}\n{legend}."

    def _evaluate_model(self, prints: Dataset, settings: ClassifierSettings) -> tuple[Any, ...]:
        result = settings.cross_validate(prints, self.stage)
        summary = f"Accuracy {result.accuracy():.1%}; the paper's accuracy {result.accuracy('paper'):.1%}."
        summary += f" {len(result.failures)} prints could not be used." if result.failures else ""
        return result, result.predictions, result.confusion(), summary

    def _format_prediction(self) -> str:
        """Format the selected print's predicted class. An opened file uses a model fitted on `prints`."""
        index, name = self.chooser.index, self.chooser.names[self.chooser.index]
        if not self.chooser.in_collection:
            label = self.stage(self.settings.fit_classifier, self.prints).predict([self.print_])[0]
            return f"{name} is classified as {label}." if label else f"{name} has no usable ridges."
        predictions = " or ".join(self._table["predicted"][self._table["print"] == index].unique())
        if not predictions:
            return f"{name} is in no test split."
        return f"{name} is labeled {'/'.join(self.prints.classes[index])} and classified as {predictions}."

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        row_count, column_count = self._counts.shape
        if panel == "matrix" and 0 <= round(y) < row_count and 0 <= round(x) < column_count:
            self.view_state["cell"] = self._counts.index[round(y)], self._counts.columns[round(x)]
            self.set(page=1)


def _select_cell_rows(table: pd.DataFrame, true_label: str, predicted_label: str) -> pd.DataFrame:
    rows = table[(table["true"] == true_label) & (table["predicted"] == predicted_label)]
    return rows.sort_values("confidence", kind="stable").drop_duplicates("print")


def _draw_page(ax: Axes, prints: Dataset, rows: pd.DataFrame, page: int, title: str) -> None:
    draw_test_rows(ax, prints, rows[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE], _PAGE_GRID, title)


def estimate_accuracy(predictions: pd.DataFrame, percent: int, seed: int) -> Estimate:
    """Bootstrap the accuracy over a random subset of the fingers.

    Parameters
    ----------
    predictions : DataFrame
        `Classification.predictions`.
    percent : int
        Size of the subset, as a percentage of the fingers.
    seed : int
        Random seed that selects the subset.

    Returns
    -------
    Estimate
    """
    fingers = np.random.default_rng(seed).permutation(np.unique(predictions["finger"]))
    rows = predictions[predictions["finger"].isin(fingers[: _get_subset_size(len(fingers), percent)])]
    return bootstrap_mean(rows["right"], rows["finger"])


def _get_subset_size(finger_count: int, percent: int) -> int:
    return min(max(finger_count * percent // 100, 2), finger_count)


@dataclass(frozen=True)
class _SubsetView(Parameters):
    fingers: int = declare_parameter(100, "Fraction of the fingers to evaluate.", unit="%", low=10, high=100)
    subset_seed: int = declare_parameter(0, "Random seed that selects the fingers to evaluate.", high=20)


class ComparisonExplorer(Explorer):
    """Test whether a classifier differs significantly from the paper's, on the same splits.

    Parameters
    ----------
    prints : str, path or sequence of Fingerprint
        Prints with class labels.
    settings : ClassifierSettings

    Attributes
    ----------
    difference : Estimate
        Paired difference in accuracy: the current classifier minus the paper's.
    """

    title = "Significance"
    paper = 1
    about = "Both classifiers are tested on the same fingers, which are then resampled (a paired bootstrap)."
    hint = "The band is the 95% confidence interval. The difference is significant if the band excludes zero."
    input_kind = "collection"
    main_controls = "method", "metric", *prefix_names("descriptor", "transform", "bands", "sectors", "offset")

    def __init__(self, prints: Any = "sample", settings: Parameters = ClassifierSettings("SVM")) -> None:
        super().__init__(prints, settings, _SubsetView())

    @property
    def _classifiers(self) -> dict[str, ClassifierSettings]:
        return {"paper": ClassifierSettings(protocol=self.settings.protocol), "current": self.settings}

    def format_code(self) -> Statements:
        subset = f"percent={self.view.fingers}, seed={self.view.subset_seed}"
        for name, settings in self._classifiers.items():
            yield f"{name} = estimate_accuracy({settings.format_code()}.predictions, {subset})"
        yield "difference = current - paper"

    def get_disabled(self) -> dict[str, str]:
        reasons = {"subset_seed": "All fingers are evaluated."} if self.view.fingers == 100 else {}
        return self.settings.get_disabled() | reasons

    def get_downloads(self) -> dict[str, Download]:
        return {"comparison.csv": as_table(self._estimates | {"difference": self.difference})}

    def update(self) -> str:
        models, percent, seed = self._classifiers.values(), self.view.fingers, self.view.subset_seed
        with self.defer_panels("", "left", "right"):
            tables = [self.stage(self._predict_classes, self.prints, model) for model in models]
        baseline, estimate = (estimate_accuracy(table, percent, seed) for table in tables)
        self._estimates, self.difference = {"paper": baseline, "current": estimate}, estimate - baseline
        self.panel("left", _draw_replicates, self._estimates, "Accuracy (%)", "Each classifier")
        self.panel("right", _draw_difference, self.difference)
        outcome = label_difference(self.difference)
        outcome = outcome if outcome == "not significant" else f"significantly {outcome}"
        finger_count = _get_subset_size(tables[0]["finger"].nunique(), percent)
        scope = f"{finger_count} fingers of {self.chooser.format_scope()}"
        details = f"Accuracy on {scope}: paper {baseline:.1%}, current {estimate:.1%}."
        return f"The difference is {self.difference:+.1%}: {outcome}.\n{details}"

    def _predict_classes(self, prints: Dataset, settings: ClassifierSettings) -> pd.DataFrame:
        return settings.cross_validate(prints, self.stage).predictions


def _draw_replicates(ax: Axes, estimates: dict[str, Estimate], xlabel: str, title: str) -> None:
    """Draw the smoothed bootstrap distribution of each rate, in percent."""
    values = 100 * np.concatenate([estimate.replicates for estimate in estimates.values()])
    margin = 0.1 * np.ptp(values) + 1
    bin_edges = np.linspace(values.min() - margin, values.max() + margin, 201)
    centers = (bin_edges[1:] + bin_edges[:-1]) / 2
    for index, (label, estimate) in enumerate(estimates.items()):
        density = gaussian_filter1d(np.histogram(100 * estimate.replicates, bin_edges)[0].astype(float), 5)
        ax.plot(centers, density / density.max(), lw=2, label=label, **get_series_style(index))
    style_chart_axes(ax, xlabel, "", f"{title}: bootstrap density", ylim=(0, 1.35), yticks=[])
    if len(estimates) > 1:
        add_legend(ax, "upper left", ncols=2)


def _draw_difference(ax: Axes, difference: Estimate) -> None:
    _draw_replicates(ax, {"": difference}, "Current minus paper (percentage points)", "Paired difference")
    ax.axvspan(100 * difference.low, 100 * difference.high, ymax=0.8, color=BLUE, alpha=0.15, lw=0)
    ax.axvline(0, ymax=0.8, color=GRAY, lw=2)
