"""Paper 1's descriptor: the average absolute deviation of each filter response in each sector."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil, prod
from typing import Any

import cv2
import numpy as np
from scipy.fft import next_fast_len

from fpwb.common import FpwbError, Parameters, check_array, check_type, declare_parameter, freeze_array
from fpwb.core import Fingerprint
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.ridges import COARSE_STEP, CoarseField, gradient_flow
from fpwb.ridges.grids import STEP
from fpwb.ridges.normalization import CONTRAST_RADIUS, normalize_contrast, normalize_half_resolution
from fpwb.texture import decomposition
from fpwb.texture.tessellation import compute_pair_deviations, make_sector_map, sort_sector_pixels

_MARGIN = 8  # px around the outer band, against the wraparound of the FFT.
MIN_COVERAGE = 0.25  # A sector with a lower foreground fraction is missing.


@dataclass(frozen=True)
class Descriptor(Parameters):
    """Settings of the tessellation and filter bank. The defaults are paper 1's best configuration.

    Examples
    --------
    >>> import fpwb
    >>> fpwb.Descriptor(transform="gabor", orientations=4).shape
    (2, 4, 5, 16)
    """

    bands: int = declare_parameter(5, "Concentric bands. More cover a larger area.", low=1, high=10)
    sectors: int = declare_parameter(
        16, "Sectors per band. More resolve finer detail and are more sensitive to rotation.", low=1, high=32
    )
    scales: int = declare_parameter(2, "Filter scales, from the ridge period upward.", low=1, high=4)
    orientations: int = declare_parameter(8, "Filter orientations over 180 degrees.", low=1, high=12)
    transform: str = declare_parameter("steerable", "Filter family.", choices=("steerable", "gabor"))
    band_width: int = declare_parameter(20, "Width of a band: two ridge periods.", unit="px", low=6, high=40)
    inner_radius: int = declare_parameter(
        20, "Radius of the unused central disk, whose sectors would be too small.", unit="px", low=0, high=60
    )
    offset: int = declare_parameter(
        40,
        "Distance of the center below the reference point, where the classes differ most.",
        unit="px",
        low=-80,
        high=120,
        label="center below core",
    )
    first_level: int = declare_parameter(
        1, "Finest scale: 0, 1 and 2 peak at periods of 4, 8 and 16 px.", low=0, high=2, label="finest scale"
    )
    normalise: bool = declare_parameter(
        True, "Normalize the local contrast, for invariance to ink and pressure.", label="normalize contrast"
    )
    missing: str = declare_parameter(
        "mean",
        "Value of a background sector: the mean of its scale, or zero.",
        choices=("mean", "zero"),
        label="background sectors",
        choice_labels=("scale mean", "zero"),
    )

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Layout of the feature vector: (scales, orientations, bands, sectors)."""
        return self.scales, self.orientations, self.bands, self.sectors

    @property
    def radius(self) -> int:
        """Outer radius of the tessellation, in pixels at 500 dpi."""
        return self.inner_radius + self.bands * self.band_width

    @property
    def window_size(self) -> int:
        """Side of the square window that is filtered, in pixels."""
        return STEP * next_fast_len(ceil(2 * (self.radius + _MARGIN) / STEP), real=True)

    @property
    def step(self) -> int:
        """Sampling step of the responses, in pixels. From level 1 up, no filter passes a period of 4 px."""
        return 2 if self.first_level else 1

    def get_filter_bank(self) -> np.ndarray:
        """Return the read-only filter bank, for `decompose_image` on the window."""
        return _get_banks(self)[0]

    def get_sector_map(self, step: int = 1) -> np.ndarray:
        """Return the read-only sector labels of every `step`-th pixel of the window; -1 outside."""
        return _make_sector_labels(self, step)


