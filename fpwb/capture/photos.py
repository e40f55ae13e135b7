"""Convert a contactless photo of fingers into the equivalent of contact prints.

A photo is the mirror image of a print. Its ridges are lighter than its valleys, the sides of a finger are
foreshortened, and the shading has a much higher amplitude than the ridge pattern.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from fpwb.capture.cropping import UNIT_SQUARE, UPRIGHT_PRIOR, Crop, as_corners, crop_regions
from fpwb.capture.fingers import MIN_RIDGE_FRACTION, NOMINAL_RADIUS, Finger, find_fingers
from fpwb.capture.outlines import Outline
from fpwb.common import STANDARD_DPI, NoRidgesError
from fpwb.core.isolation import MIN_MULTIPLE_SIDE
from fpwb.core.pixels import check_size
from fpwb.core.regions import Region, find_regions
from fpwb.core.resolution import compute_nominal_period, estimate_ridge_period
from fpwb.ridges.grids import NOMINAL_PERIOD, rescale_image, smooth_gaussian

PREVIEW_SIDE = 1024  # Outlines are detected in a color copy with this longer side, in pixels.
_MIN_WIDTH = 160  # Of a finger, in pixels of the photo: about four per ridge.
# In half-widths. The pad is flatter than a cylinder, and the outline itself resembles a ridge.
_CREASE_RANGE, _CURVATURE_RADIUS, _MAX_DISTANCE = (2.5, 4.0), 1.3, 0.92
_MIN_CREASE_CONTRAST = 0.02  # As a fraction of the skin's intensity.
_NOISE_SIGMA, _SHADING_SIGMA, _CONTRAST_SIGMA = 1.0, 3.5, 9.0  # In pixels at 500 dpi.
_CONTRAST_FLOOR = 0.6  # In gray levels. It limits the gain in flat areas.
_COHERENCE_RANGE = (0.15, 0.25)  # From blank to full contrast.
_BACKGROUND, _MEAN_INTENSITY, _GAIN = 240, 150, 60
_MARGIN, _MAX_FRAGMENT_DISTANCE = -1, 40  # In ridge periods.


def extract_fingertips(
    photo: np.ndarray, color: np.ndarray | None, name: str, dpi: float | None, light_ridges: bool
) -> list[Crop]:
    """Convert each fingertip in a grayscale photo to a print at 500 dpi, or raise NoRidgesError.

    `color` is an optional RGB copy at any size. `dpi` is the photo's resolution, if it is known.
    """
    preview = photo if color is None else color
    preview = rescale_image(preview, min(PREVIEW_SIDE / max(preview.shape), 1))
    fingers = find_fingers(photo, preview if preview.ndim == 3 else np.dstack([preview] * 3))
    if sum(finger.ridge_fraction for finger in fingers) > MIN_RIDGE_FRACTION:
        scale = STANDARD_DPI / dpi if dpi else _estimate_scale(fingers)
        return [_unroll_fingertip(photo, finger.outline, scale, light_ridges) for finger in fingers]
    if period := compute_nominal_period(dpi) if dpi else estimate_ridge_period(photo):
        scale = NOMINAL_PERIOD / period
        check_size(photo.shape[1] * scale, len(photo) * scale, name, " at 500 dpi")
        if crops := _crop_ridge_area(photo, scale, light_ridges):
            return crops
    if not fingers:
        raise NoRidgesError(f"{name} shows no ridges; use a focused close-up with side lighting.")
    if (width := 2 * abs(fingers[0].outline.axis)) < _MIN_WIDTH:
        raise NoRidgesError(f"{name} has too few pixels across a finger: {width:.0f}; minimum {_MIN_WIDTH}.")
    raise NoRidgesError(f"{name} is out of focus: it shows skin but no ridges. Focus on the fingertips.")


def _estimate_scale(fingers: list[Finger]) -> float:
    """Estimate the factor that resamples the photo to 500 dpi, from the finger widths and ridge periods.

    Each varies by about 12% between people, so their geometric mean is more accurate than either.
    """
    radius = np.median([abs(finger.outline.axis) for finger in fingers])
    weights = [finger.ridge_fraction + 1e-3 for finger in fingers]
    period = np.average([finger.period for finger in fingers], weights=weights)
    return float(np.sqrt(NOMINAL_RADIUS / radius * NOMINAL_PERIOD / period))


def _unroll_fingertip(photo: np.ndarray, outline: Outline, scale: float, light_ridges: bool) -> Crop:
    """Unroll the finger's surface from the tip to the first crease, upright and mirrored, at 500 dpi."""
    step, radius, length = 1 / (scale * abs(outline.axis)), _CURVATURE_RADIUS, _find_crease(photo, outline)
    extent = radius * np.arcsin(1 / radius)
    max_size = MIN_MULTIPLE_SIDE - 1  # Prevents a print split by glare from being counted as two.
    along = np.arange(extent * outline.elongation, -length - 0.15, -step)[:max_size]
    across = np.arange(half_width := min(extent, step * (max_size - 1) / 2), -half_width, -step)
    # Arc length from the finger's axis, or from the tip's center, becomes a distance in the photo.
    side, tip = along.clip(max=0)[:, None], along.clip(0)[:, None]
    width = 1 - outline.taper * side
    arc = tip / outline.elongation + 1j * across / width
    projection = arc * np.sinc(np.abs(arc).clip(max=extent) / radius / np.pi)
    grid = side + projection.real * outline.elongation + 1j * projection.imag * width
    mask = (np.abs(projection) < _MAX_DISTANCE) & (side > -length) & outline.is_visible(photo, grid)
    image = _blank_noise(_flatten_shading(outline.sample_photo(photo, grid, step), light_ridges), mask)
    x, y = UNIT_SQUARE.astype(int).T
    corners = outline.center + outline.axis * (along[-y] + 1j * across[-x])
    return Crop(image, as_corners(np.column_stack([corners.real, corners.imag]) - 0.5))


