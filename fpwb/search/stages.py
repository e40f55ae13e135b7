"""The features that a gallery stores per print, and the stages that rank successively fewer entries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fpwb.classify import pairwise
from fpwb.classify.distances import Metric, as_features, check_metric, compute_distance_block
from fpwb.common import Arrays, Declaration, FpwbError
from fpwb.core import Fingerprint, Minutiae
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.minutiae import Extraction, Extractor
from fpwb.minutiae.matching import Matcher, enrollment, match, match_many, prepare_template
from fpwb.minutiae.matching.patches import NO_DESCRIPTORS
from fpwb.ridges import ridge_field
from fpwb.search.neighborhoods import CODE_SHAPE, encode_neighborhoods
from fpwb.texture import AlignedDescriptor, Descriptor, alignment
from fpwb.texture.alignment import COARSE, FINE, Grid
from fpwb.texture.vectors import check_descriptor, compute_vectors

METHODS = ("paper", "texture", "best")
PROBE_ONLY_KEYS = ("map", "reference")
FULL_MATCH_COUNT = 50  # entries that are matched in full; a longer shortlist is screened first
SCREENING_MINUTIA_COUNT = 40  # minutiae per print, of highest quality, that screening uses
_DECIBELS_PER_DECADE = 20  # the score that divides the texture distance by 10
_SCALE_STEP = 1.1
_SCALE_PENALTY = 1.2  # A rescaled probe fits any ridge period, so its distance is penalized.
_SHORTLIST = Declaration(0, "A number of entries.", high=np.inf)


@dataclass(frozen=True)
class Method:
    """A gallery's resolved settings.

    `extractor` and `matcher` are None without a minutiae stage. An AlignedDescriptor whose `metric` is None
    uses its weighted distance.
    """

    name: str
    descriptor: Any
    metric: Metric | None
    extractor: enrollment.AnyExtractor | None
    matcher: enrollment.AnyMatcher | None
    shortlist: int

    @property
    def is_aligned(self) -> bool:
        return isinstance(self.descriptor, AlignedDescriptor)

    @property
    def is_indexed(self) -> bool:
        """Whether the first stage is the neighborhood index. Other descriptors replace the index."""
        return self.is_aligned and self.matcher is not None


def make_method(
    name: str, descriptor: Any, metric: Any, extractor: Any, matcher: Any, shortlist: Any
) -> Method:
    """Validate the settings, and replace each None with the default of the method `name`."""
    if name not in METHODS:
        raise FpwbError(f"method must be one of {', '.join(METHODS)}; got {name!r}.")
    if descriptor is None:
        descriptor = Descriptor() if name == "paper" else AlignedDescriptor()
    if not isinstance(descriptor, AlignedDescriptor):
        check_descriptor(descriptor)
        metric = "euclidean" if metric is None else metric
    if metric is not None:
        check_metric(metric)
    if name == "best":
        extractor = Extractor() if extractor is None else extractor
        matcher = Matcher() if matcher is None or matcher is match else matcher
        enrollment.check_extractor(extractor)
        enrollment.make_scorer(matcher)
    elif extractor is not None or matcher is not None:
        raise FpwbError(f"method {name!r} uses no minutiae; extractor and matcher require method='best'.")
    default_length = 1000 if name == "best" else 300
    shortlist = _SHORTLIST.check_value("shortlist", default_length if shortlist is None else shortlist)
    return Method(name, descriptor, metric, extractor, matcher, shortlist)


def encode_print(print_: Fingerprint, descriptor: Any, extractor: Any) -> Arrays:
    """Compute the arrays that represent a print as an entry or a probe. It may have no minutiae."""
    minutiae = enrollment.run_extractor(print_, extractor) if extractor else None
    arrays = {"dpi_guessed": np.array(print_.dpi_guessed)}
    if isinstance(descriptor, AlignedDescriptor):
        if isinstance(minutiae, Extraction) and getattr(extractor, "field", None) == descriptor.field:
            field = minutiae.steps.field
        else:
            field = ridge_field(print_.standard, descriptor.field)
        if not field.mask.any():
            raise make_no_ridges_error(print_)
        arrays |= _sample_texture(*alignment.compute_texture_map(field, descriptor))
    else:
        arrays["vector"] = compute_vectors(print_, [descriptor])["0"]
    if minutiae is not None:
        arrays |= enrollment.serialize_minutiae(minutiae, print_.dpi_guessed)
    return arrays


def check_accepts_templates(method: Method) -> None:
    """Raise FpwbError if `method` cannot rank prints that have no image."""
    if not (method.is_indexed and method.metric is None):
        raise FpwbError("Templates have no image; use method='best' with its default descriptor and metric.")


def encode_template(minutiae: Minutiae) -> Arrays:
    """Compute the arrays of a print with no image. Its texture has weight 0, so any distance is the prior."""
    prepare_template(minutiae)  # raises if it cannot be matched
    texture = _sample_texture(np.zeros((4, 4, 4), np.float32), np.zeros(2))
    return {"dpi_guessed": np.array(minutiae.dpi_guessed)} | texture | enrollment.serialize_minutiae(minutiae)


def _sample_texture(texture: np.ndarray, reference: np.ndarray) -> Arrays:
    fine_grid = alignment.sample_texture_map(texture, reference, FINE)[0].astype(np.float16)
    vector = _sample_cells(texture, reference, COARSE).ravel()
    return {"map": texture, "reference": reference, "vector": vector, "fine": fine_grid}


def _sample_cells(*arguments: Any) -> np.ndarray:
    """Apply `sample_texture_map` to `arguments`, and append the energy channel."""
    return alignment.add_energy_channel(alignment.sample_texture_map(*arguments))


def encode_index(arrays: Arrays) -> np.ndarray:
    """Return an entry's neighborhood code, which is all zeros if its minutiae cannot be matched."""
    with suppress(FpwbError):
        return encode_neighborhoods(enrollment.restore_minutiae(arrays))
    return np.zeros(CODE_SHAPE, np.int16)


