"""Explorers of minutiae matching and of template protection."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fpwb.common import FpwbError, Parameters, PathLike, declare_parameter, memoize, write_csv
from fpwb.common.parameters import is_function
from fpwb.core import Dataset, Fingerprint, Minutiae
from fpwb.experiments import Verification, verify
from fpwb.experiments.markup import MARKUP_DIRECTORY, Markup
from fpwb.experiments.pairs import PAIRS_PER_TASK
from fpwb.minutiae import Extraction, Extractor, extract_minutiae, matching
from fpwb.minutiae.matching import THRESHOLD, Matcher, Pairing, Protection, enrollment, match, pair_minutiae
from fpwb.minutiae.matching.enrollment import AnyExtractor, AnyMatcher, make_scorer, run_extractor
from fpwb.prints import crop_centers
from fpwb.views.drawing import draw_lines, draw_points, style_image_axes
from fpwb.views.errors import draw_det, draw_operating_points, draw_scores
from fpwb.views.explorers.minutiae import MARKUP_OBSERVERS, format_extraction
from fpwb.views.plots.matching import draw_alignment, draw_pairs, draw_protected
from fpwb.views.sheets import truncate_name
from fpwb.views.style import RED
from fpwb.views.widgets.code import format_indices, format_value
from fpwb.views.widgets.controls import compute_slider_step
from fpwb.views.widgets.explorer import REPLACED, Download, Explorer, Statements

_SENSOR_SIZES = {"whole print": None, "192 px": 192, "144 px": 144, "112 px": 112}
_MAX_PRINT_COUNT = 90
_PAIRS_BETWEEN_CANCELLATIONS = 25
_NO_PAIRS = np.empty((0, 2), int)


def format_decision(score: float, threshold: float = THRESHOLD, in_db: bool = True) -> str:
    """Format a score and the decision at `threshold`, with enough digits to agree with the decision."""
    texts = (f"{score:.{digits}f}" if in_db else f"{score:.{digits + 2}g}" for digits in range(1, 18))
    text = next((text for text in texts if (float(text) >= threshold) == (score >= threshold)), repr(score))
    return f"{text}{' dB' * in_db}: {'a match' if score >= threshold else 'no match'}"


def index_first_fingers(prints: Dataset, count: int) -> list[int]:
    """Index the first `count` prints, grouped by finger so that the subset contains mated pairs."""
    order = {finger: index for index, finger in enumerate(dict.fromkeys(prints.fingers))}
    return np.argsort([order[finger] for finger in prints.fingers], kind="stable")[:count].tolist()


def _format_extractor(extractor: AnyExtractor) -> str:
    return "" if extractor == Extractor() else f" Minutiae by {format_value(extractor)}."


def _crop_print(print_: Fingerprint, side_length: int | None) -> Fingerprint:
    return crop_centers([print_], side_length)[0] if side_length else print_


def _load_template(enroll: Any, prints: Dataset, index: int) -> Any:
    return enrollment.restore_minutiae(enroll(prints[index]))


def _read_markup(print_: Fingerprint, directory: PathLike, version: Any) -> Minutiae:
    """Return the template of a print's markup. `version` is only part of the cache key."""
    return Markup(print_, directory).template


def _cache_templates(prints: Dataset, extractor: AnyExtractor) -> Dataset:
    """Return the templates of `prints` with memoized loaders, so a matcher change decodes no image."""
    load = cache(partial(_load_template, memoize(enrollment.enroll_print, extractor), prints))
    return replace(prints, loaders=tuple(partial(load, i) for i in range(len(prints))), holds_templates=True)


def _verify_subset(prints: Dataset, templates: Dataset, extractor: AnyExtractor, matcher: AnyMatcher) -> Any:
    """Return the Verification of `templates`, or the error message if `verify` raises FpwbError."""
    try:
        # The readout reports the failure count.
        with warnings.catch_warnings(action="ignore"), PAIRS_PER_TASK.set(_PAIRS_BETWEEN_CANCELLATIONS):
            result = verify(templates, matcher=matcher)
    except FpwbError as error:
        return str(error)
    return replace(result, prints=prints, settings=result.settings | {"extractor": extractor})


def _compute_pairing(first: Minutiae, second: Minutiae, matcher: AnyMatcher) -> Pairing:
    """Pair the minutiae. A custom matcher function gives a score but no pairs."""
    if isinstance(matcher, Matcher):
        return pair_minutiae(first, second, matcher)
    return Pairing(make_scorer(matcher)(first, second), first, second, _NO_PAIRS, {})


@dataclass(frozen=True)
class _MatchView(Parameters):
    threshold: float = declare_parameter(THRESHOLD, "Minimum score of a match.", low=-1e12, high=1e12)
    sensor: str = declare_parameter("whole print", "Side of the central crop.", choices=tuple(_SENSOR_SIZES))
    overlay: bool = declare_parameter(False, "Rotate and translate the first print onto the second.")
    use_markup: bool = declare_parameter(False, "Compare the pair's marked regions and corrected minutiae.")


