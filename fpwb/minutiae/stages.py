"""The stages of extraction. Each runs the built-in method, or a custom function whose result it validates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fpwb.common import FpwbError, Parameters, declare_parameter, freeze_array
from fpwb.common.parameters import declare_stage, get_function_name
from fpwb.core import Minutiae
from fpwb.minutiae.detection import find_candidates, move_to_valley_tips
from fpwb.minutiae.filters import CUSTOM_FILTER, FilterSettings, RatedCandidates, apply_filters
from fpwb.minutiae.principal.fitting import CurveSettings, PrincipalGraph, fit_principal_graph
from fpwb.minutiae.principal.graph import Graph
from fpwb.minutiae.principal.thinning import thin_zhang_suen
from fpwb.minutiae.quality import predict_minutia_quality
from fpwb.ridges import EnhancementSettings, FieldSettings, RidgeField, enhance_gabor, ridge_field

type Enhancer = Callable[[RidgeField], np.ndarray]

_MAX_BLOCK_FRACTION = 0.2  # solid 2 x 2 blocks per skeleton pixel; unthinned ridges have far more


@dataclass(frozen=True)
class Extractor(Parameters):
    """Settings for every stage of extraction. `Extractor.paper()` is paper 2's published pipeline.

    Four stages accept a function in place of their settings:

    - `field(image)`: from the grayscale image at 500 dpi to a RidgeField;
    - `enhancement(field)`: to an array of the image's shape, positive on ridges only;
    - `skeleton(ridges)`: from a bool image of the ridges to one of lines one pixel wide;
    - `filters(candidates)`: from RatedCandidates to a bool for each, true to keep it.

    Examples
    --------
    >>> import fpwb
    >>> settings = fpwb.Extractor(skeleton="thinning").replace({"filters.border": 20})
    >>> fpwb.extract_minutiae(fpwb.open_dataset("sample")[0], settings).steps.principal is None
    True
    """

    field: FieldSettings | Callable[[np.ndarray], RidgeField] = declare_stage(FieldSettings())
    enhancement: EnhancementSettings | Enhancer = declare_stage(EnhancementSettings())
    skeleton: str | Callable[[np.ndarray], np.ndarray | PrincipalGraph] = declare_parameter(
        "principal curves",
        "Thinning is Zhang and Suen's, with crossing numbers: the paper's baseline.",
        choices=("principal curves", "thinning"),
        or_function=True,
    )
    curves: CurveSettings = CurveSettings(tolerance=0.1, fit_twice=False)
    reach: float = declare_parameter(
        12.0, "Arc length that defines a direction.", label="direction length", unit="px", low=3, high=40
    )
    valley_tips: bool = declare_parameter(
        True, "Locate a bifurcation at its valley ending, not at the junction of its curves.", paper=False
    )
    filters: FilterSettings | Callable[[RatedCandidates], np.ndarray] = declare_stage(FilterSettings())
    longest_feature: float = declare_parameter(
        40.0, "Maximum length of a short ridge, or of a side of an enclosure.", unit="px", low=0, high=100
    )


def estimate_field(image: np.ndarray, settings: Extractor) -> RidgeField:
    """Estimate the foreground mask, orientation field and ridge period."""
    if not callable(settings.field):
        return ridge_field(image, settings.field)
    ridges = settings.field(image.copy())
    if not isinstance(ridges, RidgeField) or ridges.normalised.shape != image.shape:
        expected = f"a RidgeField of shape {image.shape}, such as ridge_field(image, orientation=...)"
        raise _make_return_error("field", settings.field, _describe_value(ridges), expected)
    return ridges


def enhance_ridges(ridges: RidgeField, settings: Extractor) -> np.ndarray:
    """Return the enhanced image: positive on ridges, and zero in the background."""
    if not callable(enhance := settings.enhancement):
        return freeze_array(enhance_gabor(ridges, enhance))
    enhanced, foreground = enhance(ridges), ridges.per_pixel(ridges.mask)
    expected = f"an array of shape {foreground.shape}, positive on ridges and negative in valleys"
    if not _is_real_array(enhanced, foreground.shape):
        raise _make_return_error("enhancement", enhance, _describe_value(enhanced), expected)
    if not np.isfinite(enhanced[foreground]).all():
        raise _make_return_error("enhancement", enhance, "NaN or infinity in the foreground", expected)
    if foreground.any() and (enhanced[foreground] > 0).all():
        raise _make_return_error("enhancement", enhance, "only positive values", expected)
    return freeze_array(np.where(foreground, enhanced, 0), np.float32)


def skeletonize_ridges(binary: np.ndarray, settings: Extractor) -> tuple[PrincipalGraph | None, Graph]:
    """Return the principal graph's intermediates, or None after thinning, and the skeleton as a graph."""
    if settings.skeleton == "principal curves":
        principal = fit_principal_graph(binary, settings.curves)
        return principal, principal.graph
    thinner = settings.skeleton if callable(settings.skeleton) else thin_zhang_suen
    skeleton = thinner(binary)
    if isinstance(skeleton, PrincipalGraph):
        return skeleton, skeleton.graph
    expected = f"a bool array of shape {binary.shape}, true on lines one pixel wide"
    if not _is_real_array(skeleton, binary.shape):
        raise _make_return_error("skeleton", thinner, _describe_value(skeleton), expected)
    lines = skeleton > 0
    blocks = lines[1:, 1:] & lines[1:, :-1] & lines[:-1, 1:] & lines[:-1, :-1]
    if np.count_nonzero(blocks) > _MAX_BLOCK_FRACTION * np.count_nonzero(lines):
        raise _make_return_error("skeleton", thinner, "thick lines", expected)
    return None, Graph.from_skeleton(lines)


