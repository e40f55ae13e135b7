"""Contextual filtering with Gabor filters tuned to the local ridge orientation and period."""

from dataclasses import dataclass
from functools import lru_cache, partial

import cv2
import numpy as np

from fpwb.common import Parameters, check_type, declare_parameter, kernel
from fpwb.ridges.field import RidgeField
from fpwb.ridges.grids import STEP, downsample_by_four, smooth_gaussian, upsample_grid

_ANGLE_COUNT = 36
_PERIODS = np.geomspace(5.5, 16, 12, dtype=np.float32)
_TRUNCATION = 2.2  # Filter radius, in sigmas.
_SIMD_WIDTH = 16  # Filter lengths are padded to a multiple of this, for vectorization.
_MAX_CURVATURE = 0.8
_FINAL_FIDELITY = 0.25  # Fraction of `fidelity` after the last pass, where no filter removes the noise again.
_declare_sigma = partial(declare_parameter, 3.2, unit="px", low=1.5, high=8, paper=4.0)


@dataclass(frozen=True)
class EnhancementSettings(Parameters):
    """Settings of Gabor enhancement. `paper()` gives Hong, Wan and Jain's values."""

    along: float = _declare_sigma(
        "Gabor sigma along the ridges. A larger one closes gaps and erases short features.",
        label="smoothing along ridges",
    )
    across: float = _declare_sigma(
        "Gabor sigma across the ridges. A larger one narrows the passband around the estimated frequency.",
        label="smoothing across ridges",
    )
    passes: int = declare_parameter(
        2,
        "Filter iterations. Each propagates clear ridges into noisy regions; 0 disables enhancement.",
        label="filter passes",
        low=0,
        high=5,
        paper=1,
    )
    fidelity: float = declare_parameter(
        0.7, "Weight of the unfiltered image, added to preserve short features.", low=0, high=4, paper=0.0
    )


def make_gabor_filter(
    orientation: np.ndarray | float, period: np.ndarray | float, along: float, across: float
) -> np.ndarray:
    """Return the even Gabor filter for ridges at `orientation` (radians), with zero mean and unit gain."""
    radius = round(_TRUNCATION * max(along, across))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].astype(np.float32)
    u = x * np.sin(orientation) + y * np.cos(orientation)
    v = x * np.cos(orientation) - y * np.sin(orientation)
    envelope = np.exp(-0.5 * ((u / across) ** 2 + (v / along) ** 2))
    carrier, axes = np.cos(2 * np.pi * u / period), (-2, -1)
    mean = (envelope * carrier).sum(axes, keepdims=True) / envelope.sum(axes, keepdims=True)
    taps = envelope * (carrier - mean)
    return taps / (taps * carrier).sum(axes, keepdims=True)


@lru_cache(maxsize=4)
def _make_filter_bank(along: float, across: float) -> tuple[np.ndarray, int]:
    """Return one row per filter, in the memory layout of `_filter_cells`' strips, and the filter radius."""
    angles = np.arange(_ANGLE_COUNT, dtype=np.float32)[:, None, None] * np.float32(np.pi / _ANGLE_COUNT)
    filters = make_gabor_filter(angles, _PERIODS[:, None, None, None], along, across)
    rows = np.pad(filters, ((0, 0), (0, 0), (0, 0), (0, 1))).reshape(len(_PERIODS) * _ANGLE_COUNT, -1)
    return np.pad(rows, ((0, 0), (1, -rows.shape[1] % _SIMD_WIDTH))), filters.shape[-1] // 2