def _find_crease(photo: np.ndarray, outline: Outline) -> float:
    """Return the distance from the tip's center to the darkest transverse line, in half-widths."""
    step = 0.02
    depths = np.arange(_CREASE_RANGE[0], _CREASE_RANGE[1], step) - outline.elongation
    patch = outline.sample_photo(photo, np.add.outer(-depths, 1j * np.arange(-0.6, 0.6, step)), step)
    profile = patch.mean(axis=1, keepdims=True) + 1
    contrast = 1 - smooth_gaussian(profile, 2) / smooth_gaussian(profile, 10)
    return float(depths[contrast.argmax() if contrast.max() > _MIN_CREASE_CONTRAST else len(depths) * 2 // 3])


def _flatten_shading(image: np.ndarray, light_ridges: bool) -> np.ndarray:
    """Band-pass filter an image at 500 dpi and normalize its contrast, with dark ridges."""
    detail = smooth_gaussian(image.astype(np.float32), _NOISE_SIGMA)
    detail -= smooth_gaussian(detail, _SHADING_SIGMA)
    detail /= smooth_gaussian(np.abs(detail), _CONTRAST_SIGMA) + _CONTRAST_FLOOR
    return (_MEAN_INTENSITY + (-_GAIN if light_ridges else _GAIN) * detail).clip(0, 255).astype(np.uint8)


def _blank_noise(image: np.ndarray, mask: np.ndarray | bool = True) -> np.ndarray:
    """Keep only the coherent pixels of `mask`. Noise under glare or defocus gives spurious minutiae."""
    dy, dx = np.gradient(smooth_gaussian(pixels := image.astype(np.float32), 1.2))
    xx, yy, xy = (smooth_gaussian(product, _CONTRAST_SIGMA) for product in (dx * dx, dy * dy, dx * dy))
    coherence = smooth_gaussian(np.hypot(xx - yy, 2 * xy) / (xx + yy + 0.1), _CONTRAST_SIGMA)
    alpha = smooth_gaussian(mask * np.interp(coherence, _COHERENCE_RANGE, (0, 1)), 3)
    return np.rint(_BACKGROUND + (pixels - _BACKGROUND) * alpha).astype(np.uint8)


def _crop_ridge_area(photo: np.ndarray, scale: float, light_ridges: bool) -> list[Crop]:
    """Convert a close-up without a finger outline to one Crop. Return [] if it has no ridge regions."""
    page = _flatten_shading(rescale_image(photo, scale)[:, ::-1], light_ridges)
    regions = sorted(find_regions(page), key=lambda region: -len(region.positions))
    max_distance = _MAX_FRAGMENT_DISTANCE * NOMINAL_PERIOD
    if not (parts := [part for part in regions if abs(part.centroid - regions[0].centroid) < max_distance]):
        return []
    prior = 0 if page.shape[1] > len(page) else UPRIGHT_PRIOR  # A wide crop suggests a horizontal finger.
    region = reduce(Region.merge_region, parts)
    is_near = np.abs(region.positions - region.centroid) < MIN_MULTIPLE_SIDE / 2 - 3 * NOMINAL_PERIOD
    region = replace(region, positions=region.positions[is_near], normals=region.normals[is_near])
    ((image, corners),) = crop_regions(page, [region], NOMINAL_PERIOD, _MARGIN, prior)
    photo_corners = (np.array(corners) * (-1, 1) + (page.shape[1] - 1, 0) + 0.5) / scale - 0.5
    return [Crop(_blank_noise(image), as_corners(photo_corners))]
