"""The reference point: the point of maximum upward ridge curvature.

It is the upper core of a loop or whorl, and is also defined for a plain arch.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fpwb.common import NoRidgesError, check_type
from fpwb.ridges import grids
from fpwb.ridges.detector import is_fingerprint
from fpwb.ridges.field import RidgeField, ridge_field
from fpwb.ridges.grids import downsample_by_two, smooth_gaussian
from fpwb.ridges.normalization import normalize_half_resolution
from fpwb.ridges.orientation import compute_magnitude
from fpwb.ridges.segmentation import INTERIOR, segment_by_contrast
from fpwb.ridges.singular import doubled

COARSE_STEP = 8  # Side of a coarse field's cell, in px.
_FILTER_SIGMAS = 1.5, 3.0, 5.0  # Of the symmetry filter, in cells.
_BORDER_SIGMA = 6.0  # Cells. The response is attenuated near the border, where the orientation is unreliable.
_ISOTROPIC_WEIGHT = 0.3  # Of the response to a core in any direction, relative to an upright core.
_PEAK_FRACTION = 0.1  # The centroid is taken over this top fraction of the peak.
_TENSOR_SIGMA = 11.2 / COARSE_STEP  # Of the structure tensor, in cells.
_MIN_COHERENCE, _MIN_CONTRAST = 0.55, 1.0  # Of a coherent cell; the contrast is in gray levels.
_MIN_CELL_COUNT, _MIN_CELL_FRACTION = 150, 0.04  # Coherent cells that the gradient estimate requires.
# The normalized image's gradient energy grows with frequency. A print with this coherent energy in this
# fraction of its foreground needs no `is_fingerprint`. Photographs that it refuses have at most 0.04.
_CLEAR_ENERGY, _CLEAR_FRACTION = 550, 0.12
_MIN_WEIGHT = 0.2  # Regularizes the normalized convolution where there is little foreground.
_MASK_THRESHOLD = 0.3  # Minimum foreground contrast, as a fraction of the coherent cells' contrast.
_FULL_CONTRAST = 0.8  # Fraction of the median foreground contrast from which a cell has full weight.
_HALF_SATURATION = 0.15  # The coherence at which a vector has length 1/2.


@dataclass(frozen=True, eq=False)
class CoarseField:
    """An orientation field and mask on 8 px cells, which suffice for the reference point.

    Attributes
    ----------
    vectors : (rows, columns, 2) float32 array
        Doubled-angle vectors, shorter at low coherence and zero in the background.
    mask : (rows, columns) bool array
        Foreground cells.
    """

    vectors: np.ndarray
    mask: np.ndarray

    @cached_property
    def reference(self) -> np.ndarray:
        """The result of `reference_point`, cached for the descriptors that share this field."""
        return reference_point(self)


def gradient_flow(image: np.ndarray) -> CoarseField:
    """Estimate a coarse orientation field from the structure tensor, several times faster than `ridge_field`.

    An image with too few coherent cells to distinguish ridges from noise falls back on `ridge_field`.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi with dark ridges, in gray levels from 0 to 255.

    Returns
    -------
    CoarseField
        Its mask is empty if the image has no ridges.
    """
    padded_image = grids.pad_to_multiple(grids.check_image(image), COARSE_STEP)
    half_image, contrast = normalize_half_resolution(padded_image)
    dx, dy = cv2.Scharr(half_image, -1, 1, 0), cv2.Scharr(half_image, -1, 0, 1)
    xx, yy, xy = map(grids.downsample_by_four, (dx * dx, dy * dy, dx * dy))
    cosine, sine, energy = (smooth_gaussian(moment, _TENSOR_SIGMA) for moment in (yy - xx, 2 * xy, xx + yy))
    vectors = cv2.merge([cosine / (energy + 1e-3), sine / (energy + 1e-3)])
    coherence = smooth_gaussian(compute_magnitude(smooth_gaussian(vectors, 1.0)), 1.0)
    contrast = downsample_by_two(contrast)
    seeds = (coherence > _MIN_COHERENCE) & (contrast > _MIN_CONTRAST)
    mask = segment_by_contrast(contrast, coherence, _MASK_THRESHOLD)
    min_count = max(_MIN_CELL_FRACTION * seeds.size, _MIN_CELL_COUNT)
    clear_count = np.count_nonzero(mask & (coherence * energy > _CLEAR_ENERGY))
    is_clear = clear_count > max(_CLEAR_FRACTION * np.count_nonzero(mask), _MIN_CELL_COUNT)
    if np.count_nonzero(seeds[INTERIOR]) < min_count or not (is_clear or is_fingerprint(padded_image, mask)):
        return coarsen_field(ridge_field(image))
    return _build_coarse_field(vectors, mask)


def coarsen_field(field: RidgeField) -> CoarseField:
    """Downsample a ridge field. Faint cells get less weight, as scanner streaks in a smudge are coherent."""
    stride = COARSE_STEP // field.step
    median_contrast = np.median(field.contrast[field.mask]) if field.mask.any() else 1
    strength = np.minimum(smooth_gaussian(field.contrast, 2) / (_FULL_CONTRAST * median_contrast + 1e-6), 1)
    vectors = grids.pad_to_multiple(doubled(field.orientation, field.coherence * strength**2), stride)
    return _build_coarse_field(downsample_by_two(vectors), field.mask[::stride, ::stride])


def _build_coarse_field(vectors: np.ndarray, mask: np.ndarray) -> CoarseField:
    """Saturate the vector lengths and zero the background."""
    return CoarseField(vectors * (mask / (compute_magnitude(vectors) + _HALF_SATURATION))[..., None], mask)


def compute_core_response(field: CoarseField) -> np.ndarray:
    """Filter an orientation field for the parabolic symmetry of an upright core.

    The filter is a derivative of the smoothed vectors, summed over three scales: the largest is robust to
    scars, and the smallest localizes the peak.

    Parameters
    ----------
    field : CoarseField
        Result of `gradient_flow`.

    Returns
    -------
    (rows, columns) float32 array
        Response of each cell, in arbitrary units.

    References
    ----------
    K. Nilsson and J. Bigun, "Localization of corresponding points in fingerprints by complex filtering",
    Pattern Recognition Letters 24(13), 2003.
    """
    check_type(field, "field", CoarseField)
    weights, (cosine, sine) = field.mask.astype(np.float32), np.zeros((2, *field.mask.shape), np.float32)
    channels = cv2.merge([*cv2.split(field.vectors), weights])
    for sigma in _FILTER_SIGMAS:
        cosine_sum, sine_sum, weight_sum = cv2.split(smooth_gaussian(channels, sigma))
        gain = sigma / (weight_sum + _MIN_WEIGHT)
        cosine, sine = cosine + cosine_sum * gain, sine + sine_sum * gain
    y_response = -cv2.Sobel(cosine, -1, 0, 1) - cv2.Sobel(sine, -1, 1, 0)
    x_response = cv2.Sobel(cosine, -1, 1, 0) - cv2.Sobel(sine, -1, 0, 1)
    attenuation = cv2.GaussianBlur(weights, (0, 0), _BORDER_SIGMA, borderType=cv2.BORDER_CONSTANT)
    return (y_response + _ISOTROPIC_WEIGHT * cv2.magnitude(y_response, x_response)) * attenuation


def reference_point(field: RidgeField | CoarseField) -> np.ndarray:
    """Locate the reference point as the centroid of the highest peak of `compute_core_response`.

    An arch has an elongated peak, whose centroid is more repeatable than its maximum.

    Parameters
    ----------
    field : RidgeField or CoarseField
        Field of a print that is upright to within about 30 degrees.

    Returns
    -------
    (2,) array
        (x, y) in pixels at 500 dpi.

    Raises
    ------
    NoRidgesError
        If the mask is empty.
    """
    check_type(field, "field", RidgeField, CoarseField)
    coarse_field = field if isinstance(field, CoarseField) else coarsen_field(field)
    if not coarse_field.mask.any():
        raise NoRidgesError("field.mask is empty: the image has no usable ridges; check image and dpi.")
    response = np.where(coarse_field.mask, compute_core_response(coarse_field), -np.inf)
    peak = response.argmax()
    height = response - response.flat[peak] + _PEAK_FRACTION * abs(response.flat[peak]) + 1e-3
    _, labels = cv2.connectedComponents((height > 0).view(np.uint8))
    moments = cv2.moments(np.where(labels == labels.flat[peak], height, 0))
    return (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) * COARSE_STEP - 0.5
