"""The explorer of the texture descriptor, and the feature cache of the explorers that use a collection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fpwb.common import Failure, FpwbError, Parameters, map_parallel, track_progress
from fpwb.core import Dataset, Fingerprint
from fpwb.experiments import Estimate
from fpwb.experiments.classification import validate_features
from fpwb.experiments.metrics import as_table
from fpwb.experiments.retrieval import search_features
from fpwb.texture import Descriptor, Features, describe_all, describe_steps
from fpwb.texture.features import stack_features
from fpwb.texture.vectors import AnyDescriptor, compute_coarse_field
from fpwb.views.charts import draw_estimates
from fpwb.views.drawing import style_image_axes
from fpwb.views.plots.forest import declare_metric
from fpwb.views.plots.texture import draw_discs, draw_tessellation
from fpwb.views.sheets import truncate_name
from fpwb.views.widgets.code import format_keywords
from fpwb.views.widgets.explorer import Download, Explorer, Statements, prefix_names

TEXTURE_CONTROLS = "method", "metric", *prefix_names("descriptor", "transform", "orientations", "bands")
_MAIN_DESCRIPTOR_FIELDS = "bands", "sectors", "scales", "orientations", "transform"
_MAX_CACHED_PRINTS = 600  # at 0.25 MB each; a larger collection is reread


def get_cached_features(prints: Dataset, descriptor: AnyDescriptor, stage: Callable[..., Any]) -> Features:
    """Compute `describe_all` through an explorer's `stage` cache.

    Image decoding and orientation estimation dominate the run time, so their results are cached too.
    """
    if not isinstance(descriptor, Descriptor) or len(prints) > _MAX_CACHED_PRINTS:
        return stage(describe_all, prints, descriptor)
    return stage(_describe_images, prints, stage(_load_images, prints), descriptor)


def _load_images(prints: Dataset) -> list[Any]:
    """Return each print's 500 dpi image and coarse orientation field, or a Failure."""

    def load_image(print_: Fingerprint) -> tuple[Any, ...]:
        return Fingerprint(print_.standard), compute_coarse_field(print_)

    return list(map_parallel(load_image, prints, "Reading"))


def _describe_images(prints: Dataset, items: list[Any], descriptor: Descriptor) -> Features:
    def describe_image(print_: Fingerprint, field: Any) -> dict[str, Any]:
        return {"only": describe_steps(print_, descriptor, None, field).vector}

    progress = track_progress(items, "Describing", len(items))
    vectors = (item if isinstance(item, Failure) else describe_image(*item) for item in progress)
    return stack_features(vectors, prints.names)[0]


@dataclass(frozen=True)
class FeatureSettings(Parameters):
    """A texture descriptor, and the distance metric between its vectors."""

    descriptor: Descriptor = Descriptor()
    metric: str = declare_metric("The distance between feature vectors.")


#: Chart title and code of each measure.
_MEASURES = {
    "accuracy": ("Classification: higher is better", "cross_validate(prints, **settings).accuracy()"),
    "penetration": ("Retrieval: lower is better", "evaluate_search(prints, **settings).mean_penetration()"),
}


class DescriptorExplorer(Explorer):
    """Explore a descriptor's OPF accuracy and mean penetration, against those of the published settings.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : FeatureSettings

    Attributes
    ----------
    measures : dict of str to Estimate
        "accuracy" if the prints have classes, and the mean "penetration" if they have mates.
    """

    title = "Descriptor"
    paper = 1
    about = "The effect of the grid, the filters and the metric on accuracy, against the paper's settings."
    hint = "Each change recomputes the features of the collection. A bar is a 95% confidence interval."
    layout = ("grid discs discs discs",) * 4 + ("accuracy accuracy penetration penetration",) * 3
    main_controls = (*prefix_names("descriptor", *_MAIN_DESCRIPTOR_FIELDS), "metric")

    def __init__(self, prints: Any = "sample", settings: FeatureSettings = FeatureSettings()) -> None:
        self.measures: dict[str, Estimate] = {}
        super().__init__(prints, settings)

    def format_code(self) -> Statements:
        yield f"settings = dict({format_keywords(vars(self.settings))})"
        yield from (f"{name} = {_MEASURES[name][1]}" for name in self.measures)

    def get_downloads(self) -> dict[str, Download]:
        return {"measures.csv": as_table(self.measures)} if self.measures else {}

    def update(self) -> str:
        description = self.stage(describe_steps, self.print_, self.settings.descriptor)
        self.panel("grid", draw_tessellation, self.print_, description, box=self.get_box())
        self.panel("discs", draw_discs, description.discs, description.descriptor, "One disc per filter")
        variants, notes = (FeatureSettings.paper(), self.settings), []
        self.measures, summary = {}, ""
        with self.defer_panels(f"{description.vector.size} features.", *_MEASURES):
            results = [self.stage(self._compute_measures, self.prints, settings) for settings in variants]
        for name, (title, _) in _MEASURES.items():
            baseline, estimate = (measures[name] for measures in results)
            if errors := [item for item in (baseline, estimate) if isinstance(item, str)]:
                self.panel(name, style_image_axes)
                notes.append(f"No {name}: {errors[0]}")
                continue
            self.measures[name], label = estimate, "Accuracy" if name == "accuracy" else "Mean penetration"
            xlabel = f"{label} on {truncate_name(self.chooser.title, 20)} (%)".replace("$", r"\$")
            self.panel(name, draw_estimates, {"paper": baseline, "current": estimate}, xlabel, title)
            summary += f" {label} {estimate.value:.1%}."
            if variants[0] != variants[1]:
                notes.append(f"{label}, current minus paper: {estimate - baseline:+.1%}.")
        scope = f" On {self.chooser.format_scope()}:" * bool(summary)
        return "\n".join([f"{description.vector.size} features.{scope}{summary}", *notes])

    def _compute_measures(self, prints: Dataset, settings: FeatureSettings) -> dict[str, Any]:
        """Return each measure's Estimate, or its error message: a collection can lack classes or mates."""
        measures: dict[str, Any] = {}
        for name in _MEASURES:
            try:
                features = get_cached_features(prints, settings.descriptor, self.stage)
                if name == "accuracy":
                    measures[name] = validate_features(prints, features, settings.metric).accuracy()
                else:
                    measures[name] = search_features(prints, features, settings.metric).mean_penetration()
            except FpwbError as error:
                measures[name] = str(error)
        return measures
