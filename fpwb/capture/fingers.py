"""Select, among the outlines in a photo, those that are the fingers of one hand."""

from typing import NamedTuple

import cv2
import numpy as np

from fpwb.capture.outlines import Outline, find_outlines, interpolate_image
from fpwb.ridges.grids import NOMINAL_PERIOD, smooth_gaussian
from fpwb.ridges.waves import BEST_PERIOD, MIN_PERIOD, find_dominant_waves

NOMINAL_RADIUS = 150  # Half-width of an adult's finger just below the tip, in pixels at 500 dpi.
MIN_RIDGE_FRACTION = 0.06  # Of the tiles on a finger. A shadow or a background object has fewer.
_CANDIDATE_COUNT, _MIN_PEAK_FRACTION = 48, 0.25
_MIN_SCORES = (0.43, 0.45, 0.4, 0.25)  # Of the outlines of a hand's four fingers. The fourth is expected.
_CLEAR_SCORE, _MIN_EVIDENCE = 0.65, 0.34  # Minimum score without ridges; minimum mean evidence.
# Limits for adjacent fingers. Lengths are in half-widths. A thumb or a folded finger has a larger setback.
_MAX_LOG_RADIUS_RATIO, _MAX_DIVERGENCE, _MAX_COLOR_DISTANCE = np.log(1.5), np.radians(35), 13
_MIN_SPACING, _MAX_SPACING, _MAX_SETBACK = 1.25, 6, 5


class Finger(NamedTuple):
    """A finger outline, with the color and ridge measurements of its interior."""

    outline: Outline
    color: np.ndarray  # Median CIELAB color.
    period: float  # In pixels of the photo.
    ridge_fraction: float
    evidence: float  # Of the outline and the ridges together.


def find_fingers(photo: np.ndarray, preview: np.ndarray) -> list[Finger]:
    """Find up to four fingers, in the order of a slap. `preview` is a reduced RGB copy of `photo`.

    If no outline contains ridges, the result is a high-scoring hand or single outline, or is empty.
    """
    lab = cv2.cvtColor(preview.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    outlines = find_outlines(lab, max(photo.shape))[:_CANDIDATE_COUNT]
    candidates = [_measure_finger(photo, lab, outline) for outline in outlines]
    candidates.sort(key=lambda finger: -finger.evidence)
    hands = [_group_fingers(seed, candidates) for seed in candidates if seed.outline.score > _MIN_SCORES[0]]
    hand = max(hands, key=lambda fingers: sum(finger.evidence for finger in fingers), default=[])
    hand = hand or [finger for finger in candidates if finger.outline.score > _CLEAR_SCORE][:1]
    return sorted(hand, key=lambda finger: -hand[0].outline.to_model(finger.outline.center).imag)


def _measure_finger(photo: np.ndarray, lab: np.ndarray, outline: Outline) -> Finger:
    step = NOMINAL_PERIOD / BEST_PERIOD / NOMINAL_RADIUS
    grid = np.add.outer(np.arange(0.4, -2, -step), 1j * np.arange(-0.7, 0.7, step))
    patch, spacing = outline.sample_photo(photo, grid, step), step * abs(outline.axis)
    waves = find_dominant_waves(patch - smooth_gaussian(patch, 2), 12)
    # Finer waves are pixel noise. Longitudinal ones may be gaps, or the stripes that formed the outline.
    is_ridge = (waves.period > max(BEST_PERIOD / 1.6, MIN_PERIOD / spacing)) & (abs(waves.normal) > 0.2)
    periods = waves.period[waves.select_periodic(_MIN_PEAK_FRACTION) & is_ridge]
    period = float(np.median(periods) if len(periods) else BEST_PERIOD) * spacing
    points = (outline.center + outline.axis * grid[::16, ::16]) * max(lab.shape) / max(photo.shape)
    fraction = len(periods) / waves.period.size * outline.is_visible(photo, grid[::16, ::16]).mean()
    evidence = outline.score**2 * np.interp(fraction, (0, 0.15, 0.5), (0.5, 1.5, 2))
    return Finger(outline, np.median(interpolate_image(lab, points), axis=(0, 1)), period, fraction, evidence)


def _group_fingers(seed: Finger, candidates: list[Finger]) -> list[Finger]:
    """Group the fingers adjacent to `seed`. Low-evidence or ridgeless ones are kept only in groups of 4."""
    hand = [seed]
    for min_score in _MIN_SCORES[1:]:
        hand += [new for new in candidates if new.outline.score > min_score and _extends_hand(new, hand)][:1]
    evidence, score = np.mean([(finger.evidence, finger.outline.score) for finger in hand], axis=0)
    if len(hand) < len(_MIN_SCORES) or (evidence < _MIN_EVIDENCE and score < _CLEAR_SCORE):
        hand = [finger for finger in hand if finger.ridge_fraction > MIN_RIDGE_FRACTION]
        hand = [finger for finger in hand if finger.evidence > _MIN_EVIDENCE * (1 if finger is seed else 1.4)]
    return [next((tip for tip in candidates if _is_tip_of(tip, finger)), finger) for finger in hand]


def _compare_fingers(finger: Finger, other: Finger) -> tuple[complex, bool]:
    """Return the offset from `other` in half-widths, and whether width, direction and color are similar."""
    log_ratio = np.log(finger.outline.axis / other.outline.axis)
    tolerance = 2 if min(finger.ridge_fraction, other.ridge_fraction) > MIN_RIDGE_FRACTION else 1
    is_similar = abs(log_ratio.real) < _MAX_LOG_RADIUS_RATIO and abs(log_ratio.imag) < _MAX_DIVERGENCE
    is_similar &= np.linalg.norm((finger.color - other.color) * (0.5, 1, 1)) < _MAX_COLOR_DISTANCE * tolerance
    return other.outline.to_model(finger.outline.center) / np.exp(log_ratio / 2), is_similar


def _is_tip_of(tip: Finger, finger: Finger) -> bool:
    """Test whether the outline of `finger` ends at a crease, and `tip` continues it."""
    offset, is_similar = _compare_fingers(tip, finger)
    min_score = finger.outline.score * (0.6 if tip.ridge_fraction > finger.ridge_fraction / 2 else 1)
    return is_similar and tip.outline.score > min_score and abs(offset.imag) < 0.6 and 2 < offset.real < 7


def _extends_hand(finger: Finger, hand: list[Finger]) -> bool:
    """Test whether `finger` is beside all fingers of `hand`, and adjacent and similar to one of them."""
    offsets, is_similar = np.transpose([_compare_fingers(finger, other) for other in hand])
    is_adjacent = (is_similar == 1) & (abs(offsets.imag) < _MAX_SPACING) & (abs(offsets.real) < _MAX_SETBACK)
    return is_adjacent.any() and abs(offsets.imag).min() > _MIN_SPACING
