"""One figure with every stage of the comparison of two prints."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fpwb.common import NoRidgesError, check_type
from fpwb.core import Fingerprint
from fpwb.minutiae import REASONS, Extraction, Extractor, extract_minutiae
from fpwb.minutiae.matching import THRESHOLD, Matcher, Pairing, pair_minutiae
from fpwb.ridges import singular_points
from fpwb.views.drawing import draw_minutiae, draw_print, show_image, zoom_to
from fpwb.views.plots.matching import draw_alignment, draw_pairs
from fpwb.views.plots.minutiae import draw_rejected
from fpwb.views.plots.ridges import draw_enhanced, draw_field
from fpwb.views.style import BLUE, ORANGE, RED, panels, style_chart_axes

_MIN_FOREGROUND_FRACTION = 0.15  # Below it, the stages show only the foreground's bounding square.


def plot_pair(
    first: Fingerprint | Extraction,
    second: Fingerprint | Extraction,
    extractor: Extractor = Extractor(),
    matcher: Matcher = Matcher(),
    figure: Figure | None = None,
) -> None:
    """Plot each print's mask, orientation, enhancement and minutiae, then the pairs, alignment and score.

    If `pair_minutiae` raises NoRidgesError, the last row shows its message.

    Parameters
    ----------
    first, second : Fingerprint or Extraction
        Prints, or results of `extract_minutiae`.
    extractor : Extractor
        Settings for a Fingerprint.
    matcher : Matcher
        Settings of the comparison.
    figure : Figure, optional
        Target figure. The default is a new one.
    """
    check_type(first, "first", Fingerprint, Extraction)
    check_type(second, "second", Fingerprint, Extraction)
    check_type(matcher, "matcher", Matcher)
    inputs = first, second
    a, b = (item if isinstance(item, Extraction) else extract_minutiae(item, extractor) for item in inputs)
    axes: Any = figure.subplots(3, 4) if figure else panels(4, 3, 3.5, 12)
    _draw_stages(axes[0], a)
    _draw_stages(axes[1], b)
    lines = {line.get_label(): line for ax in axes[:2].flat for line in ax.get_legend_handles_labels()[0]}
    labels = [f"rejected: {label}" if label in REASONS else label for label in lines]
    axes[0, 0].figure.legend(lines.values(), labels, loc="outside upper center", ncols=6, frameon=False)
    axes[2, 1].remove()
    axes[2, 0].set_subplotspec(axes[2, 0].get_gridspec()[2, :2])
    try:
        pairing = pair_minutiae(a, b, matcher)
    except NoRidgesError as error:
        axes[2, 0].text(0, 0.5, str(error), color=RED, wrap=True, parse_math=False, in_layout=False)
        for ax in axes[2]:
            ax.set_axis_off()
        return
    draw_pairs(axes[2, 0], a, b, pairing, f"{len(pairing.pairs)} paired minutiae")
    title = "First (orange) on second" if len(pairing.pairs) else "Not aligned"
    draw_alignment(axes[2, 2], a, b, pairing, title)
    _draw_terms(axes[2, 3], pairing)


def _draw_stages(axes: np.ndarray, extraction: Extraction) -> None:
    """Draw one print's mask, orientation field, enhanced image and minutiae on four axes."""
    print_, field = extraction.print_, extraction.steps.field
    show_image(axes[0], print_.standard, f"{print_.name}: mask\n{print_.guesses}".strip())
    axes[0].contourf(~field.per_pixel(field.mask), (0.5, 1.5), colors=[ORANGE], alpha=0.35)
    draw_field(axes[1], print_, field, singular_points(field), "Orientation")
    draw_enhanced(axes[2], extraction.steps.enhanced)
    draw_print(axes[3], print_, f"{len(extraction)} kept, {len(extraction.rejected)} rejected", fade=0.55)
    draw_rejected(axes[3], extraction, 4)
    draw_minutiae(axes[3], extraction)
    if 0 < field.mask.mean() < _MIN_FOREGROUND_FRACTION:
        points = np.argwhere(field.mask)[:, ::-1] * field.step
        center, size = (points.min(axis=0) + points.max(axis=0)) / 2, 1.2 * np.ptp(points, axis=0).max() + 16
        for ax, scale in zip(axes, (1, 1, 1, print_.scale), strict=True):
            zoom_to(ax, center / scale, size / scale)


def _draw_terms(ax: Axes, pairing: Pairing) -> None:
    """Draw the nonzero evidence terms and penalties as bars."""
    terms = {name: value for name, value in pairing.terms.items() if value}
    ax.barh(list(terms), list(terms.values()), color=[BLUE if value > 0 else RED for value in terms.values()])
    ax.invert_yaxis()
    decision = "match" if pairing.score >= THRESHOLD else "no match"
    style_chart_axes(ax, "Contribution (dB)", title=f"Score {pairing.score:.1f} dB: {decision}")