@kernel
def _filter_cells(padded: np.ndarray, indices: np.ndarray, bank: np.ndarray, out: np.ndarray) -> None:
    """Filter each cell of 4 x 4 pixels with its row `indices` of `bank` into `out`; skip the index -1.

    In a contiguous copy of the strip around two columns of pixels, each output pixel is one dot product. The
    right column's filter starts one tap earlier, at a zero, so that both columns read the same values.
    """
    stride, tap_count = len(padded) - len(out) + 2, bank.shape[1] - 1
    strip = np.zeros(stride * len(padded) + _SIMD_WIDTH, np.float32)
    for left in range(0, out.shape[1], 2):
        column, start, stop = left // STEP, 0, len(indices)
        while start < stop and indices[start, column] < 0:
            start += 1
        while start < stop and indices[stop - 1, column] < 0:
            stop -= 1
        for y in range(STEP * start, STEP * stop + stride - 2):
            for x in range(stride):
                strip[np.uint64(y * stride + x)] = padded[np.uint64(y), np.uint64(left + x)]
        for row in range(start, stop):
            if indices[row, column] < 0:
                continue
            index, top = np.uint64(indices[row, column]), STEP * row
            a = b = c = d = e = f = g = h = np.float32(0)
            for k in range(tap_count):
                u, v, i = bank[index, k + 1], bank[index, k], top * stride + k
                first, second = strip[np.uint64(i)], strip[np.uint64(i + stride)]
                third, fourth = strip[np.uint64(i + 2 * stride)], strip[np.uint64(i + 3 * stride)]
                a, b, c, d = a + u * first, b + v * first, c + u * second, d + v * second
                e, f, g, h = e + u * third, f + v * third, g + u * fourth, h + v * fourth
            for k, value in enumerate((a, b, c, d, e, f, g, h)):
                out[top + (k >> 1), left + (k & 1)] = value


def _select_filters(field: RidgeField) -> np.ndarray:
    """Return each cell's row in the filter bank, or -1 in the background."""
    angle_indices = np.rint(field.orientation * (_ANGLE_COUNT / np.pi)).astype(np.int32) % _ANGLE_COUNT
    steps = np.log(field.period / _PERIODS[0]) / np.log(_PERIODS[1] / _PERIODS[0])
    period_indices = np.clip(np.rint(steps), 0, len(_PERIODS) - 1).astype(np.int32)
    return np.where(field.mask, period_indices * _ANGLE_COUNT + angle_indices, np.int32(-1))


def _equalize_amplitude(image: np.ndarray) -> np.ndarray:
    """Amplify faint ridges, by a gain that falls to about 1 for clear ridges."""
    amplitude = smooth_gaussian(downsample_by_four(np.abs(image)), 1.5)
    return image * upsample_grid(1 / (amplitude + 0.3), STEP)


def enhance_gabor(field: RidgeField, settings: EnhancementSettings = EnhancementSettings()) -> np.ndarray:
    """Enhance the ridges with Gabor filters tuned to the local orientation and period.

    Parameters
    ----------
    field : RidgeField
        Result of `ridge_field`, which includes the normalized image.
    settings : EnhancementSettings
        Filter size and iterations.

    Returns
    -------
    (height, width) float32 array
        Positive on ridges, negative in valleys and 0 in the background. Under any settings, clear ridges
        keep about the amplitude that they have in `field.normalised`.

    References
    ----------
    L. Hong, Y. Wan and A. Jain, "Fingerprint image enhancement: algorithm and performance evaluation",
    IEEE TPAMI 20(8), 1998.
    """
    check_type(field, "field", RidgeField)
    check_type(settings, "settings", EnhancementSettings)
    raw_image = field.normalised * field.per_pixel(field.mask)
    if not settings.passes:
        return raw_image
    crop = np.s_[: raw_image.shape[0], : raw_image.shape[1]]
    indices = _select_filters(field)
    bank, radius = _make_filter_bank(settings.along, settings.across)
    image, gain, shape = field.normalised, 1.0, np.multiply(indices.shape, STEP)
    bottom, right = shape - image.shape + radius
    for iteration in range(settings.passes):
        if iteration:
            image = cv2.scaleAdd(field.normalised, settings.fidelity, _equalize_amplitude(image)[crop])
            gain = 1 + settings.fidelity
        source = cv2.copyMakeBorder(image, radius, bottom, radius, right, cv2.BORDER_CONSTANT)
        _filter_cells(source, indices, bank, image := np.zeros(shape, np.float32))
    # A straight filter distorts high-curvature regions, so the unfiltered image has more weight there.
    curvature = np.minimum(1 - field.straightness, _MAX_CURVATURE)
    weights = settings.fidelity * (_FINAL_FIDELITY + 2 * curvature / (1 - curvature))
    weights = upsample_grid(weights, STEP)[crop]
    return (image[crop] + weights * raw_image) / (gain + weights)
