"""Enrollment: run a built-in or custom extractor and matcher, and serialize the templates between them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fpwb.common import FpwbError
from fpwb.core import Fingerprint, Minutiae
from fpwb.minutiae.extraction import extract_minutiae
from fpwb.minutiae.matching.attachment import attach_ridge_map, standardize_ridge_map
from fpwb.minutiae.matching.matcher import Matcher
from fpwb.minutiae.matching.patches import NO_DESCRIPTORS, look_up_descriptors
from fpwb.minutiae.matching.ridge_map import MappedMinutiae, get_patch_source, get_ridge_map, has_ridge_map
from fpwb.minutiae.matching.scores import match
from fpwb.minutiae.matching.template import check_matchable, compute_poses, is_matchable
from fpwb.minutiae.stages import Extractor

Scorer = Callable[[Minutiae, Minutiae], float]
AnyExtractor = Extractor | Callable[[Fingerprint], Minutiae]
AnyMatcher = Matcher | Scorer


def check_extractor(extractor: Any) -> None:
    """Raise FpwbError unless `extractor` is an Extractor or a function."""
    if isinstance(extractor, type) or not (isinstance(extractor, Extractor) or callable(extractor)):
        raise FpwbError(f"extractor is {extractor!r}; use Extractor(...) or a function of one print.")


def run_extractor(print_: Fingerprint, extractor: AnyExtractor) -> Minutiae:
    """Extract minutiae with their ridge map. A custom function receives the print without name or labels."""
    if isinstance(extractor, Extractor):
        return extract_minutiae(print_, extractor)
    minutiae = extractor(print_.strip_labels())
    if not isinstance(minutiae, Minutiae):
        raise FpwbError(
            f"The extractor returned a {type(minutiae).__name__}; return fpwb.Minutiae(table, print_.dpi), "
            "where table has rows of x, y, angle_deg, kind and quality."
        )
    return minutiae if has_ridge_map(minutiae) else attach_ridge_map(minutiae, print_)


def describe_evidence(templates: Iterable[Minutiae], matcher: AnyMatcher = Matcher()) -> str:
    """Label the evidence that a matcher uses to compare `templates`.

    Parameters
    ----------
    templates : iterable of Minutiae
        The enrolled templates.
    matcher : Matcher or callable
        The evidence of a custom function is unknown.

    Returns
    -------
    str
        "minutiae and ridges", "minutiae only", "mixed" if only some templates have a ridge map, or
        "custom matcher".
    """
    if not isinstance(matcher, Matcher):
        return "custom matcher"
    has_maps = [has_ridge_map(minutiae) for minutiae in templates]
    if matcher.minutiae_only or not any(has_maps):
        return "minutiae only"
    return "minutiae and ridges" if all(has_maps) else "mixed"


def enroll_print(print_: Fingerprint, extractor: AnyExtractor) -> dict[str, np.ndarray]:
    """Extract a print's minutiae as arrays. Raises NoRidgesError unless `is_matchable` holds."""
    minutiae = run_extractor(print_, extractor)
    check_matchable(minutiae, print_.name)
    return serialize_minutiae(minutiae, print_.dpi_guessed)


def serialize_minutiae(minutiae: Minutiae, dpi_guessed: bool = False) -> dict[str, np.ndarray]:
    """Serialize the table, metadata, ridge map and patch descriptors. Zero sizes mean unknown."""
    minutiae = standardize_ridge_map(minutiae)
    metadata = [minutiae.dpi, dpi_guessed or minutiae.dpi_guessed, *(minutiae.shape or (0, 0))]
    if isinstance(minutiae, MappedMinutiae) and minutiae.quality_gain != 1:
        metadata.append(minutiae.quality_gain)
    source = get_patch_source(minutiae)
    arrays = {
        "minutiae": minutiae.table,
        "image": np.array(metadata, float),
        "ridges": get_ridge_map(minutiae),
    }
    return arrays | {
        "patches": source(compute_poses(minutiae)) if source and len(minutiae) else NO_DESCRIPTORS
    }


def restore_minutiae(arrays: Mapping[str, np.ndarray]) -> Minutiae:
    """Invert `serialize_minutiae`. The result has no name, and scores as the original does."""
    dpi, is_guessed, height, width, *gain = arrays["image"].tolist()
    shape = (int(height), int(width)) if height else None
    fields: dict[str, Any] = {"ridges": arrays["ridges"], "quality_gain": gain[0] if gain else 1.0}
    if len(arrays["patches"]):
        fields["patches"] = partial(_restore_descriptors, arrays["minutiae"], dpi, arrays["patches"])
    return MappedMinutiae(arrays["minutiae"], dpi, shape, dpi_guessed=bool(is_guessed), **fields)


def _restore_descriptors(table: np.ndarray, dpi: float, stored: np.ndarray, poses: np.ndarray) -> np.ndarray:
    return look_up_descriptors(compute_poses(Minutiae(table, dpi)), stored, poses)


def restore_matchable_minutiae(arrays: Mapping[str, np.ndarray]) -> Minutiae | None:
    """Like `restore_minutiae`, but return None unless `is_matchable` holds."""
    minutiae = restore_minutiae(arrays)
    return minutiae if is_matchable(minutiae) else None


def make_scorer(matcher: AnyMatcher) -> Scorer:
    """Return `matcher` as a function of two Minutiae whose result is validated."""
    if isinstance(matcher, Matcher):
        return partial(match, settings=matcher)
    if isinstance(matcher, type) or not callable(matcher):
        raise FpwbError(f"matcher is {matcher!r}; use Matcher(...) or a function of two Minutiae.")
    return partial(_call_matcher, matcher)


def _call_matcher(matcher: Scorer, probe: Minutiae, reference: Minutiae) -> float:
    score = matcher(probe, reference)
    if hasattr(score, "item") and np.shape(score) in ((), (1,)):  # an array or tensor of one element
        score = score.item()
    if not isinstance(score, Real) or np.isnan(float(score)):
        raise FpwbError(f"The matcher returned {score!r:.60}; return one number, higher for a better match.")
    return float(score)
