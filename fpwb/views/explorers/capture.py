"""Explorers of simulated image degradation and sensor resolution."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fpwb.common import STANDARD_DPI, NoRidgesError, Parameters, declare_parameter, track_progress
from fpwb.core import Fingerprint, Minutiae
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.experiments.metrics import score_minutiae
from fpwb.minutiae import Extraction, Extractor, assess_quality, extract_minutiae
from fpwb.minutiae.matching import THRESHOLD, match
from fpwb.ridges import RidgeField
from fpwb.views.drawing import draw_minutiae, draw_points, draw_print, find_foreground_box, show_image
from fpwb.views.explorers.matching import format_decision
from fpwb.views.plots.ridges import draw_enhanced, draw_map
from fpwb.views.ridges import find_unused_settings
from fpwb.views.sheets import truncate_name
from fpwb.views.style import BLUE, GRAY, RED, style_chart_axes
from fpwb.views.widgets.explorer import Download, Explorer, Statements

_PAPER_LEVEL, _INK_LEVEL = 250, 60  # gray levels
_RESOLUTIONS = range(50, 501, 25)


@dataclass(frozen=True)
class Degradation(Parameters):
    """Simulated defects of an impression."""

    fading: int = declare_parameter(0, "Loss of ink, increasing toward the left.", unit="%", high=100)
    smudge: int = declare_parameter(0, "Radius of a smudge at the print's center.", unit="px", high=200)
    noise: int = declare_parameter(0, "Standard deviation of Gaussian noise, in gray levels.", high=100)
    contact: int = declare_parameter(100, "Height of the contact area.", unit="%", low=10, high=100)


def degrade_print(print_: Fingerprint, degradation: Degradation) -> Fingerprint:
    """Simulate defects of an impression.

    Parameters
    ----------
    print_ : Fingerprint
    degradation : Degradation

    Returns
    -------
    Fingerprint
        The degraded print, at 500 dpi.
    """
    image = print_.standard.astype(np.float32)
    left, right, bottom, top = find_foreground_box(print_, standard=True)
    height, width = bottom - top, right - left
    y = np.arange(image.shape[0], dtype=np.float32)[:, None] - top
    x = np.arange(image.shape[1], dtype=np.float32) - left
    smudge = np.clip((degradation.smudge - np.hypot(x - width / 2, y - height / 2)) / 20, 0, 1)
    image += smudge * (_INK_LEVEL - image)
    image += np.clip(degradation.fading / 100 * (2 - x / width), 0, 1) * (_PAPER_LEVEL - image)
    if degradation.contact < 100:
        image[np.abs(y[:, 0] - height / 2) > height * degradation.contact / 200] = _PAPER_LEVEL
    if degradation.noise:
        image += degradation.noise * np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return Fingerprint(np.clip(image, 0, 255).astype(np.uint8), name=print_.name)


class QualityExplorer(Explorer):
    """Explore the foreground mask, ridge period, enhancement and quality of a degraded print.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Extractor

    Attributes
    ----------
    minutiae : Extraction
    quality : Quality
    """

    title = "Mask and quality"
    paper = 2
    shows_quality = True
    about = "Degrade the print, and see the effect on segmentation, enhancement and the quality score."
    layout = ("mask period enhanced", "mask quality enhanced")
    hint = "Fading, smudge, noise and contact are simulated on a copy of the print."
    main_controls = ("field.mask_threshold", "enhancement.along", "enhancement.passes")
    _assessed_print: Fingerprint | None = None

    def __init__(self, prints: Any = "sample", settings: Extractor = Extractor()) -> None:
        self.minutiae: Extraction | None = None
        super().__init__(prints, settings, Degradation())

    def format_code(self) -> Statements:
        yield f"degraded = degrade_print(print_, {self.view.as_python()})"
        yield f"minutiae = extract_minutiae(degraded, {self.settings.as_python()})"
        yield "quality = assess_quality(minutiae)"

    def get_disabled(self) -> dict[str, str]:
        return find_unused_settings(self.settings)

    def update(self) -> str:
        print_ = self.stage(degrade_print, self.print_, self.view)
        if self.minutiae is None or (self.minutiae.print_, self.minutiae.settings) != (print_, self.settings):
            self.minutiae = extract_minutiae(print_, self.settings, self.minutiae)
        if self._assessed_print is not print_:  # The quality does not depend on the settings.
            self.quality, self._assessed_print = assess_quality(self.minutiae), print_
        field = self.minutiae.steps.field
        box = self.get_box(standard=True)
        self.panel("mask", _draw_mask, print_, field, box=box)
        self.panel("period", draw_map, field, "period", box=box)
        self.panel("quality", _draw_clarity, self.quality.map, field, box=box)
        self.panel("enhanced", draw_enhanced, self.minutiae.steps.enhanced, box=box)
        period = f" Median period: {np.median(field.period[field.mask]):.1f} px." if field.mask.any() else ""
        details = f"Foreground: {field.mask.mean():.0%} of the image.{period} Minutiae: {len(self.minutiae)}."
        return f"Quality {self.quality.score:.0f} of 100. {self.quality.advice}\n{details}"


def _draw_mask(ax: Axes, print_: Fingerprint, field: RidgeField) -> None:
    background = np.where(field.per_pixel(field.mask), np.float32("nan"), print_.standard)
    show_image(ax, print_.standard)
    show_image(ax, background, "Background in orange", cmap="Oranges_r", limits=(-150, 330))


def _draw_clarity(ax: Axes, clarity: np.ndarray, field: RidgeField) -> None:
    values = np.where(field.per_pixel(field.mask), clarity, np.nan)
    show_image(ax, values, "Clarity: dark 0 to light 1", cmap="viridis", limits=(0, 1))


def simulate_resolution(print_: Fingerprint, dpi: int) -> Fingerprint:
    """Simulate a sensor of a lower resolution.

    Parameters
    ----------
    print_ : Fingerprint
    dpi : int
        Resolution to downsample to, in pixels per inch.

    Returns
    -------
    Fingerprint
        The downsampled print, interpolated back to 500 dpi.
    """
    scale, size = dpi / STANDARD_DPI, print_.standard.shape[::-1]
    small_image = cv2.resize(print_.standard, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Fingerprint(cv2.resize(small_image, size, interpolation=cv2.INTER_CUBIC), name=print_.name)


class _Scan(NamedTuple):
    """A simulated scan, its recall of the 500 dpi minutiae, and its comparison score."""

    print_: Fingerprint
    minutiae: Minutiae
    recall: float
    score: float


def _evaluate_scan(baseline: Extraction, reference: Extraction, dpi: int) -> _Scan:
    probe = extract_minutiae(simulate_resolution(baseline.print_, dpi), baseline.settings)
    try:
        score = match(probe, reference)
    except NoRidgesError:
        score = 0
    return _Scan(probe.print_, Minutiae(probe.table), score_minutiae(probe, baseline).recall, score)


def _evaluate_scans(baseline: Extraction, reference: Extraction) -> dict[int, _Scan]:
    resolutions = track_progress(_RESOLUTIONS, "Resampling", len(_RESOLUTIONS))
    return {dpi: _evaluate_scan(baseline, reference, dpi) for dpi in resolutions}


@dataclass(frozen=True)
class _ScanView(Parameters):
    dpi: int = declare_parameter(250, "Simulated resolution.", unit="dpi", low=50, high=500, label="sensor")
    show_minutiae: bool = declare_parameter(True, "Mark the minutiae of the simulated scan.")


class ResolutionExplorer(Explorer):
    """Explore how the sensor resolution affects a print's minutiae and its score against a second print.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Extractor

    Attributes
    ----------
    score : float
        Comparison score at the selected resolution, in dB.
    table : DataFrame
        Columns dpi, recall (of the minutiae at 500 dpi) and score.
    """

    title = "Resolution"
    paper = 2
    has_key = True
    about = "The print is sampled at a lower resolution. Ridges need at least two pixels per period."
    hint = "Click or drag in either chart to set the resolution."
    layout = ("scan recall", "scan score")
    main_controls = ()
    input_kind = "pair"
    slider_steps = {"dpi": _RESOLUTIONS.step}

    def __init__(self, prints: Any = "sample", settings: Extractor = Extractor()) -> None:
        super().__init__(prints, settings, _ScanView())

    def format_code(self) -> Statements:
        yield f"settings = {self.settings.as_python()}"
        yield f"scan = simulate_resolution(print_, {self.view.dpi})"
        yield "score = match(extract_minutiae(scan, settings), extract_minutiae(second, settings))"

    def get_disabled(self) -> dict[str, str]:
        return find_unused_settings(self.settings)

    def get_downloads(self) -> dict[str, Download]:
        return {"by resolution.csv": self.table.round(3)}

    def update(self) -> str:
        print_, dpi = self.print_, self.view.dpi
        standard_print = self.stage(simulate_resolution, print_, STANDARD_DPI)
        baseline = self.stage(extract_minutiae, standard_print, self.settings)
        reference = self.stage(extract_minutiae, self.second, self.settings)
        if not len(baseline):
            raise make_no_ridges_error(print_)
        with self.defer_panels("", "scan", "recall", "score"):
            scans, field = self.stage(_evaluate_scans, baseline, reference), baseline.steps.field
        rows = [(resolution, scan.recall, scan.score) for resolution, scan in scans.items()]
        self.table = pd.DataFrame(rows, columns=["dpi", "recall", "score"])
        scan = scans.get(dpi) or self.stage(_evaluate_scan, baseline, reference, dpi)
        self.score = scan.score
        self.panel("scan", _draw_scan, scan, dpi, self.view.show_minutiae, box=self.get_box(standard=True))
        self.panel("recall", _draw_recall, scans)
        self.panel("score", _draw_score, scans, reference.name)
        for name, value in ("recall", 100 * scan.recall), ("score", scan.score):
            self.overlay(name, draw_points, (dpi, value), RED, size=10, mec="white", clip_on=False)
        note = f" The input has only {print_.dpi:.0f} dpi." if print_.dpi < dpi else ""
        period = np.median(field.period[field.mask]) * dpi / STANDARD_DPI
        return (
            f"At {dpi} dpi, the ridge period is {period:.1f} pixels, "
            f"and the recall of the {len(baseline)} minutiae is {scan.recall:.0%}.\n"
            f"The score against {reference.name} is {format_decision(scan.score)}.{note}"
        )

    def drag(self, panel: str, x: float, y: float) -> None:
        if panel != "scan":
            self.set(dpi=min(_RESOLUTIONS, key=lambda dpi: abs(dpi - x)))


def _draw_scan(ax: Axes, scan: _Scan, dpi: int, show_minutiae: bool) -> None:
    draw_print(ax, scan.print_, f"{scan.print_.name} at {dpi} dpi", fade=0.3 if show_minutiae else 0)
    if show_minutiae:
        draw_minutiae(ax, scan.minutiae)


def _draw_recall(ax: Axes, scans: dict[int, _Scan]) -> None:
    ax.plot(list(scans), [100 * scan.recall for scan in scans.values()], color=BLUE, lw=2)
    style_chart_axes(ax, "Resolution (dpi)", "Recall (%)", "Minutiae of the 500 dpi image", ylim=(0, 105))


def _draw_score(ax: Axes, scans: dict[int, _Scan], reference_name: str) -> None:
    ax.plot(list(scans), scores := [scan.score for scan in scans.values()], color=BLUE, lw=2)
    ax.axhline(THRESHOLD, color=GRAY, linestyle="--")
    title = f"Against {truncate_name(reference_name)}; dashed: threshold"
    style_chart_axes(ax, "Resolution (dpi)", "Score (dB)", title, ylim=(0, 1.15 * max(*scores, THRESHOLD)))
