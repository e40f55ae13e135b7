"""Print quality: a score from 0 to 100 that predicts match scores, a clarity map, and capture advice.

The score counts reliable minutiae and weights the count by the mean ridge clarity. On real prints this
predicts genuine scores better than foreground area or contrast do.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from fpwb.common import STANDARD_DPI
from fpwb.core import Fingerprint
from fpwb.minutiae.extraction import Extraction, extract_minutiae
from fpwb.minutiae.filters import CUSTOM_FILTER
from fpwb.minutiae.stages import Extractor
from fpwb.ridges.grids import smooth_gaussian

#: Capture advice for each problem.
ADVICE = {
    "no ridges": "No ridges were detected; check that the image is a fingerprint and that its dpi is right.",
    "too few pixels": "The image has too few pixels per ridge; move closer, and use the original file.",
    "out of focus": "The image is out of focus or blurred; refocus, add light, and hold the camera still.",
    "glare": "Glare or defocus hides many ridges; light the finger from one side, and focus on its tip.",
    "too small": "The print is too small; increase the finger's contact area.",
    "too faint": "The print is dry or too faint; use more ink or pressure, or moisten the finger.",
    "smudged": "The print is wet or smudged; use less ink or pressure, dry the finger, and do not slide it.",
    "few minutiae": "Few minutiae are reliable; capture the center of the fingertip, where they are densest.",
}

_QUALITY_EXPONENT = 3  # a minutia of quality 0.8 counts as 1/2, and one of quality 0.5 as 1/8
_COUNT_SCALE = 20  # this many reliable minutiae score 63, and twice as many 86
_MIN_SCORE = 40
_MIN_AMPLITUDE, _FULL_AMPLITUDE = 0.45, 0.7  # of the enhanced image, at clarity 0 and 1
_MIN_CONTRAST = 6.0  # gray levels between the ridges and their local mean
_MIN_AREA = 100.0  # mm^2: about a third of a plain impression
_MAX_UNCLEAR_FRACTION = 0.35
_MIN_DPI, _MARGINAL_DPI = 180, 260  # under 3.2 px per ridge period; under 4.7, which any lens blur erases
_POOR_SCORE, _DETAIL_SIGMAS = 55, (1.2, 4.0)
_MIN_SHARPNESS, _NORMAL_SHARPNESS = 2.2, 3.0  # real prints are seldom under 3
# Ink density is 1 minus the local mean over the background level. A lower score needs less to explain it.
_SCORES, _WET_DENSITIES, _DRY_DENSITIES = (40, 60, 90), (0.56, 0.64, 0.76), (0.37, 0.2, 0.13)
_NEUTRAL_DENSITY, _DARK_GRAY = 0.49, 50  # an image that is darker everywhere shows no background
_MIN_INKED_CELLS = 400  # 16 mm^2
_MIN_DENSITY, _BLOT_DENSITY, _MIN_BLOT_FRACTION = 0.12, 0.6, 0.02
_MM_PER_PIXEL = 25.4 / STANDARD_DPI


@dataclass(frozen=True, eq=False)
class Quality:
    """The quality of a print.

    Attributes
    ----------
    score : float
        From 0 to 100; higher predicts higher genuine scores.
    problems : tuple of str
        Any of "no ridges", "too few pixels", "out of focus", "glare" (in a contactless photo), "too small",
        "too faint" (dry), "smudged" (wet) and "few minutiae".
    clarity : float
        Mean of `map` over the foreground.
    map : (height, width) float32 array
        Ridge clarity at each pixel of the image, from 0 (unrecoverable, or background) to 1.
    """

    score: float
    problems: tuple[str, ...]
    clarity: float
    map: np.ndarray = field(repr=False)

    @property
    def advice(self) -> str:
        """One sentence of capture advice for each problem."""
        return " ".join(ADVICE[problem] for problem in self.problems) or "No fault was found."


def assess_quality(print_: Fingerprint | Extraction) -> Quality:
    """Assess the quality of a print. The result depends on the image alone, not on any extractor's settings.

    Parameters
    ----------
    print_ : Fingerprint or Extraction
        Of an Extraction, the stages that ran with default settings are reused, and the others are rerun.

    Returns
    -------
    Quality

    Examples
    --------
    >>> import fpwb
    >>> quality = fpwb.assess_quality(fpwb.open_dataset("sample")[0])
    >>> quality.score > 70, quality.problems
    (True, ())
    """
    extraction = print_ if isinstance(print_, Extraction) else extract_minutiae(print_)
    if extraction.settings != Extractor():
        extraction = extract_minutiae(extraction.print_, previous=extraction)
    steps, mask = extraction.steps, extraction.steps.field.mask
    amplitude = smooth_gaussian(_average_cells(np.abs(steps.enhanced), mask), 1.5)
    clarity = np.clip((amplitude - _MIN_AMPLITUDE) / (_FULL_AMPLITUDE - _MIN_AMPLITUDE), 0, 1) * mask
    mean_clarity = float(clarity.sum() / max(mask.sum(), 1))
    qualities = steps.quality[np.isin(steps.reasons, (0, CUSTOM_FILTER))]  # includes rows dropped by indexing
    reliable_count = mean_clarity * np.sum(qualities**_QUALITY_EXPONENT)
    score = round(100 * float(1 - np.exp(-reliable_count / _COUNT_SCALE)), 1)
    problems = _find_problems(extraction, clarity, score) or (["few minutiae"] if score < _MIN_SCORE else [])
    clarity_map = cv2.resize(clarity, extraction.print_.image.shape[::-1])
    return Quality(score, tuple(problems), mean_clarity, clarity_map)


def _average_cells(image: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), grid.shape[::-1], interpolation=cv2.INTER_AREA)


def _find_problems(extraction: Extraction, clarity: np.ndarray, score: float) -> list[str]:
    """List the capture problems. A camera fault is reported alone, as it masks the skin condition."""
    print_, ridges = extraction.print_, extraction.steps.field
    gray = smooth_gaussian(_average_cells(print_.standard, ridges.mask), 1.5)
    density = 1 - gray / max(np.quantile(cv2.blur(print_.standard, (3, 3))[::2, ::2], 0.98), 1)
    is_contactless, is_inked = print_.polarity_source == "photo", density > _MIN_DENSITY
    hull_mask = np.zeros(ridges.mask.shape, np.uint8)
    if ridges.mask.any():  # The hull includes holes.
        cv2.fillConvexPoly(hull_mask, cv2.convexHull(cv2.findNonZero(ridges.mask.astype(np.uint8))), 1)
    unclear_mask = (hull_mask > 0) & ((clarity < 0.5) | (ridges.contrast < _MIN_CONTRAST))
    is_unclear = unclear_mask.sum() > _MAX_UNCLEAR_FRACTION * hull_mask.sum()
    is_suspect = (is_unclear or score < _POOR_SCORE) and not is_contactless
    sharpness = _measure_sharpness(print_.standard, is_inked) if is_suspect else np.inf
    if print_.dpi < (_MARGINAL_DPI if sharpness < _NORMAL_SHARPNESS else _MIN_DPI):
        return ["too few pixels"]
    if sharpness < _MIN_SHARPNESS:
        return ["out of focus"]
    if not ridges.mask.any():
        return ["smudged" if _MIN_BLOT_FRACTION < np.mean(density > _BLOT_DENSITY) < 0.8 else "no ridges"]
    problems = ["too small"] if hull_mask.sum() * (ridges.step * _MM_PER_PIXEL) ** 2 < _MIN_AREA else []
    if is_contactless:
        return ["glare"] if is_unclear else problems
    score = _SCORES[-1] if problems else score  # A small area explains a low score by itself.
    median, upper_quartile = np.quantile(density[hull_mask > 0], (0.5, 0.75))
    if upper_quartile > np.interp(score, _SCORES, _WET_DENSITIES):
        return [*problems, "smudged"]
    if median < np.interp(score, _SCORES, _DRY_DENSITIES) and gray.max() > _DARK_GRAY:
        return [*problems, "too faint"]
    if sharpness < _NORMAL_SHARPNESS:  # Mild blur is reported only if the ink density is normal.
        return [*problems, "out of focus"]
    if is_unclear:
        unclear_density, is_black = np.median(density[unclear_mask]), gray.max() < _DARK_GRAY
        if is_black or (upper_quartile > _NEUTRAL_DENSITY and unclear_density > _DRY_DENSITIES[1]):
            problems.append("smudged")
        elif unclear_density < _DRY_DENSITIES[0]:
            problems.append("too faint")
    return problems


def _measure_sharpness(image: np.ndarray, is_inked: np.ndarray) -> float:
    """Return the ridge-scale detail of the sharpest inked cells, relative to the coarser detail.

    A wet or dry print also has unclear areas, but its remaining valleys or ridge fragments are sharp.
    """
    if is_inked.sum() < _MIN_INKED_CELLS:
        return np.inf
    pixels = image.astype(np.float32)
    fine, coarse = (
        _average_cells(np.abs(smooth_gaussian(pixels, sigma) - smooth_gaussian(pixels, 2 * sigma)), is_inked)
        for sigma in _DETAIL_SIGMAS
    )
    signal_power = np.quantile(fine[is_inked], 0.9) ** 2 - np.quantile(fine, 0.1) ** 2  # Noise subtracted.
    return float(np.sqrt(max(signal_power, 0)) / (np.median(coarse[is_inked]) + 1e-6))
