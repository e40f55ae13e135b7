"""The explorer of retrieval: one query's ranked gallery, and the penetration curves of all queries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import Parameters, declare_parameter
from fpwb.core import Dataset, Fingerprint, as_dataset
from fpwb.experiments import Retrieval, evaluate_search
from fpwb.experiments.retrieval import search_features, split_gallery_and_probes
from fpwb.prints import transform_print
from fpwb.search import Gallery
from fpwb.search.stages import METHODS
from fpwb.texture import Descriptor
from fpwb.views.charts import draw_penetration
from fpwb.views.drawing import draw_lines, find_foreground_box, style_image_axes
from fpwb.views.explorers.features import TEXTURE_CONTROLS, get_cached_features
from fpwb.views.plots.forest import declare_metric
from fpwb.views.sheets import draw_contact_sheet, truncate_name
from fpwb.views.style import GRAY
from fpwb.views.widgets.code import format_indices, format_keywords
from fpwb.views.widgets.explorer import Download, Explorer, Statements

_CANDIDATE_COUNT, _MAX_PINNED_CURVES = 5, 4
_METHOD_LABELS = "the paper's", "aligned texture", "index and minutiae"


@dataclass(frozen=True)
class SearchSettings(Parameters):
    """A search method. `metric` and `descriptor` apply only to "paper", and `shortlist` only to "best"."""

    method: str = declare_parameter("paper", "Search method.", choices=METHODS, choice_labels=_METHOD_LABELS)
    metric: str = declare_metric("The paper's distance between feature vectors.")
    descriptor: Descriptor = Descriptor()
    shortlist: int = declare_parameter(10, "Entries to match by minutiae; 0 is the index alone.", high=100)

    def get_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `Gallery` and `evaluate_search`."""
        names = {"paper": ("metric", "descriptor"), "best": ("shortlist",)}.get(self.method, ())
        return {name: getattr(self, name) for name in ("method", *names)}

    def format_label(self) -> str:
        """Format the method and its non-default settings as a legend label."""
        defaults = SearchSettings().values()
        changes = [
            value if isinstance(value, str) else f"{name.rpartition('.')[2]} {value}"
            for name, value in SearchSettings(**self.get_arguments()).values().items()
            if value != defaults[name] or name == "method"
        ]
        return ", ".join(changes).replace("shortlist 0", "index alone")


@dataclass(frozen=True)
class _SearchView(Parameters):
    penetration: float = declare_parameter(12.5, "Fraction of the gallery to search.", unit="%", high=100)
    query_rotation: int = declare_parameter(0, "Rotates the displayed query only.", unit="degrees", high=359)


