"""Ridge maps for minutiae that the default extractor did not produce: another extractor's, or a region's."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from fpwb.common import FpwbError, check_array, check_type
from fpwb.core import Fingerprint, Minutiae
from fpwb.minutiae.extraction import Extraction, extract_minutiae
from fpwb.minutiae.matching.ridge_map import MappedMinutiae, get_patch_source, get_ridge_map
from fpwb.minutiae.stages import Extractor
from fpwb.ridges import ridge_field

MIN_RELIABILITY = 0.4  # even a low-quality minutia counts against a match if it is unpaired
_DPI_TOLERANCE = 0.01  # relative; template formats round the resolution to whole pixels per centimeter
_QUALITY_TOLERANCE = 0.1  # median difference from the nearest built-in candidates; thinning stays below it
_MAX_OUTSIDE_FRACTION = 0.1  # of the minutiae; more implies another coordinate frame


def attach_ridge_map(minutiae: Minutiae, print_: Fingerprint) -> Minutiae:
    """Attach a print's ridge map to minutiae from any extractor, so that their scores are calibrated.

    Parameters
    ----------
    minutiae : Minutiae
        In the pixels of `print_.image`, or in those of `print_.standard` if their `shape` states that.
    print_ : Fingerprint
        The print that they were extracted from.

    Returns
    -------
    Minutiae
        The same table, with the default extractor's ridge map and a calibration of the quality scale. No map
        is attached if that extractor finds no minutiae or, with a warning, if the coordinate frames differ.
    """
    check_type(minutiae, "minutiae", Minutiae)
    check_type(print_, "print_", Fingerprint)
    is_standard = minutiae.dpi == 500 and minutiae.shape == print_.standard.shape
    image, dpi = (print_.standard, 500) if is_standard else (print_.image, print_.dpi)
    outliers = ((minutiae.points < -1) | (minutiae.points > image.shape[::-1])).any(axis=1)
    if abs(minutiae.dpi / dpi - 1) > _DPI_TOLERANCE or outliers.sum() > _MAX_OUTSIDE_FRACTION * len(outliers):
        message = "minutiae are not in the pixels and dpi of print_.image, so they get no ridge map."
        warnings.warn(message, stacklevel=2)
        return minutiae
    extraction = extract_minutiae(print_)
    fields: dict[str, Any] = {"ridges": get_ridge_map(minutiae)}
    if len(extraction) and len(minutiae):
        points = print_.from_standard(minutiae.points) if is_standard else minutiae.points
        gain = _estimate_gain(points, minutiae.quality, extraction)
        fields = {
            "ridges": get_ridge_map(extraction),
            "patches": get_patch_source(extraction),
            "quality_gain": gain,
        }
    dpi_guessed = minutiae.dpi_guessed or print_.dpi_guessed
    return MappedMinutiae(minutiae.table, minutiae.dpi, image.shape, minutiae.name, dpi_guessed, **fields)


def _estimate_gain(points: np.ndarray, quality: np.ndarray, extraction: Extraction) -> float:
    """Return the factor that gives `quality` the mean of fpwb's on this print, or 1 if it is on that scale.

    Low quality discounts unpaired minutiae, so an uncalibrated scale inflates the false match rate.
    """
    _, indices = cKDTree(extraction.candidates.points).query(points)
    error = np.median(abs(extraction.candidates.quality[indices] - quality))
    if error <= min(_QUALITY_TOLERANCE, np.ptp(quality)):
        return 1.0
    return float(extraction.quality.clip(MIN_RELIABILITY).mean() / quality.clip(MIN_RELIABILITY).mean())


def standardize_ridge_map(minutiae: Minutiae) -> Minutiae:
    """Give an extraction with another field or enhancement the default ridge map, on which scores rely."""
    if isinstance(minutiae, Extraction):
        settings = minutiae.settings
        if (settings.field, settings.enhancement) != (Extractor.field, Extractor.enhancement):
            return attach_ridge_map(minutiae, minutiae.print_)
    return minutiae


def check_region(region: Any, print_: Fingerprint) -> np.ndarray:
    """Return the mask of the polygon `region`. Raise FpwbError if it is invalid or covers no pixel."""
    from skimage.draw import polygon2mask  # Slow to import.

    vertices = check_array(region, "region (x and y of each vertex)", ("n", 2))
    if len(vertices) < 3 or not (mask := polygon2mask(print_.image.shape, vertices[:, ::-1])).any():
        raise FpwbError(f"region must have 3 or more vertices and cover a pixel; got {vertices.tolist()}.")
    return mask


def extract_region(print_: Fingerprint, region: Any) -> MappedMinutiae:
    """Extract the minutiae and the ridge map of a region of interest, such as the outline of a latent.

    Parameters
    ----------
    print_ : Fingerprint
    region : (n, 2) array_like
        Vertices of a polygon, as x and y in the pixels of `print_.image`. It replaces the segmentation: all
        of it is foreground, and nothing outside it affects the result.

    Returns
    -------
    Minutiae
        In the pixels of `print_.image`, ready for `match`.

    Raises
    ------
    FpwbError
        If `region` has fewer than three vertices, or does not overlap the image.
    """
    check_type(print_, "print_", Fingerprint)
    mask = check_region(region, print_)
    masked_print = print_.with_image(np.where(mask, print_.image, np.uint8(print_.image[mask].mean())))
    minutiae = extract_minutiae(masked_print, Extractor(field=lambda image: ridge_field(image, mask=mask)))
    metadata = print_.dpi, print_.image.shape, print_.name, print_.dpi_guessed
    return MappedMinutiae(
        minutiae.table, *metadata, ridges=get_ridge_map(minutiae), patches=get_patch_source(minutiae)
    )
