"""Ground-truth minutiae from markup, from the generator or from reference templates."""

import warnings
from typing import Any

import cv2
import numpy as np

from fpwb.common import FpwbError, PathLike
from fpwb.core import Dataset, Fingerprint, Minutiae
from fpwb.experiments.markup import MARKUP_DIRECTORY, Markup
from fpwb.experiments.metrics.minutiae import assign_minutiae


class NoTruthError(FpwbError):
    """No print has markup, synthetic ground truth or a reference template."""


def get_true_minutiae(
    print_: Fingerprint, markup: PathLike | None = MARKUP_DIRECTORY
) -> tuple[Minutiae, np.ndarray | None] | None:
    """Return a print's ground truth: its markup or, failing that, a synthetic print's true minutiae.

    Parameters
    ----------
    print_ : Fingerprint
        The print.
    markup : path-like or None
        Markup directory, or None to ignore markup.

    Returns
    -------
    (Minutiae, array or None), or None
        The minutiae and, for synthetic truth or a region of interest, the `depth` of `score_minutiae`.
        None without ground truth.
    """
    if markup is not None and len(print_markup := Markup(print_, markup)):
        return print_markup.truth, print_markup.depth
    if print_.truth is None:
        return None
    depth = cv2.distanceTransform(np.pad(print_.truth.mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return Minutiae(print_.truth.minutiae, print_.dpi, print_.image.shape, print_.name), depth


def find_references(prints: Dataset, truth: Dataset) -> tuple[Dataset, list[Any]]:
    """Return the prints that have a template in `truth`, by labels or by name, and those templates."""
    if not truth.holds_templates:
        raise FpwbError("truth must contain templates, as from open_dataset('minutiae.csv'); got images.")
    lookup: dict[Any, int] = {record.name: index for index, record in enumerate(truth.records)}
    lookup |= {(r.finger, r.impression): i for i, r in enumerate(truth.records) if r.finger and r.impression}
    indices = [lookup.get((r.finger, r.impression), lookup.get(r.name)) for r in prints.records]
    if names := [name for name, index in zip(prints.names, indices, strict=True) if index is None]:
        message = f"truth has no template for {len(names)} of {len(prints)} prints, such as {names[0]}"
        if len(names) == len(prints):
            raise NoTruthError(f"{message}; name the templates like the prints.")
        warnings.warn(f"{message}; they are excluded.", stacklevel=4)
    return prints[[index is not None for index in indices]], [truth[i] for i in indices if i is not None]


def rescale_reference(reference: Minutiae, extracted: Minutiae) -> Minutiae:
    """Convert `reference` from its own resolution to the pixels of `extracted`.

    Without an image size, a template's dpi may be nominal: an .xyt file is read as 500 dpi even if mindtct
    wrote it in the pixels of another resolution. It is left unscaled if that pairs more minutiae.
    """
    scale = extracted.dpi / reference.dpi
    scaled_copy = Minutiae(reference.table * [scale, scale, 1, 1, 1], extracted.dpi, name=reference.name)
    if reference.shape and extracted.shape:
        reference = reference if reference.shape == extracted.shape else scaled_copy
    elif not reference.dpi_guessed:
        reference = max(scaled_copy, reference, key=lambda truth: len(assign_minutiae(extracted, truth)[0]))
    if extracted.shape and np.any((reference.points < -1) | (reference.points > extracted.shape[::-1])):
        hint = "check its dpi, and that its origin is the top left corner, unlike that of a plain .xyt file"
        raise FpwbError(
            f"The truth for {reference.name} is out of bounds for shape {extracted.shape}; {hint}."
        )
    return reference
