"""The markup editor: correct a print's minutiae and outline its region of interest, by clicking."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fpwb.common import FpwbError, Parameters, PathLike, declare_parameter, write_csv
from fpwb.core import Minutiae
from fpwb.experiments import MinutiaeAccuracy
from fpwb.experiments.markup import MARKUP_DIRECTORY, Markup
from fpwb.experiments.metrics import find_minutia_errors, score_minutiae
from fpwb.minutiae import Extraction, Extractor
from fpwb.minutiae.matching.enrollment import AnyExtractor
from fpwb.ridges import sample_grid
from fpwb.views.drawing import Box, draw_lines, draw_minutiae, draw_points, draw_print, zoom_to
from fpwb.views.explorers.curves import declare_window
from fpwb.views.explorers.markup_scorer import MarkupScorer
from fpwb.views.explorers.minutiae import MARKUP_OBSERVERS, ExtractionExplorer
from fpwb.views.plots.curves import draw_window
from fpwb.views.plots.minutiae import draw_errors, format_minutia_counts
from fpwb.views.style import GRAY, GREEN, PURPLE, YELLOW
from fpwb.views.widgets.code import format_path
from fpwb.views.widgets.explorer import Download, Statements

_CLICK_RADIUS = 0.025  # fraction of the window's side: about one marker width on screen
_SNAP_RADIUS = 6  # pixels at 500 dpi within which a new mark copies a candidate
_REGION_MARGIN = 24  # pixels at 500 dpi that the overview shows around the region of interest
_MAX_LISTED_NAMES = 3


@dataclass(frozen=True)
class _MarkupView(Parameters):
    window: int = declare_window(170, 50, 520)
    tool: str = declare_parameter("minutiae", "What a click and Undo edit.", choices=("minutiae", "region"))


class MarkupExplorer(ExtractionExplorer):
    """Create ground truth or a latent's template: correct minutiae and draw a region. Edits save at once.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Extractor or callable
        A function maps a Fingerprint to Minutiae.
    directory : path
        Directory of the markup files.

    Attributes
    ----------
    minutiae : Minutiae
    accuracy : MinutiaeAccuracy or None
        Over the marked prints of the collection or, if an opened file is selected, of the opened files.
    """

    title = "Markup"
    about = "Your marks are the ground truth for the extracted minutiae. For a latent, draw its region first."
    has_key = True
    layout = ("overview detail",)
    main_controls = ("filters.low_quality", "skeleton")
    buttons = ("swap_kind", "reverse_angle", "undo", "redo", "confirm_all", "clear_region", "show_next_print")
    _is_marked = _has_region = False

    def __init__(
        self,
        prints: Any = "sample",
        settings: AnyExtractor = Extractor(),
        directory: PathLike = MARKUP_DIRECTORY,
    ) -> None:
        self.directory = Path(directory).expanduser().resolve()
        self.accuracy: MinutiaeAccuracy | None = None
        self._notified_version: Any = None  # the markup at the last refresh of MARKUP_OBSERVERS
        self._markups: dict[str, Markup] = {}
        super().__init__(prints, settings, _MarkupView())

    @property
    def hint(self) -> str:  # type: ignore[override]
        if self.view.tool == "region":
            return "Click each vertex of the region of interest in turn. Click the first one again to finish."
        return "Click a minutia to mark it false, or the print to add one. Shift-click selects, then rotates."

    @property
    def markup(self) -> Markup:
        """The selected print's markup, reloaded from disk. Until edited, it follows `self.minutiae`."""
        self._markups = {key: item for key, item in self._markups.items() if item.can_undo or item.can_redo}
        if self.print_.digest not in self._markups:
            self._markups[self.print_.digest] = self.stage(Markup, self.print_, self.directory, self.minutiae)
        markup = self._markups[self.print_.digest]
        markup.print_ = self.print_  # The dpi may have been corrected.
        markup.reload()
        return markup

    def _get_selection(self, markup: Markup) -> int | None:
        index = self.view_state.get(("selected", self.print_.digest))
        return index if index in range(len(markup.marks)) else None

    def _get_vertices(self, markup: Markup) -> list[Any]:
        """Return the vertices of the saved region, or else the first two of a new one."""
        return markup.region or self.view_state.get(("draft", self.print_.digest), [])

    def _set_vertices(self, vertices: list[Any]) -> None:
        if (markup := self.markup).region or len(vertices) > 2:
            markup.set_region(vertices if len(vertices) > 2 else None)
        self.view_state["draft", self.print_.digest] = vertices if len(vertices) <= 2 else []

    def get_box(self, standard: bool = False) -> Box:
        if not (region := self.markup.region):
            return super().get_box(standard)
        margin = _REGION_MARGIN / self.print_.scale
        (left, top), (right, bottom) = np.min(region, axis=0) - margin, np.max(region, axis=0) + margin
        return left, right, bottom, top

    def format_code(self) -> Statements:
        yield from super().format_code()
        if self._is_marked or self._has_region:
            yield f"markup = Markup(print_, {format_path(self.directory)!r})"
            yield "truth, template = markup.truth, markup.template"
        if self._is_marked:
            yield "counts = score_minutiae(minutiae, truth, depth=markup.depth)"

    def update(self) -> str:
        minutiae, markup, is_drawing = self.minutiae, self.markup, self.view.tool == "region"
        marks, index, truth = markup.marks, self._get_selection(markup), markup.truth
        self._is_marked, self._has_region = len(markup) > 0, bool(markup.region)
        selection = () if index is None else (marks[index].x, marks[index].y)
        content = minutiae, markup, marks, tuple(map(tuple, self._get_vertices(markup))), is_drawing
        self.panel("overview", _draw_markup, *content, None, box=None if is_drawing else self.get_box())
        self.overlay("overview", draw_window, window := self.window)
        self.panel("detail", _draw_markup, *content, window)
        self.overlay("detail", draw_points, selection, YELLOW, "o", 21, mfc="none", mew=2.5, label="selected")
        if (version := (marks, len(markup), markup.region)) != self._notified_version:
            self._notified_version = version
            for observer in list(MARKUP_OBSERVERS):
                if observer.frame:
                    observer.frame.schedule_refresh()
        if markup.region:
            summary = f"{len(truth)} minutiae in the region. To match them, check Use markup in Matching."
            summary += "\nEdited marks are kept, and not extracted again." * (is_drawing and self._is_marked)
        elif self._is_marked:
            summary = format_minutia_counts(score_minutiae(minutiae, truth), brief=True)
        else:
            advice = "If all are correct, press Confirm all." if len(marks) else "Select the Region tool."
            summary = f"{len(minutiae)} minutiae (yellow dots), unmarked. {advice}"
        location = f"Marks are saved in {format_path(markup.path.parent)}"
        return f"{self._update_accuracy(markup, summary)}\n{location}"

    def _update_accuracy(self, markup: Markup, summary: str) -> str:
        """Update `accuracy`, and return `summary` with lines on the included and the excluded prints."""
        chooser, lines = self.chooser, [summary]
        prints = self.prints if chooser.in_collection else chooser.files
        title = chooser.title if chooser.in_collection else "the opened files"
        scorer = self.stage(MarkupScorer, prints, self.directory, self.publish_pending)
        scorer.indices.setdefault(self.print_.digest, chooser.index - chooser.group.start)
        with self.defer_panels(summary):
            self.accuracy = scorer.compute_accuracy(self._function or self.settings, self.minutiae, markup)
        if self.accuracy:
            counts = format_minutia_counts(self.accuracy.score, brief=True)
            lines.append(f"All {len(self.accuracy.rows)} marked in {title}: {counts}")
        if names := sorted(scorer.unmatched_names):
            listing = ", ".join(names[:_MAX_LISTED_NAMES]) + (", …" if len(names) > _MAX_LISTED_NAMES else "")
            lines.append(f"Excluded, as not in {title} with this polarity: {len(names)} marked ({listing}).")
        return "\n".join(lines + [f"Excluded: {message}" for message in scorer.errors])

    def get_disabled(self) -> dict[str, str]:
        if self.update_error:
            return super().get_disabled()
        markup = self.markup
        no_selection = self._get_selection(markup) is None and "No minutia is selected."
        reasons = dict.fromkeys(("swap_kind", "reverse_angle"), no_selection) | {
            "undo": not len(markup) and "This print has no edit.",
            "redo": not markup.can_redo and "No edit has been undone.",
            "confirm_all": len(markup) > 0 and "This print is already marked.",
            "clear_region": not self._get_vertices(markup) and "This print has no region of interest.",
        }
        if self.view.tool == "region":
            can_undo = self._get_vertices(markup) or ("cleared", self.print_.digest) in self.view_state
            reasons |= {"undo": not can_undo and "There is no vertex.", "redo": "Click the vertex again."}
        return super().get_disabled() | {name: reason for name, reason in reasons.items() if reason}

    def get_tables(self) -> dict[str, pd.DataFrame]:
        if not self.accuracy:
            return {}
        counts = self.accuracy.table1.assign(A=lambda table: (100 * table.A).round(1))
        times = self.accuracy.table2.set_axis(["", "curves, s", "minutiae, s", "A, %"], axis=1)
        return {
            "Table 1: errors": counts.set_axis(["print", "total", "spurious", "missed", "A, %"], axis=1),
            "Table 2: time and accuracy": times.round(3).round({"A, %": 1}),
        }

    def get_downloads(self) -> dict[str, Download]:
        suffixes = ("markup.csv", "markup.iso") if self._is_marked or self._has_region else ()
        tables: dict[str, Download] = {}
        if accuracy := self.accuracy:  # Functions, because the tables take 20 ms to build.
            tables["table 1.csv"] = lambda path: write_csv(path, accuracy.table1)
            tables["table 2.csv"] = lambda path: write_csv(path, accuracy.table2)
        return dict.fromkeys(suffixes, lambda path: self.markup.truth.save(path)) | tables

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        if self.view.tool == "region":
            return self._add_vertex(x, y) if panel == "overview" else None
        if panel == "overview":
            return self.drag(panel, x, y)
        (height, width), markup, key = self.print_.image.shape, self.markup, ("selected", self.print_.digest)
        marks, selected_index = markup.marks, self._get_selection(markup)
        radius = _CLICK_RADIUS * self.window[1] * self.canvas.zooms[panel].size
        if (index := _find_nearest_point([(mark.x, mark.y) for mark in marks], (x, y), radius)) is not None:
            self.view_state[key] = index
            if not shift:
                markup.change(index, false=not marks[index].false)
        elif shift and selected_index is not None:
            mark = marks[selected_index]
            markup.change(selected_index, angle_deg=np.degrees(np.arctan2(mark.y - y, x - mark.x)))
        elif not shift and 0 <= x <= width - 1 and 0 <= y <= height - 1:
            self.view_state[key] = markup.add(x, y, *_estimate_mark(self.extraction, x, y))

    def _add_vertex(self, x: float, y: float) -> None:
        """Append a vertex. A click on the first vertex ends the drawing, and one on another is ignored."""
        vertices, size = self._get_vertices(self.markup), self.print_.image.shape[::-1]
        radius = _CLICK_RADIUS * max(size) * self.canvas.zooms["overview"].size
        if (index := _find_nearest_point(vertices, (x, y), radius)) is None:
            self._set_vertices([*vertices, np.clip((x, y), 0, np.subtract(size, 1)).round(1).tolist()])
        elif index == 0 and len(vertices) > 2:
            self.set(tool="minutiae")

    def clear_region(self) -> None:
        """Remove the region of interest, to draw another. Undo restores it."""
        self.view_state["cleared", self.print_.digest] = self._get_vertices(self.markup)
        self._set_vertices([])
        self.set(tool="region")

    def swap_kind(self) -> None:
        """Switch the selected minutia between ending and bifurcation."""
        if (index := self._get_selection(markup := self.markup)) is not None:
            markup.change(index, kind="bifurcation" if markup.marks[index].kind == "ending" else "ending")

    def reverse_angle(self) -> None:
        """Rotate the selected minutia by 180°."""
        if (index := self._get_selection(markup := self.markup)) is not None:
            markup.change(index, angle_deg=markup.marks[index].angle_deg + 180)

    def undo(self) -> None:
        """Undo your last edit of this print, or else the last saved one. The Region tool removes a vertex."""
        markup = self.markup
        if self.view.tool == "region":
            vertices, key = self._get_vertices(markup), ("cleared", self.print_.digest)
            return self._set_vertices(vertices[:-1] if vertices else self.view_state.pop(key, []))
        edit_count = len(markup)
        markup.undo()
        if len(markup) == edit_count > 0:
            raise FpwbError("The remaining edits were made in another explorer; undo them there.")

    def redo(self) -> None:
        """Redo the last undone edit."""
        self.markup.redo()

    def confirm_all(self) -> None:
        """Record this print as marked, with no corrections."""
        if not len(self.markup):
            self.markup.confirm()

    def show_next_print(self) -> None:
        """Select the next print. The current markup is already saved."""
        self.choose((self.chooser.index + 1) % len(self.chooser.names))


