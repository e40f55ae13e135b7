"""Penalties, in dB, for conditions that raise non-mated scores. They are set by hand."""

import math

import numpy as np

from fpwb.common import STANDARD_DPI
from fpwb.minutiae.matching.template import Template

FRAGMENT_SIZE = 12  # minutiae; a smaller template is fast to match, so its search effort is doubled
_FRAGMENT_PENALTY = 3.0  # for the doubled search
_RESCALING_PENALTY = 8.0  # for the additional comparisons, with ridge periods that agree by construction
_ESTIMATED_DPI_PENALTY = 3.0  # a dpi estimated from the ridges normalizes their period
# Prints with more foreground cells than a fragment score at most this per paired minutia.
_MAX_SCORE_PER_PAIR, _FRAGMENT_CELL_COUNT = 12.0, 400
_MIN_SPACING = 25.0  # px; closer minutiae pair by chance, as in a template with a wrong dpi
_CROWDING_PENALTY = 35.0  # per factor of e by which the area per minutia is below _MIN_SPACING**2
# Two poor prints give little evidence against each other, so similar orientation fields suffice to pair them.
_POOR_QUALITY, _POOR_QUALITY_RANGE = 0.78, 0.14  # of the better print: the penalty grows from the first
_POOR_QUALITY_PENALTY = 5.0


def compute_penalties(
    a: Template, b: Template, scale: float, score: float, partner: np.ndarray
) -> dict[str, float]:
    """Return the penalties of the pairing `partner` of `b` with `a`, which has been enlarged by `scale`."""
    penalties = {"fragment": 0.0, "crowding": 0.0, "scale": 0.0, "few pairs": 0.0, "poor prints": 0.0}
    if score > _MAX_SCORE_PER_PAIR and min(a.cell_count, b.cell_count) > _FRAGMENT_CELL_COUNT:
        max_score = _MAX_SCORE_PER_PAIR * np.count_nonzero(partner >= 0)
        penalties["few pairs"] = max(score - max_score, 0.0)
    if len(a.minutiae) < FRAGMENT_SIZE:
        penalties["fragment"] = _FRAGMENT_PENALTY
    elif not (a.period and b.period) and a.spacing * b.spacing < _MIN_SPACING**2:  # Periods reveal the scale.
        penalties["crowding"] = _CROWDING_PENALTY * math.log(_MIN_SPACING**2 / max(a.spacing * b.spacing, 1))
    if a.period and b.period:
        deficit = (_POOR_QUALITY - max(a.quality, b.quality)) / _POOR_QUALITY_RANGE
        penalties["poor prints"] = _POOR_QUALITY_PENALTY * min(max(deficit, 0), 1)
    if scale != 1:
        penalties["scale"] = _RESCALING_PENALTY
    elif a.guessed_dpi not in (None, STANDARD_DPI) or b.guessed_dpi not in (None, STANDARD_DPI):
        penalties["scale"] = _ESTIMATED_DPI_PENALTY
    return penalties