class MatchExplorer(Explorer):
    """Explore the comparison of two prints, and the error rates over all pairs of the first 90 prints.

    Parameters
    ----------
    prints : str, path or sequence of Fingerprint
    settings : Matcher or callable
        A function maps two Minutiae to a score. The initial threshold is then the midpoint of the median
        genuine and impostor scores.
    sensor : {"whole print", "192 px", "144 px", "112 px"}
        Side length of the central crop that simulates a small sensor, at 500 dpi.
    extractor : Extractor or callable
        A function maps a Fingerprint to Minutiae.
    markup : path
        Directory of the markup files, for the control "Use markup".

    Attributes
    ----------
    pairing : Pairing or None
    result : Verification or None
        None if the prints have no finger labels.
    """

    title = "Matching"
    about = "The minutiae of two prints are paired and scored. The charts show the error rates of many pairs."
    hint = "Click or drag in either chart to move the threshold."
    layout = ("pairs pairs pairs scores scores", "pairs pairs pairs det det")
    main_controls = ("distance",)
    input_kind = "pair"
    has_paper = False
    has_key = True
    buttons = ("show_worst_genuine", "show_best_impostor")

    def __init__(
        self,
        prints: Any = "sample",
        settings: Any = Matcher(),
        sensor: str = "whole print",
        extractor: Any = Extractor(),
        markup: PathLike = MARKUP_DIRECTORY,
    ) -> None:
        self._markup_directory, self._markups = markup, dict[int, Markup]()  # by index in the pair
        self.pairing: Pairing | None = None
        self.result: Verification | None = None
        self._indices = [0]  # of the prints that `result` covers
        self.extractor, self._function = extractor, settings if is_function(settings) else None
        super().__init__(prints, Matcher() if self._function else settings, _MatchView(sensor=sensor))
        MARKUP_OBSERVERS.add(self)
        if self._function and self.result:
            midpoint = (np.median(self.result.genuine) + np.median(self.result.impostor)) / 2
            self.set(threshold=float(f"{midpoint:.3g}"))
            self._initial_values = self.settings, self.view

    def format_code(self) -> Statements:
        crop_size, matcher = _SENSOR_SIZES[self.view.sensor], format_value(self._function or self.settings)
        pair, subset = "[print_, second]", f"prints[{format_indices(self._indices)}]"
        if crop_size:
            pair, subset = (f"crop_centers({expression}, {crop_size})" for expression in (pair, subset))
        yield f"templates = [{format_extraction('image', self.extractor)} for image in {pair}]"
        for index in self._markups if self.view.use_markup else ():
            arguments = f"{('print_', 'second')[index]}, {str(self._markup_directory)!r}"
            yield f"templates[{index}] = Markup({arguments}).template"
        yield f"score = {matcher}(*templates)" if self._function else f"score = match(*templates, {matcher})"
        if self.result:
            yield f"result = verify({subset}, {format_value(self.extractor)}, {matcher})"
            yield f"fmr, fnmr = result.compute_rates({self.view.threshold})"

    def list_controls(self) -> list[dict[str, Any]]:
        """Omit the score models, whose weights are fitted jointly."""
        return [control for control in super().list_controls() if "_model." not in control["name"]]

    def get_disabled(self) -> dict[str, str]:
        reasons = dict.fromkeys([*vars(self.settings), "overlay"], REPLACED) if self._function else {}
        reasons |= {} if self._markups else {"use_markup": "Neither image has markup; a crop has none."}
        return reasons | ({} if self.result else dict.fromkeys(self.buttons, "No pairs were scored."))

    def get_limits(self) -> dict[str, tuple[float, float]]:
        scores = [self.view.threshold, self.pairing.score if self.pairing else 0, 0, 1]
        scores += [self.result.scores.min(), self.result.scores.max()] if self.result else []
        finite_scores = list(filter(math.isfinite, scores))
        return {"threshold": (math.floor(min(finite_scores)), math.ceil(max(finite_scores)))}

    def get_downloads(self) -> dict[str, Download]:
        downloads: dict[str, Download] = {}
        if (pairing := self.pairing) and len(pairing.pairs):
            downloads["pairs.csv"] = lambda path: write_csv(path, _tabulate_pairs(pairing))
        if result := self.result:
            downloads["DET curve.csv"] = lambda path: write_csv(path, result.det())
        return downloads

    def update(self) -> str:
        crop_size, matcher = _SENSOR_SIZES[self.view.sensor], self._function or self.settings
        summary, threshold = self._update_pair(crop_size, matcher), self.view.threshold
        self._indices = self.stage(index_first_fingers, self.prints, _MAX_PRINT_COUNT)
        subset: Any = self.stage(self.prints.__getitem__, self._indices)
        subset = self.stage(crop_centers, subset, crop_size) if crop_size else subset
        templates = self.stage(_cache_templates, subset, self.extractor)
        with self.defer_panels(summary, "scores", "det"):
            result = self.stage(_verify_subset, subset, templates, self.extractor, matcher)
        self.result = None if isinstance(result, str) else result
        if isinstance(result, str):
            self.panel("scores", style_image_axes)
            self.panel("det", style_image_axes)
            return f"{summary}\nNo error rates. {result}"
        fmr, fnmr = result.compute_rates(threshold)
        self.panel("scores", _draw_scores, result, self.get_limits()["threshold"])
        self.overlay("scores", _draw_decision, threshold, self.pairing.score if self.pairing else np.nan)
        self.panel("det", draw_det, {"": result}, None, "DET curve")
        self.overlay("det", draw_operating_points, [result], threshold)
        scope = self.chooser.format_scope()
        failures = f" {len(result.failures)} prints could not be used." if result.failures else ""
        return (
            f"{summary}\nAmong {len(subset)} prints of {scope}, a threshold of {threshold:g} gives "
            f"{fmr:.2%} false matches and {fnmr:.1%} false non-matches. EER: {result.eer:.1%}.{failures}"
        )

    def _format_ground_truth(self) -> str:
        """Format whether the prints are mated, from the finger labels. Opened files have no labels."""
        indices = {self.chooser.index, self.chooser.second_index}
        fingers = {self.prints.fingers[index] if index < len(self.prints) else None for index in indices}
        if len(indices) == 1:
            return "Both are the same image."
        label = "unknown" if None in fingers else "mated" if len(fingers) == 1 else "non-mated"
        return f"Ground truth: {label}."

    def _update_pair(self, crop_size: int | None, matcher: AnyMatcher) -> str:
        prints = [self.stage(_crop_print, print_, crop_size) for print_ in (self.print_, self.second)]
        templates = [self.stage(run_extractor, print_, self.extractor) for print_ in prints]
        # The plots need the enhanced images, which a custom extractor does not return.
        extractions = [
            minutiae if isinstance(minutiae, Extraction) else self.stage(extract_minutiae, print_)
            for minutiae, print_ in zip(templates, prints, strict=True)
        ]
        note = self._apply_markup(prints, templates)
        first, second = templates
        title = " and ".join(truncate_name(print_.name, 24) for print_ in prints)
        try:
            self.pairing = pairing = self.stage(_compute_pairing, first, second, matcher)
        except FpwbError as error:  # The charts do not depend on this pair.
            self.pairing = None
            self.panel("pairs", draw_pairs, *extractions, Pairing(0, first, second, _NO_PAIRS, {}), title)
            return f"No score: {error}{note}"
        draw = draw_alignment if self.view.overlay and not self._function else draw_pairs
        self.panel("pairs", draw, *extractions, pairing, title)
        decision = format_decision(pairing.score, self.view.threshold, not self._function)
        counts = f"\nOf {len(first)} and {len(second)} minutiae, {len(pairing.pairs)} are paired."
        details = ("" if self._function else counts) + _format_extractor(self.extractor)
        return f"The score is {decision}. {self._format_ground_truth()}{details}{note}"

    def _apply_markup(self, prints: list[Fingerprint], templates: list[Minutiae]) -> str:
        """Replace the `templates` of marked prints if the control is checked. Return the readout's note."""
        markups = enumerate(Markup(print_, self._markup_directory) for print_ in prints)
        self._markups = {index: markup for index, markup in markups if len(markup) or markup.region}
        names = " and ".join(prints[index].name for index in self._markups)
        if not (names and self.view.use_markup):
            return names and f" Your markup of {names} is not used."
        for index, markup in self._markups.items():
            version = markup.marks, str(markup.region)
            templates[index] = self.stage(_read_markup, prints[index], self._markup_directory, version)
        return f" This pair uses your markup of {names}; the charts do not."

    def drag(self, panel: str, x: float, y: float) -> None:
        if panel in ("scores", "det") and self.result:
            low, high = self.get_limits()["threshold"]
            step, ax = compute_slider_step(low, high), self.canvas.axes["det"]
            thresholds = np.arange(low, high + step / 2, step).round(6)
            min_rates = np.power(10, [ax.get_xlim()[0], ax.get_ylim()[0]])
            curve = np.log10(np.maximum(np.column_stack(self.result.compute_rates(thresholds)), min_rates))
            distances = np.abs(thresholds - x) if panel == "scores" else np.hypot(*(curve - (x, y)).T)
            self.set(threshold=float(thresholds[distances.argmin()]))

    def show_worst_genuine(self) -> None:
        """Select the mated pair with the lowest score, among the usable prints."""
        self._select_extreme_pair(is_mated=True)

    def show_best_impostor(self) -> None:
        """Select the non-mated pair with the highest score."""
        self._select_extreme_pair(is_mated=False)

    def _select_extreme_pair(self, is_mated: bool) -> None:
        if result := self.result:
            is_valid = ~np.isin(result.pairs, [failure.index for failure in result.failures]).any(axis=1)
            scores = -result.scores if is_mated else result.scores
            scores = np.where(is_valid & (result.mates == is_mated), scores, -np.inf)
            self.choose(*(self._indices[index] for index in result.pairs[scores.argmax()]))