def _draw_markup(
    ax: Axes, minutiae: Minutiae, markup: Markup, marks: Any, vertices: Any, is_drawing: bool, window: Any
) -> None:
    """Draw the marks, and the region or else the errors of `minutiae`. The overview has no `window`."""
    titles = ("add a vertex", "") if is_drawing else ("move the close-up", "mark")
    action = titles[bool(window)]
    draw_print(ax, markup.print_, f"Click here to {action}" if action else "Close-up", fade=0.3)
    truth, additions = markup.truth, [(mark.x, mark.y) for mark in marks if mark.added and not mark.false]
    draw_points(ax, additions, GREEN, "o", 15, alpha=0.55, mew=0, label="added")
    draw_minutiae(ax, truth)
    rejections = [(mark.x, mark.y) for mark in marks if mark.false]
    draw_points(ax, rejections, "black", "X", 11, mec="white", label="marked false")
    if markup.region:
        outliers = [(mark.x, mark.y) for mark in marks if not mark.false and not markup.is_in_region(mark)]
        draw_points(ax, outliers, GRAY, "o", 5, mec="white", label="outside")
    else:
        draw_points(ax, minutiae.points, YELLOW, "o", 3.5, mew=0, label="extracted")
        _, spurious_ids, missed_ids = find_minutia_errors(minutiae, truth)
        draw_errors(ax, minutiae.points[spurious_ids], truth.points[missed_ids])
    if vertices:
        style: Any = {"marker": "D" if is_drawing else "", "mec": "black", "label": "region"}
        draw_lines(ax, [[*vertices, vertices[0]]], PURPLE, 2.5, **style)
    if window:
        zoom_to(ax, *window)


def _find_nearest_point(points: Any, target: tuple[float, float], radius: float) -> int | None:
    distances = np.hypot(*(np.reshape(points, (-1, 2)) - target).T)
    return int(distances.argmin()) if (distances <= radius).any() else None


def _estimate_mark(extraction: Extraction, x: float, y: float) -> tuple[float, str]:
    """Return the angle and kind of the candidate nearest to (x, y), else the orientation and "ending"."""
    candidates = extraction.candidates
    index = _find_nearest_point(candidates.points, (x, y), _SNAP_RADIUS / extraction.print_.scale)
    if index is not None and candidates.kind[index] != "other":
        return float(candidates.angle_deg[index]), str(candidates.kind[index])
    orientation = sample_grid(extraction.steps.field.orientation, extraction.print_.to_standard([(x, y)]))
    return float(np.degrees(orientation[0])), "ending"
