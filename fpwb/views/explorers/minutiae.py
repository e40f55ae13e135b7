"""The explorer of minutia filtering: accepted and rejected candidates, scored against the ground truth."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import numpy as np
from matplotlib.axes import Axes

from fpwb.common import Parameters, PathLike, declare_parameter, write_csv
from fpwb.common.parameters import is_function
from fpwb.core import Fingerprint, Minutiae
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.experiments.markup import MARKUP_DIRECTORY
from fpwb.experiments.metrics import MinutiaCounts, find_minutia_errors
from fpwb.experiments.paper2 import get_true_minutiae
from fpwb.minutiae import REASONS, Extraction, Extractor, FilterSettings, extract_minutiae
from fpwb.minutiae.matching.enrollment import AnyExtractor, run_extractor
from fpwb.views.drawing import KIND_STYLES, draw_minutiae, draw_points, draw_print, style_image_axes, zoom_to
from fpwb.views.explorers.curves import declare_window
from fpwb.views.plots import minutiae as plots
from fpwb.views.plots.curves import Window, draw_window
from fpwb.views.ridges import find_unused_settings
from fpwb.views.style import GRAY
from fpwb.views.widgets.code import format_value
from fpwb.views.widgets.explorer import REPLACED, Download, Explorer, Statements, prefix_names

#: The open explorers that read markup. MarkupExplorer refreshes them after an edit.
MARKUP_OBSERVERS: WeakSet[Explorer] = WeakSet()
_LEGEND_ROW_COUNT = 15


def format_extraction(variable: str, extractor: AnyExtractor) -> str:
    """Return the expression that extracts the minutiae of the print named `variable`."""
    if is_function(extractor):
        return f"attach_ridge_map({format_value(extractor)}({variable}.strip_labels()), {variable})"
    return f"extract_minutiae({variable}, {format_value(extractor)})"


class ExtractionExplorer(Explorer):
    """Base class of the explorers of one print's minutiae. `settings` may be a custom extractor function."""

    paper = 2

    def __init__(self, prints: Any, settings: Any, view: Parameters) -> None:
        self._extraction: Extraction | None = None
        self._function = settings if is_function(settings) else None
        self.has_paper = not self._function
        super().__init__(prints, Extractor() if self._function else settings, view)

    @property
    def extraction(self) -> Extraction:
        """fpwb's extraction of the selected print with the current settings, including its intermediates."""
        extraction = self._extraction
        if extraction is None or extraction.print_ is not self.print_ or extraction.settings != self.settings:
            self._extraction = extraction = extract_minutiae(self.print_, self.settings, extraction)
        return extraction

    @property
    def minutiae(self) -> Minutiae:
        """The selected print's minutiae."""
        return self.stage(run_extractor, self.print_, self._function) if self._function else self.extraction

    @property
    def window(self) -> Window:
        """The magnified region, in image pixels."""
        left, right, bottom, top = self.get_box()
        center = self.view_state.get(self.print_.digest, ((left + right) / 2, (top + bottom) / 2))
        return center, self.view.window / self.print_.scale

    def format_code(self) -> Statements:
        yield f"minutiae = {format_extraction('print_', self._function or self.settings)}"

    def get_disabled(self) -> dict[str, str]:
        settings = self.settings
        return dict.fromkeys(vars(settings), REPLACED) if self._function else find_unused_settings(settings)

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        if panel != "legend":
            self.view_state[self.print_.digest] = x, y

    def drag(self, panel: str, x: float, y: float) -> None:
        if panel == "overview":
            self.view_state[self.print_.digest] = x, y


@dataclass(frozen=True)
class _MinutiaeView(Parameters):
    window: int = declare_window(130, 50, 300)
    show_errors: bool = declare_parameter(True, "Mark spurious and missed minutiae, given a ground truth.")