def _draw_scores(ax: Axes, result: Verification, limits: tuple[float, float]) -> None:
    draw_scores(ax, replace(result, threshold=None), None, "Scores (▼ is this pair)")
    ax.set_xlim(*limits + np.ptp(limits) * np.array([-0.02, 0.02]))
    ax.set_xlabel("Score (dB)" if result.in_decibels else "Score")


def _draw_decision(ax: Axes, threshold: float, score: float) -> None:
    draw_lines(ax, [[(threshold, 0), (threshold, 1)]], "black", 1.5, linestyle="--")
    draw_points(ax, (np.clip(score, *ax.get_xlim()), 0.07), RED, "v", 12, mec="white", clip_on=False)


def _tabulate_pairs(pairing: Pairing) -> pd.DataFrame:
    first_rows = pairing.first.to_frame().iloc[pairing.pairs[:, 0]].add_prefix("first_")
    second_rows = pairing.second.to_frame().iloc[pairing.pairs[:, 1]].add_prefix("second_")
    return first_rows.reset_index(drop=True).join(second_rows.reset_index(drop=True)).round(2)


def score_protection(first: Minutiae, second: Minutiae, settings: Protection) -> dict[str, float]:
    """Score two templates with and without protection.

    Parameters
    ----------
    first, second : Minutiae
        Results of `center_template`.
    settings : Protection

    Returns
    -------
    dict of str to float
        Scores in dB with "the same key", "different keys" and "no key".
    """
    reference = matching.protect_template(first, settings)
    return {
        "the same key": match(reference, matching.protect_template(second, settings)),
        "different keys": match(reference, matching.protect_template(second, _change_key(settings))),
        "no key": match(first, second),
    }