def _get_banks(descriptor: Descriptor) -> tuple[np.ndarray, np.ndarray]:
    """Return the cached filter bank, plain and packed by `pair_filters`."""
    size, (scales, orientations, _, _) = descriptor.window_size, descriptor.shape
    cache = _small_bank_cache if size**2 * scales * orientations < 2e6 else _large_bank_cache
    return cache(descriptor.transform, size, scales, orientations, descriptor.first_level, descriptor.step)


def _make_banks(
    transform: str, size: int, scales: int, orientations: int, first_level: int, step: int
) -> tuple[np.ndarray, np.ndarray]:
    if transform == "gabor":
        bank = decomposition.make_gabor_bank(size, scales, orientations, min_period=4 * 2**first_level)
    else:
        bank = decomposition.make_steerable_bank(size, scales, orientations, first_level)
    bank.flags.writeable = False
    return bank, decomposition.pair_filters(bank, step)


# Paper 1's table 1 alternates among ten banks of a few MB each. The largest bank takes 300 MB.
_small_bank_cache, _large_bank_cache = lru_cache(maxsize=10)(_make_banks), lru_cache(maxsize=1)(_make_banks)


@lru_cache(maxsize=32)
def _make_sector_labels(descriptor: Descriptor, step: int) -> np.ndarray:
    """Build the sector map of a window, centered on it."""
    size, center = descriptor.window_size, (descriptor.window_size - 1) / 2
    tessellation = descriptor.bands, descriptor.band_width, descriptor.inner_radius, descriptor.sectors
    return freeze_array(make_sector_map((size, size), (center, center), *tessellation)[::step, ::step])


@lru_cache(maxsize=32)
def _sort_window_pixels(descriptor: Descriptor) -> tuple[np.ndarray, np.ndarray]:
    """Return `sort_sector_pixels` for the samples of the responses."""
    return sort_sector_pixels(descriptor.get_sector_map(descriptor.step), prod(descriptor.shape[2:]))


@dataclass(frozen=True, eq=False)
class Description:
    """A feature vector with its intermediates.

    Attributes
    ----------
    descriptor : Descriptor
        Settings used.
    centre : (2,) array
        (x, y) of the tessellation's center, in the pixels of the user's image.
    gray : (size, size) uint8 array
        Window around the center, at 500 dpi.
    on_print : (size, size) bool array
        Foreground mask of the window.
    coverage : (bands, sectors) array
        Foreground fraction of each sector.
    discs : float32 array
        The features, with shape `descriptor.shape`.
    """

    descriptor: Descriptor
    centre: np.ndarray
    gray: np.ndarray = field(repr=False)
    on_print: np.ndarray = field(repr=False)
    coverage: np.ndarray = field(repr=False)
    discs: np.ndarray = field(repr=False)

    @property
    def vector(self) -> np.ndarray:
        """The features as a flat vector."""
        return self.discs.ravel()

    @cached_property
    def window(self) -> np.ndarray:
        """The input of the filters: the normalized window, with positive ridges."""
        return _normalize_window(self.gray, self.on_print, self.descriptor, step=1)

    @cached_property
    def responses(self) -> np.ndarray:
        """The filter responses, as (scales, orientations, size, size)."""
        return decomposition.decompose_image(self.window, self.descriptor.get_filter_bank())


def describe(print_: Fingerprint, descriptor: Descriptor = Descriptor(), centre: Any = None) -> np.ndarray:
    """Compute paper 1's texture feature vector.

    Parameters
    ----------
    print_ : Fingerprint
    descriptor : Descriptor
        Tessellation and filter bank.
    centre : (float, float), optional
        (x, y) of the tessellation's center, in the pixels of `print_.image`. By default it is
        `descriptor.offset` below the reference point.

    Returns
    -------
    float32 array
        Flat vector with the layout `descriptor.shape`.

    Raises
    ------
    NoRidgesError
        If the foreground is empty.

    References
    ----------
    A. K. Jain, S. Prabhakar and L. Hong, "A multichannel approach to fingerprint classification",
    IEEE TPAMI 21(4), 1999, on which paper 1 builds.

    Examples
    --------
    >>> import fpwb
    >>> fpwb.describe(fpwb.open_dataset("sample")[0]).shape
    (1280,)
    """
    return describe_steps(print_, descriptor, centre).vector


