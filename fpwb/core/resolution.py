"""Resolution of an image, from its file's tag or its ridge period."""

import numpy as np

from fpwb.common import DPI_RANGE, STANDARD_DPI
from fpwb.core.pixels import MAX_PIXELS
from fpwb.ridges.detector import contains_ridges
from fpwb.ridges.grids import NOMINAL_PERIOD, rescale_image
from fpwb.ridges.waves import BEST_PERIOD, MIN_PERIOD, TILE, TileWaves, find_dominant_waves

# Ranges of the mean ridge period, in px at 500 dpi: of nearly all prints, of outliers, and of any finger.
_COMMON_PERIODS, _RARE_PERIODS, _POSSIBLE_PERIODS = (6.3, 12.5), (5.3, 13.5), (5.0, 15.0)
# An image larger than a slap is a scan or photo; assuming 500 dpi then requires a narrower period range.
_MAX_SENSOR_PIXELS, _TYPICAL_PERIODS = 2_500_000, (8.3, 10.6)

# Candidate periods, in px: from just above the Nyquist limit to the period at 4,000 dpi.
_PERIODS = np.geomspace(2.3, 110, 40)
_OCTAVE = (4, 8)  # The periods that each pyramid level contributes.
_LOG_PERIOD_DEVIATION = 0.15  # Within one print.
_MIN_FRACTION, _HIGH_FRACTION = 0.2, 0.3  # Of a tile's power in one wave. Noise seldom exceeds the first.
_MIN_TILE_COUNT = 4
_MIN_SIDE, _MIN_UNCONFIRMED_SIDE = 7, 25  # Of an image, in ridge periods.
_DIRECTION_COUNT = 6  # Histogram bins in 90 degrees.
_STRAIGHT_WEIGHT = 0.002  # Of votes that all come from one direction.


def compute_nominal_period(dpi: float) -> float:
    """Return the mean ridge period at `dpi`, in pixels."""
    return NOMINAL_PERIOD * dpi / STANDARD_DPI


def estimate_ridge_period(image: np.ndarray) -> float | None:
    """Estimate the mean ridge period, from 2.3 to about 100 pixels. Return None if there are no ridges.

    Bars, text and the surface under a latent are periodic too, so the ridge detector confirms a rare period.
    """
    if not (period := _refine_period(image, coarse) if (coarse := _estimate_coarse_period(image)) else None):
        return None
    if _COMMON_PERIODS[0] < period < _COMMON_PERIODS[1]:
        return period
    if contains_ridges(rescale_image(image, NOMINAL_PERIOD / period)):
        return period
    is_large = min(image.shape) > _MIN_UNCONFIRMED_SIDE * period
    return period if is_large and not contains_ridges(image) else _refine_period(image, NOMINAL_PERIOD)


def _refine_period(image: np.ndarray, coarse_period: float) -> float | None:
    """Average the tiles' periods at a fixed scale, which makes the result independent of the resolution."""
    scale = BEST_PERIOD / coarse_period
    scaled_image = rescale_image(image, scale)
    waves = _sample_waves(scaled_image, tile_count=scaled_image.size / TILE**2)
    inliers = waves.select_periodic(_MIN_FRACTION)
    inliers &= (waves.period > BEST_PERIOD / 1.5) & (waves.period < BEST_PERIOD * 1.5)
    if np.sum(inliers & waves.select_periodic(_HIGH_FRACTION)) < min(_MIN_TILE_COUNT, inliers.size):
        return None
    log_period = np.average(np.log(waves.period[inliers]), weights=waves.peak_fraction[inliers] ** 2)
    return float(np.exp(log_period)) / scale


def _sample_waves(image: np.ndarray, tile_count: float, min_period: float = MIN_PERIOD) -> TileWaves:
    """Analyze about `tile_count` evenly spaced tiles."""
    stride = np.sqrt(image.size / np.clip(tile_count, 100, 4000))
    return find_dominant_waves(image, max(int(stride), TILE // 4), min_period)


def _estimate_coarse_period(image: np.ndarray) -> float | None:
    """Find the mode of a period-direction histogram over the tiles of an image pyramid.

    Ridges occur in all directions. Text and ruled lines occur in two perpendicular ones, which share a bin.
    The two largest direction bins are excluded, so that a page of text cannot outweigh one print.
    """
    votes, level = np.zeros((len(_PERIODS), _DIRECTION_COUNT)), image
    for factor in (1, 2, 4, 8, 16):
        waves = _sample_waves(level, image.size / 6000, _PERIODS[0] if factor == 1 else MIN_PERIOD)
        inliers = waves.select_periodic(_MIN_FRACTION) & (waves.period < _OCTAVE[1])
        inliers &= (waves.period > _OCTAVE[0]) | (factor == 1)
        z_scores = np.log(waves.period[inliers] * factor / _PERIODS[:, None]) / _LOG_PERIOD_DEVIATION
        weights = np.exp(-0.5 * z_scores**2) * (waves.peak_fraction[inliers] - _MIN_FRACTION)
        bins = np.rint(waves.normal[inliers] / (np.pi / 2) * _DIRECTION_COUNT).astype(int) % _DIRECTION_COUNT
        votes += weights @ np.eye(_DIRECTION_COUNT)[bins] / inliers.size
        if min(level.shape) < 3 * TILE:
            break
        level = rescale_image(level, 0.5)
    scores = np.sort(votes, axis=1)[:, :-2].mean(axis=1) + _STRAIGHT_WEIGHT * votes.max(axis=1)
    scores[image.size * (BEST_PERIOD / _PERIODS) ** 2 > MAX_PIXELS] = 0  # Too large after resampling.
    scores[min(image.shape) < _MIN_SIDE * _PERIODS] = 0
    return float(_PERIODS[scores.argmax()]) if scores.any() else None


def choose_dpi(tag: float | None, period: float | None, pixel_count: int) -> tuple[float, str]:
    """Return the resolution and its source: "tag", "ridges", or "assumed" if 500 dpi is plausible.

    Ridge periods vary too much to separate 500 from 600 dpi, and most sensors use 500. So a print with a
    common period is assumed to be at 500 dpi, and a tag must then pass a stricter plausibility test.
    """

    def is_plausible(dpi: float, period_range: tuple[float, float]) -> bool:
        return period is None or period_range[0] <= period * STANDARD_DPI / dpi <= period_range[1]

    is_sensor_size = pixel_count < _MAX_SENSOR_PIXELS
    is_standard = is_plausible(STANDARD_DPI, _COMMON_PERIODS if is_sensor_size else _TYPICAL_PERIODS)
    if tag is not None and is_plausible(tag, _RARE_PERIODS if is_standard else _POSSIBLE_PERIODS):
        return tag, "tag"
    if period is None or is_standard:
        return STANDARD_DPI, "assumed"
    return int(np.clip(round(STANDARD_DPI * period / NOMINAL_PERIOD), *DPI_RANGE)), "ridges"