def check_entries(method: Method, entries: Sequence[Arrays]) -> None:
    """Raise ValueError or KeyError unless all `entries` have the arrays and shapes that `method` needs."""
    expected_shapes: dict[str, tuple[int, ...]] = {"vector": (entries[0]["vector"].size,)}
    if method.is_aligned:
        expected_shapes = {"vector": (5 * len(COARSE.cells),), "fine": (4, len(FINE.cells))}
    if method.extractor:
        expected_shapes |= {"minutiae": (0, 5), "image": (0,), "ridges": (0, 0, 0)}  # 0 matches any length
        expected_shapes["patches"] = NO_DESCRIPTORS.shape
    if "index" in entries[0]:
        expected_shapes["index"] = CODE_SHAPE
    for name, shape in expected_shapes.items():
        shapes = np.array([arrays[name].shape for arrays in entries])
        if shapes.shape[1] != len(shape) or np.any((shapes != shape) & np.not_equal(shape, 0)):
            examples = np.unique(shapes, axis=0)[:3].tolist()
            raise ValueError(f"column {name} has an invalid shape; expected {shape}, got {examples}")


def compute_first_distances(
    method: Method, probe: Arrays, vectors: np.ndarray, dpi_guessed: np.ndarray
) -> np.ndarray:
    """Compute the probe's distance to every entry. `dpi_guessed` marks entries with an estimated dpi."""
    if method.is_aligned:
        return _compare_scales(method, probe, COARSE, vectors.reshape(len(vectors), 5, -1), dpi_guessed)
    assert method.metric is not None
    return compute_distance_block(as_features(probe["vector"], method.metric), vectors, method.metric)[0]


def compute_fine_distances(method: Method, probe: Arrays, grids: Any, dpi_guessed: np.ndarray) -> np.ndarray:
    """Compute distances to the shortlisted entries' fine `grids`, minimized over the poses of FINE."""
    return _compare_scales(method, probe, FINE, alignment.add_energy_channel(np.array(grids)), dpi_guessed)