class MinutiaeExplorer(ExtractionExplorer):
    """Explore a print's accepted and rejected minutiae, scored against its markup or synthetic ground truth.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Extractor or callable
        A function maps a Fingerprint to Minutiae.
    markup : path or None
        Directory of the markup files. None ignores markup.

    Attributes
    ----------
    minutiae : Minutiae
    """

    title = "Minutiae and filters"
    about = "Every curve end and junction is a candidate. Each filter rejects one kind of spurious candidate."
    hint = "Click either image to magnify that point. A threshold of 0 disables its filter."
    layout = ("overview overview detail detail legend",)
    main_controls = (*prefix_names("filters", *FilterSettings().values()), "skeleton")

    def __init__(
        self,
        prints: Any = "sample",
        settings: AnyExtractor = Extractor(),
        markup: PathLike | None = MARKUP_DIRECTORY,
    ) -> None:
        self._markup_directory = markup
        super().__init__(prints, settings, _MinutiaeView())
        MARKUP_OBSERVERS.add(self)

    def get_disabled(self) -> dict[str, str]:
        reasons = super().get_disabled()
        if not self._function:
            del reasons["longest_feature"]
        return reasons | ({} if self.update_error or self._truth else {"show_errors": "No ground truth."})

    def get_downloads(self) -> dict[str, Download]:
        downloads: dict[str, Download] = dict.fromkeys(("minutiae.csv", "minutiae.iso"), self.minutiae.save)
        if not self._function:
            downloads["rejected candidates.csv"] = lambda path: write_csv(path, self.extraction.rejected)
        return downloads

    def update(self) -> str:
        minutiae, self._truth = self.minutiae, get_true_minutiae(self.print_, self._markup_directory)
        if not self._function and not self.extraction.steps.field.mask.any():
            raise make_no_ridges_error(self.print_)
        accuracy, errors = "This print has no ground truth; create one in the Markup explorer.", None
        if self._truth:
            truth, depth = self._truth
            matches, false_ids, missed_ids = find_minutia_errors(minutiae, truth, depth=depth)
            counts = MinutiaCounts(len(matches) + len(false_ids), len(false_ids), len(missed_ids))
            is_markup = depth is None or depth.max() == np.inf  # See Markup.depth.
            source = "your markup" if is_markup else "the synthetic ground truth"
            accuracy = f"Against {source}: {plots.format_minutia_counts(counts)}"
            if count := len(minutiae) - counts.extracted:
                accuracy += f" Excluded {'outside the region' if is_markup else 'near the border'}: {count}."
            points = minutiae.points[false_ids], truth.points[missed_ids]
            errors = tuple(tuple(map(tuple, rows)) for rows in points) if self.view.show_errors else None
        self.panel("overview", _draw_candidates, self.print_, minutiae, errors, None, box=self.get_box())
        self.overlay("overview", draw_window, self.window)
        self.panel("detail", _draw_candidates, self.print_, minutiae, errors, self.window)
        self.panel("legend", _draw_legend, _count_markers(minutiae, callable(self.settings.filters), errors))
        if not isinstance(minutiae, Extraction):
            return f"{format_value(self._function)} detects {len(minutiae)} minutiae.\n{accuracy}"
        features = f"Short ridges: {len(minutiae.short_ridges)}. Enclosures: {len(minutiae.enclosures)}."
        return f"{len(minutiae)} of {len(minutiae.candidates)} candidates accepted. {features}\n{accuracy}"


def _count_markers(minutiae: Minutiae, has_custom_filter: bool, errors: Any) -> tuple[tuple[str, int], ...]:
    """Count the accepted minutiae by kind, the rejected candidates by reason, and the errors by type."""
    counts = {kind: int(np.sum(minutiae.kind == kind)) for kind in ("ending", "bifurcation")}
    if isinstance(minutiae, Extraction):
        for index, reason in enumerate(REASONS[1:], 1):
            count = int(np.sum(minutiae.steps.reasons == index))
            if count or (reason == "your filter") == has_custom_filter:
                counts[reason] = count
    return (*counts.items(), *zip(plots.ERROR_STYLES, map(len, errors or ()), strict=False))


def _draw_candidates(ax: Axes, print_: Fingerprint, minutiae: Minutiae, errors: Any, window: Any) -> None:
    if window and isinstance(minutiae, Extraction):
        plots.draw_close_up(ax, minutiae, window, "Close-up, with curves")
    else:
        draw_print(ax, print_, window and "Close-up", fade=0.55)
        draw_minutiae(ax, minutiae)
    if isinstance(minutiae, Extraction):
        plots.draw_rejected(ax, minutiae, 9 if window else 6)
    if errors:
        plots.draw_errors(ax, *(np.reshape(points, (-1, 2)) for points in errors))
    if window:
        zoom_to(ax, *window)


def _draw_legend(ax: Axes, counts: tuple[tuple[str, int], ...]) -> None:
    sections = {
        "Accepted": ({kind: (*style, 7) for kind, style in KIND_STYLES.items()}, plots.HOLLOW),
        "Rejected": ({reason: (*style, 8) for reason, style in plots.REASON_STYLES.items()}, plots.FILLED),
        "Errors": (plots.ERROR_STYLES, plots.HOLLOW),
    }
    style_image_axes(ax, xlim=(0, 6), ylim=(_LEGEND_ROW_COUNT, -1))
    ax.set_aspect("auto")
    y = 0.0
    for heading, (styles, options) in sections.items():
        if entries := [(name, count) for name, count in counts if name in styles]:
            ax.text(0.3, y, heading, va="center", weight="bold")
            for row, (name, count) in enumerate(entries, 1):
                draw_points(ax, (0.7, y + row), *styles[name], **options)
                ax.text(1.3, y + row, f"{name}: {count}", va="center", color="black" if count else GRAY)
            y += len(entries) + 1.5