class RetrievalExplorer(Explorer):
    """Explore retrieval. Each finger's first impression is enrolled, and the others are queries.

    Parameters
    ----------
    prints : str, path or sequence of Fingerprint
        Prints with finger labels.
    settings : SearchSettings

    Attributes
    ----------
    result : Retrieval
    """

    title = "Retrieval"
    paper = 1
    about = "The gallery is ranked by distance from the query. The mate's rank determines the penetration."
    hint = "Click the chart to set the penetration. Pin a curve to keep it while you change the settings."
    layout = ("ranking",) * 4 + ("curves",) * 5
    main_controls = ("method", "shortlist", *TEXTURE_CONTROLS)
    buttons = ("pin_curve", "unpin_all", "show_worst_query")
    _search_code = ""  # code for the displayed query's search, if `result` does not include it

    def __init__(self, prints: Any = "sample", settings: SearchSettings = SearchSettings()) -> None:
        super().__init__(prints, settings, _SearchView())

    def format_code(self) -> Statements:
        yield f"result = evaluate_search(prints, {format_keywords(self.settings.get_arguments())})"
        yield f"hit_rate = result.within({self.view.penetration / 100})"
        if self._search_code:
            yield self._search_code

    def get_disabled(self) -> dict[str, str]:
        names = vars(self.settings).keys() - self.settings.get_arguments().keys()
        reasons = dict.fromkeys(names, "The selected method ignores this.")
        return reasons | ({} if self.view_state else {"unpin_all": "No curve is pinned."})

    def get_downloads(self) -> dict[str, Download]:
        return {"ranks.csv": self.result.ranks, "penetration curve.csv": self.stage(self.result.curve)}

    def update(self) -> str:
        settings, fraction = SearchSettings(**self.settings.get_arguments()), self.view.penetration / 100
        with self.defer_panels("", "ranking", "curves"):
            self.result = result = self.stage(self._run_experiment, self.prints, settings)
        curves = {label: curve for label, curve in self.view_state.items() if curve.prints is self.prints}
        self.panel("curves", _draw_curves, curves | {settings.format_label(): result})
        self.overlay("curves", draw_lines, [[(fraction, 0), (fraction, 2)]], GRAY)
        max_rank = int(fraction * result.size + 1e-9)
        summary = f"The top {max_rank} of {result.size} include {result.within(fraction):.1%} of the mates"
        summary += f" in {self.chooser.format_scope()}."
        summary += f" {len(result.failures)} prints could not be used." if result.failures else ""
        return f"{summary}\n{self._update_ranking(max_rank)}"

    def _update_ranking(self, max_rank: int) -> str:
        """Draw the selected print's candidates. An enrolled print is replaced by its first mated query."""
        gallery_ids, queries, mates = self.stage(split_gallery_and_probes, self.prints)
        index, names, self._search_code = self.chooser.index, self.chooser.names, ""
        if not self.chooser.in_collection:
            self._show_query(gallery_ids, index)
            return f"{names[index]} is not in this collection, so its mate is unknown."
        rows = np.flatnonzero((queries == index) | (gallery_ids[mates] == index))
        if not len(rows):
            self.panel("ranking", style_image_axes)
            return f"{names[index]} is in the gallery, and has no mate to use as a query."
        query, mate, distances = int(queries[rows[0]]), int(mates[rows[0]]), self.result.distances[rows[0]]
        note = f"{names[index]} is in the gallery, so its next mate is the query. " * (index in gallery_ids)
        if not np.isfinite(distances[mate]):
            self.panel("ranking", style_image_axes)
            return f"{note}{names[query]} or its mate could not be used, which counts as a miss."
        distances = self._show_query(gallery_ids, query, mate, distances)
        rank = int((distances <= distances[mate]).sum())
        outcome = "hit" if rank <= max_rank else "miss"
        return f"{note}The mate of {names[query]} is at rank {rank}: a {outcome}."

    def _show_query(self, gallery_ids: Any, index: int, mate: Any = None, distances: Any = None) -> Any:
        """Draw the candidates of the print at a menu index, and return its distances to the gallery.

        `distances` is its row of `result`. It is recomputed for a rotated query and for the method "best".
        """
        settings = SearchSettings(**self.settings.get_arguments())
        prints, query = self.stage(self.prints.__getitem__, gallery_ids), self.chooser.get_print(index)
        expression, stages = "print_" if mate is None else f"prints[{index}]", dict[int, str]()
        if angle := self.view.query_rotation:
            center = tuple(np.reshape(find_foreground_box(query), (2, 2)).mean(axis=1).round().tolist())
            query = self.stage(transform_print, query, angle, center)
            expression = f"transform_print({expression}, {angle}, {center})"
        if angle or mate is None or settings.method == "best":
            with self.defer_panels("", "ranking"):
                gallery = self.stage(_build_gallery, prints, settings)
            distances, stages = self.stage(_search_gallery, gallery, query)
            rows, keywords = format_indices(gallery_ids.tolist()), format_keywords(settings.get_arguments())
            self._search_code = f"candidates = Gallery(prints[{rows}], {keywords}).search({expression})"
        self.panel("ranking", _draw_ranking, query, prints, tuple(distances), mate, stages)
        return distances

    def _run_experiment(self, prints: Dataset, settings: SearchSettings) -> Retrieval:
        split_gallery_and_probes(prints)  # Raises for prints without mates, before any feature is computed.
        if settings.method != "paper":
            return evaluate_search(prints, **settings.get_arguments())
        features = get_cached_features(prints, settings.descriptor, self.stage)
        return search_features(prints, features, settings.metric)

    def drag(self, panel: str, x: float, y: float) -> None:
        if panel == "curves":
            self.set(penetration=round(min(max(100 * x, 0), 100)))

    def pin_curve(self) -> None:
        """Keep this curve on the chart. The last four pinned curves are kept."""
        self.view_state[self.settings.format_label()] = self.result
        self.view_state = dict(list(self.view_state.items())[-_MAX_PINNED_CURVES:])

    def unpin_all(self) -> None:
        """Remove the pinned curves."""
        self.view_state.clear()

    def show_worst_query(self) -> None:
        """Select the query whose mate has the worst rank."""
        ranks = self.result.ranks.replace(np.inf, np.nan).dropna()
        self.choose(int(ranks["print"][ranks["rank"].idxmax()]))


def _build_gallery(prints: Dataset, settings: SearchSettings) -> Gallery:
    return Gallery(prints, **settings.get_arguments(), cache=True)


def _search_gallery(gallery: Gallery, query: Fingerprint) -> tuple[np.ndarray, dict[int, str]]:
    """Return each entry's distance and, if the index is used, the last stage that ranked it."""
    stages = gallery.search(query).set_index("entry")["stage"].to_dict() if gallery.method.is_indexed else {}
    return gallery.distances(query), stages


def _draw_ranking(
    ax: Axes, query: Fingerprint, gallery: Dataset, distances: Any, mate: Any, stages: Any
) -> None:
    """Draw a query and its nearest candidates. The gallery index `mate` is always included and outlined."""
    order = np.argsort(distances, kind="stable").tolist()
    candidates = order[:_CANDIDATE_COUNT]
    if mate is not None and mate not in candidates:
        candidates[-1] = mate
    captions = [f"{truncate_name(query.name)}\nquery"] + [
        f"{truncate_name(gallery.names[index], 9)}{': mate' * (index == mate)}\n"
        f"rank {order.index(index) + 1}, {stages.get(index) or f'at {distances[index]:.3g}'}"
        for index in candidates
    ]
    mate_index = None if mate is None else candidates.index(mate) + 1
    prints = as_dataset([query]) + gallery[candidates]
    draw_contact_sheet(ax, prints, captions, (1, _CANDIDATE_COUNT + 1), "", mate_index)


def _draw_curves(ax: Axes, results: dict[str, Retrieval]) -> None:
    draw_penetration(ax, {label: result.curve() for label, result in results.items()})