def detect_candidates(
    graph: Graph, ridges: RidgeField, enhanced: np.ndarray, settings: Extractor
) -> RatedCandidates:
    """Detect the skeleton's endpoints and junctions, with their direction, kind and quality."""
    ends = find_candidates(graph, settings.reach)
    tips = move_to_valley_tips(ends, enhanced)
    quality = predict_minutia_quality(ends, tips, ridges, enhanced)
    points, rows = tips if settings.valley_tips else ends.points, np.arange(len(ends))
    table = np.column_stack([points, np.degrees(ends.angles) % 360, ends.kinds, quality])
    return RatedCandidates(
        table, shape=enhanced.shape, curve_ends=ends, rows=rows, enhanced=enhanced, ridges=ridges
    )


def filter_candidates(candidates: RatedCandidates, settings: Extractor) -> np.ndarray:
    """Return, for each candidate, the index in REASONS of why it is rejected, or 0 if it is kept."""
    if not callable(filters := settings.filters):
        return apply_filters(candidates.curve_ends, candidates.quality, candidates.ridges.mask, filters)
    if not len(candidates):
        return np.zeros(0, int)
    result = filters(candidates)
    keep_mask = np.asarray(None if isinstance(result, Minutiae) else result)
    if keep_mask.shape != (len(candidates),) or not np.isin(keep_mask, (False, True)).all():
        expected = f"a bool for each candidate, in shape ({len(candidates)},), true to keep it"
        raise _make_return_error("filters", filters, _describe_value(result), expected)
    return np.where(keep_mask, 0, CUSTOM_FILTER)


def _is_real_array(value: Any, shape: tuple[int, ...]) -> bool:
    return isinstance(value, np.ndarray) and value.shape == shape and value.dtype.kind in "biuf"


def _describe_value(value: Any) -> str:
    if isinstance(value, RidgeField):
        return f"a RidgeField of shape {value.normalised.shape}"
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"


def _make_return_error(stage: str, function: Callable[..., Any], actual: str, expected: str) -> FpwbError:
    name = get_function_name(function)
    return FpwbError(f"The {stage} function, {name}, returned {actual}; return {expected}.")