def compute_minutiae_distances(
    matcher: Any, probe: Minutiae, distances: np.ndarray, entries: Sequence[Minutiae | None]
) -> tuple[np.ndarray, float]:
    """Fuse the texture `distances` with comparison scores. Also return the highest score in dB, if known.

    An entry is None if it cannot be matched. The fourth root only compresses the range. A custom matcher
    has an unknown scale, so it is not fused.
    """
    indices = np.flatnonzero([entry is not None for entry in entries])
    references, scores = [entry for entry in entries if entry is not None], np.zeros(len(entries))
    if isinstance(matcher, Matcher):
        scores[indices] = _score_references(matcher, probe, references, distances[indices])
        return _fuse_distances(distances, scores) ** 0.25, scores.max()
    custom_scores = [enrollment.make_scorer(matcher)(probe, reference) for reference in references]
    scores[:], scores[indices] = min(custom_scores, default=0), custom_scores
    return np.exp(-np.arcsinh(scores.clip(-1e30, 1e30))), 0  # positive and decreasing for any score


def _fuse_distances(distances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return distances * 10 ** (-scores / _DECIBELS_PER_DECADE)


def _score_references(
    matcher: Matcher, probe: Minutiae, references: list[Minutiae], distances: np.ndarray
) -> np.ndarray:
    """Screen a long shortlist with truncated templates, and match its top candidates in full."""
    if len(references) <= FULL_MATCH_COUNT:
        return match_many(probe, references, matcher)
    templates = (
        prepare_template(minutiae, matcher.minutiae_only).select_best_minutiae(SCREENING_MINUTIA_COUNT)
        for minutiae in [probe, *references]
    )
    scores = match_many(next(templates), templates, matcher.replace(ridges=False, patches=False))
    candidates = np.argsort(_fuse_distances(distances, scores))[:FULL_MATCH_COUNT]
    scores[candidates] = match_many(probe, [references[index] for index in candidates], matcher)
    return scores


def _compare_scales(
    method: Method, probe: Arrays, grid: Grid, entries: np.ndarray, dpi_guessed: np.ndarray
) -> np.ndarray:
    """Compute distances. Where either dpi is estimated, also rescale the probe to the entry's period."""
    distances = _compare_poses(method, probe, grid, entries)
    rows = np.flatnonzero(dpi_guessed | probe["dpi_guessed"])
    if len(rows) and method.descriptor.period_weight and probe["map"].any():
        cells = _sample_cells(probe["map"], probe["reference"], grid)
        log_periods = alignment.compute_log_periods(entries, method.descriptor)[rows]
        log_ratios = log_periods - alignment.compute_log_periods(cells, method.descriptor)
        steps = np.rint(log_ratios / np.log(_SCALE_STEP))
        for step in np.unique(steps[steps != 0]):
            subset = rows[steps == step]
            scaled_distances = _compare_poses(method, probe, grid, entries[subset], _SCALE_STEP**step)
            distances[subset] = np.minimum(distances[subset], _SCALE_PENALTY * scaled_distances)
    return distances


def _compare_poses(
    method: Method, probe: Arrays, grid: Grid, entries: np.ndarray, scale: float = 1
) -> np.ndarray:
    """Compute each entry's minimum distance over the probe's rotations and translations."""
    texture = alignment.rescale_texture_map(probe["map"], probe["reference"], method.descriptor, scale)
    poses = _sample_cells(*texture, grid, alignment.make_poses(method.descriptor, grid))
    if method.metric is None:
        return alignment.compute_aligned_distances(poses, entries)
    # The offset makes the values positive, as some of the six metrics require.
    vectors = [cells[:, alignment.VALUES].reshape(len(cells), -1) + 4 for cells in (poses, entries)]
    return pairwise(vectors[0], vectors[1], method.metric).min(axis=0)