def describe_steps(
    print_: Fingerprint,
    descriptor: Descriptor = Descriptor(),
    centre: Any = None,
    coarse_field: CoarseField | None = None,
) -> Description:
    """Compute the feature vector of `describe`, and keep its intermediates.

    Parameters
    ----------
    print_, descriptor, centre
        As for `describe`.
    coarse_field : CoarseField, optional
        `gradient_flow(print_.standard)`, if it is already computed.

    Returns
    -------
    Description
    """
    check_type(print_, "print_", Fingerprint)
    check_type(descriptor, "descriptor", Descriptor)
    coarse_field = coarse_field or gradient_flow(print_.standard)
    if not coarse_field.mask.any():
        raise make_no_ridges_error(print_)
    if centre is None:
        center = coarse_field.reference + (0, descriptor.offset)
    elif np.abs(check_array(centre, "centre", (2,))).max() < 1e6:
        center = print_.to_standard(centre)
    else:
        raise FpwbError(f"centre must be (x, y) in the pixels of the image, within 1e6; got {centre!r}.")
    half_size = (descriptor.window_size - 1) / 2
    corner = np.rint(center - half_size)
    gray, mask = _crop_window(print_.standard, coarse_field.mask, corner, descriptor.window_size)
    features = _compute_features(gray, mask, descriptor)
    return Description(descriptor, print_.from_standard(corner + half_size), gray, mask, *features)


def _crop_window(image: np.ndarray, mask: np.ndarray, corner: Any, size: int) -> tuple[np.ndarray, ...]:
    """Crop the image and its coarse `mask`. Outside pixels replicate the edge and are background."""
    transform, flags = np.column_stack([np.eye(2), corner]), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    gray = cv2.warpAffine(image, transform, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    pixels = mask.repeat(COARSE_STEP, axis=1).repeat(COARSE_STEP, axis=0)[: len(image), : image.shape[1]]
    return gray, cv2.warpAffine(pixels.view(np.uint8), transform, (size, size), flags=flags).view(bool)


def _normalize_window(gray: np.ndarray, mask: np.ndarray, descriptor: Descriptor, step: int) -> np.ndarray:
    """Return the input of the filters. With `step=2` and normalization, it has half the resolution."""
    if not descriptor.normalise:
        return np.float32(cv2.mean(gray)[0]) - gray
    window, _ = normalize_half_resolution(gray) if step == 2 else normalize_contrast(gray, CONTRAST_RADIUS)
    return window * mask[::step, ::step]


def _compute_features(gray: np.ndarray, mask: np.ndarray, descriptor: Descriptor) -> tuple[np.ndarray, ...]:
    """Return the sector coverage and the features of a window."""
    step, shape = descriptor.step, descriptor.shape
    window = _normalize_window(gray, mask, descriptor, step)
    pairs = decomposition.decompose_pairs(window, _get_banks(descriptor)[1])
    pixels, all_starts = _sort_window_pixels(descriptor)
    foreground = np.flatnonzero(mask[::step, ::step].take(pixels))
    starts = np.searchsorted(foreground, all_starts)
    deviations = compute_pair_deviations(pairs, pixels[foreground], starts)[: prod(shape[:2])].reshape(shape)
    coverage = (np.diff(starts) / np.maximum(np.diff(all_starts), 1)).reshape(shape[2:])
    if not (is_valid := coverage >= MIN_COVERAGE).all():
        use_mean = descriptor.missing == "mean" and is_valid.any()
        deviations[..., ~is_valid] = deviations[..., is_valid].mean((1, 2), keepdims=True) if use_mean else 0
    return coverage, deviations