def _change_key(settings: Protection) -> Protection:
    return settings.replace(key=settings.key - 1 if settings.key else 1)


class ProtectionExplorer(Explorer):
    """Explore the cancelable templates of two prints.

    A protected template has no ridge map, so all of `scores` use minutiae only, including the baseline.

    Parameters
    ----------
    prints : str, path or sequence of Fingerprint
    settings : Protection

    Attributes
    ----------
    scores : dict of str to float
        Scores in dB with "the same key", "different keys" and "no key".
    full_score : float
        Score in dB of the unprotected minutiae with their ridge maps, as in `MatchExplorer`.
    """

    title = "Protection"
    about = "A keyed warp transforms each template. Mated prints should match only under the same key."
    hint = "The grid's origin is the reference point. This is a demonstration, not a secure scheme."
    layout = ("reference same different",)
    input_kind = "pair"
    has_paper = False
    has_key = True
    extractor = Extractor()

    def __init__(self, prints: Any = "sample", settings: Protection = Protection()) -> None:
        super().__init__(prints, settings)

    def format_code(self) -> Statements:
        yield f"pair = [{format_extraction('image', self.extractor)} for image in [print_, second]]"
        yield "full_score = match(*pair)"
        yield "reference, probe = [center_template(minutiae) for minutiae in pair]"
        yield f"scores = score_protection(reference, probe, {self.settings.as_python()})"

    def update(self) -> str:
        prints = self.print_, self.second
        extractions = [self.stage(extract_minutiae, print_, self.extractor) for print_ in prints]
        first, second = (self.stage(matching.center_template, extraction) for extraction in extractions)
        settings, variant = self.settings, _change_key(self.settings)
        self.panel("reference", draw_protected, first, settings, f"{self.print_.name}, key {settings.key}")
        self.panel("same", draw_protected, second, settings, f"{self.second.name}, key {settings.key}")
        self.panel("different", draw_protected, second, variant, f"{self.second.name}, key {variant.key}")
        self.scores = score_protection(first, second, settings)
        self.full_score = self.stage(match, *extractions)
        scores = {f"Minutiae only, with {keys}": score for keys, score in self.scores.items()}
        scores["Minutiae and ridge map, as in Matching"] = self.full_score
        lines = (f"{label}: {format_decision(score)}." for label, score in scores.items())
        return "\n".join(lines) + _format_extractor(self.extractor)
