"""The matcher's settings, its pipeline (`compare_templates`) and the pipeline's stages."""

import math
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from fpwb.common import FpwbError, Parameters, declare_parameter
from fpwb.minutiae.matching import evidence
from fpwb.minutiae.matching.cylinder_code import compute_local_similarity
from fpwb.minutiae.matching.elastic import pair_elastically, warp_elastically
from fpwb.minutiae.matching.evidence import (
    TERMS,
    Covariates,
    ScoreModel,
    measure_similarity,
    score_alignments,
    sum_terms,
)
from fpwb.minutiae.matching.pairing import OVERLAP, align_templates, measure_alignment
from fpwb.minutiae.matching.patches import combine_similarities, compute_patch_similarity
from fpwb.minutiae.matching.penalties import FRAGMENT_SIZE, compute_penalties
from fpwb.minutiae.matching.residue import find_residue, remove_residue
from fpwb.minutiae.matching.ridge_fit import compare_phases, correct_coordinates, measure_phase_agreement
from fpwb.minutiae.matching.ridge_map import make_sample_points
from fpwb.minutiae.matching.template import MIN_MINUTIAE, Template

#: The decision threshold, in dB: a nominal false match rate of 1 in 10,000.
THRESHOLD = 40.0
REFINEMENT_THRESHOLD = 4.5  # dB: an alignment of higher priority is refined
CORRECTION_THRESHOLD = 4.0  # dB: a higher elastic score triggers phase correction and a wide search
CONFIDENCE_THRESHOLD = 50.0  # dB: the search stops here, and the elastic score's weight starts to fall
ACCEPTANCE_THRESHOLD = 80.0  # dB: a rigid score this high is final

_MAX_REFINEMENTS = 2  # alignments of the normal search; the wide search gets one
_WIDE_TOLERANCE = 1.35  # factor on `Matcher.distance` in the wide search, for strong elastic distortion
_FRAGMENT_REFINEMENT_THRESHOLD = -8.0  # dB; a fragment's evidence lies mostly in its ridges
# dB: the patch pass runs from this refinement priority of the first pass, up to this score.
_MIN_PATCH_PRIORITY, _MAX_PATCH_SCORE = -5.0, 60.0
_POOR_MIN_PATCH_PRIORITY, _POOR_QUALITY = -15.0, 0.6  # for a fragment, or a print of lower quality
_RESIDUE_THRESHOLD = 20.0  # dB: a pairing with a higher score is tested for residue

_SCALE_STEP, _MAX_SCALE_STEPS = 1.06, 12  # a guessed dpi is corrected by integer powers of this factor
_PERIOD_EXPONENTS = (1.15, 1.9)  # the period ratio underestimates the scale factor, most in poor prints
_DEFAULT_SCALE_STEPS = (-6, -4, -2, 2, 4, 6)  # for a template with no ridge period


@dataclass(frozen=True)
class Matcher(Parameters):
    """Search effort, tolerances and weights of the matcher. Scores are calibrated for the defaults.

    `ridge_model` scores two prints with ridge maps, `patch_model` their second pass with patch descriptors,
    and `minutiae_model` any other pair. `fit_matcher` in `fpwb.experiments` fits and calibrates them.
    """

    shortlist: int = declare_parameter(
        32, "Number of most similar minutia pairs to align from.", low=4, high=200, label="candidate pairs"
    )
    attempts: int = declare_parameter(
        3, "Rigid alignments to try. Small or poor prints need several.", low=1, high=10, label="alignments"
    )
    distance: float = declare_parameter(
        18.0, "Maximum position error of a pair.", unit="px", low=2, high=40, label="distance tolerance"
    )
    angle: float = declare_parameter(
        40.0, "Maximum direction error of a pair.", unit="degrees", low=5, high=90, label="angle tolerance"
    )
    rotation: float = declare_parameter(
        180.0, "Maximum rotation between the prints.", unit="degrees", low=5, high=180, label="max rotation"
    )
    ridges: bool = declare_parameter(
        True, "Align inconclusive pairs elastically and compare ridge phases.", label="elastic refinement"
    )
    patches: bool = declare_parameter(
        True, "Match inconclusive pairs again with learned patch descriptors.", label="patch descriptors"
    )
    minutiae_only: bool = declare_parameter(False, "Ignore the ridge maps, as if given template files.")
    ridge_model: ScoreModel = evidence.load_shipped_model("ridge_model")
    patch_model: ScoreModel = evidence.load_shipped_model("patch_model")
    minutiae_model: ScoreModel = evidence.load_shipped_model("minutiae_model")

    def disable_terms(self, *names: str) -> Self:
        """Return a copy in which the Weights fields `names` are 0 in every score.

        Its scores are only roughly calibrated, until `fit_matcher` fits the remaining weights.
        """
        if errors := sorted(set(names) - set(TERMS[1:])):
            raise FpwbError(f"names has the unknown terms {errors}; the terms are {', '.join(TERMS[1:])}.")
        return self.replace({key: 0 for key in self.values() if "." in key and key.split(".")[-1] in names})


class MatchPass(NamedTuple):
    """The inputs of one pass. `a` has been enlarged by `scale`, and `similarity` is (row of a, row of b)."""

    a: Template
    b: Template
    scale: float
    similarity: np.ndarray
    covariates: Covariates
    model: ScoreModel


class Alignment(NamedTuple):
    """A scored pairing, in dB. `elastic_gain` is the part of the score that elastic refinement added."""

    score: float
    measures: np.ndarray = np.empty(0, np.float32)
    partner: np.ndarray = np.empty(0, int)
    elastic_gain: float = 0.0
    elastic_measures: np.ndarray | None = None


class RigidMatch(NamedTuple):
    """The best rigid alignment, all measures, and the alignments to refine with their pairs' weights."""

    best: Alignment
    measures: np.ndarray
    to_refine: list[tuple[Alignment, np.ndarray]]
    priority: float = -math.inf  # the highest refinement priority


class Comparison(NamedTuple):
    """The result of one pass: the score after penalties, the best alignment and the candidates."""

    score: float
    best: Alignment
    rigid: RigidMatch
    refined: list[Alignment]
    inputs: MatchPass
    penalties: dict[str, float]


_get_score = attrgetter("score")


def _get_uncompressed_score(result: Comparison) -> float:
    return result.score + result.penalties.get("first pass", 0)


def compare_templates(probe: Template, reference: Template, settings: Matcher) -> Comparison:
    """Run the matcher's passes. If the prints share residue, remove it and compare again."""
    run_passes = run_two_passes if settings.patches and probe.patches and reference.patches else run_pass
    result = run_passes(start_pass(probe, reference, 1.0, settings), settings)
    if residue := result.score > _RESIDUE_THRESHOLD and find_residue(probe, reference, result.best.measures):
        (a, a_rows), (b, b_rows) = map(remove_residue, (probe, reference), residue, strict=True)
        if min(len(a_rows), len(b_rows)) < MIN_MINUTIAE:
            return result._replace(score=-math.inf, best=Alignment(-math.inf))
        result, partner = compare_templates(a, b, settings), np.full(len(probe.minutiae), -1)
        rows = np.flatnonzero(result.best.partner >= 0)
        partner[a_rows[rows]] = b_rows[result.best.partner[rows]]
        return result._replace(best=result.best._replace(partner=partner))
    if (probe.guessed_dpi or reference.guessed_dpi) and result.best.score < ACCEPTANCE_THRESHOLD:
        passes = (start_pass(probe, reference, scale, settings) for scale in list_scales(probe, reference))
        return max([result, *(run_pass(inputs, settings) for inputs in passes)], key=_get_uncompressed_score)
    return result


def start_pass(probe: Template, b: Template, scale: float, settings: Matcher) -> MatchPass:
    """Compute the local similarity of the cylinders, and select the score model."""
    a = probe if scale == 1 else probe.rescale(scale)
    covariates = len(a.minutiae), len(b.minutiae), min(a.quality, b.quality), max(a.quality, b.quality)
    similarity = compute_local_similarity(a.cylinders, b.cylinders)
    model = settings.ridge_model if a.period and b.period else settings.minutiae_model
    return MatchPass(a, b, scale, similarity, covariates, model)


def start_patch_pass(inputs: MatchPass, settings: Matcher) -> MatchPass:
    """Combine the local similarity with that of the patch descriptors."""
    similarity = compute_patch_similarity(inputs.a.descriptors, inputs.b.descriptors)
    combine_similarities(similarity, inputs.similarity)
    return inputs._replace(similarity=similarity, model=settings.patch_model)


def run_two_passes(inputs: MatchPass, settings: Matcher) -> Comparison:
    """Match rigidly by the cylinders and, if that is inconclusive, again with the patch descriptors.

    Above THRESHOLD, the second score is compressed and blended with the first, so that it stays continuous.
    """
    first = run_pass(inputs, settings, _MAX_PATCH_SCORE)
    weight = min((_MAX_PATCH_SCORE - first.rigid.best.score) / (_MAX_PATCH_SCORE - THRESHOLD), 1)
    min_count, _, min_quality, _ = inputs.covariates
    is_poor = min_count < FRAGMENT_SIZE or min_quality < _POOR_QUALITY
    if weight <= 0 or first.rigid.priority < (_POOR_MIN_PATCH_PRIORITY if is_poor else _MIN_PATCH_PRIORITY):
        return first
    second = run_pass(start_patch_pass(inputs, settings), settings)
    if second.score == -math.inf:
        return first
    score = first.score + weight * (min(second.score, (second.score + THRESHOLD) / 2) - first.score)
    return second._replace(score=score, penalties=second.penalties | {"first pass": second.score - score})


def run_pass(inputs: MatchPass, settings: Matcher, min_refined_score: float = -math.inf) -> Comparison:
    """Run the stages: rigid matching, elastic refinement from `min_refined_score` dB, and penalties."""
    rigid = match_rigid(inputs, settings)
    best, refined = rigid.best, []
    if rigid.to_refine and best.score >= min_refined_score:
        refined = refine_elastic(inputs, rigid, settings)
        if CORRECTION_THRESHOLD < max(map(_get_score, refined)) < CONFIDENCE_THRESHOLD:
            wide_match = match_rigid(inputs, settings, wide=True)
            refined += refine_elastic(inputs, wide_match, settings) or [wide_match.best]
        best = max(refined, key=_get_score)
    penalties = compute_penalties(inputs.a, inputs.b, inputs.scale, best.score, best.partner)
    return Comparison(best.score - sum(penalties.values()), best, rigid, refined, inputs, penalties)


def list_scales(a: Template, b: Template) -> list[float]:
    """Return the scale factors other than 1 that could give `a` the ridge period of `b`."""
    steps = set(_DEFAULT_SCALE_STEPS)
    if a.period and b.period:
        steps = {round(power * math.log(b.period / a.period, _SCALE_STEP)) for power in _PERIOD_EXPONENTS}
    return [_SCALE_STEP**step for step in sorted(steps) if 0 < abs(step) <= _MAX_SCALE_STEPS]


def match_rigid(inputs: MatchPass, settings: Matcher, wide: bool = False) -> RigidMatch:
    """Find and score rigid alignments. A `wide` search tries more of them, with a larger tolerance."""
    a, b, _, similarity, covariates, model = inputs
    is_fragment = len(a.minutiae) < FRAGMENT_SIZE
    multiplier = 2 if wide or is_fragment else 1
    limits = multiplier * settings.shortlist, multiplier * settings.attempts
    distance = settings.distance * (_WIDE_TOLERANCE if wide else 1)
    tolerances = distance, math.radians(settings.angle), math.radians(settings.rotation)
    measures, partners, weights = align_templates(
        a.minutiae, b.minutiae, (a.ridges, b.ridges), similarity, limits, tolerances
    )
    if not len(measures) or (settings.minutiae_only and len(a.minutiae) < MIN_MINUTIAE):
        return RigidMatch(Alignment(-math.inf), measures[:0], [])
    if model.rigid.similarity or model.rigid.peak_similarity:
        measure_similarity(similarity, partners, measures)
    scores, priorities = score_alignments(measures, covariates, model.rigid.vector).T.tolist()
    index, to_refine = scores.index(max(scores)), []
    threshold = _FRAGMENT_REFINEMENT_THRESHOLD if is_fragment else REFINEMENT_THRESHOLD
    can_refine = settings.ridges and (model is settings.minutiae_model or (a.has_phases and b.has_phases))
    if can_refine and max(priorities) > threshold and scores[index] < ACCEPTANCE_THRESHOLD:
        ranking = sorted(range(len(scores)), key=priorities.__getitem__, reverse=True)
        for k in ranking[: (1 if wide else _MAX_REFINEMENTS) * (1 + is_fragment)]:
            if priorities[k] > threshold:
                to_refine.append((Alignment(scores[k], measures[k], partners[k]), weights[k]))
    return RigidMatch(
        Alignment(scores[index], measures[index], partners[index]), measures, to_refine, max(priorities)
    )


def refine_elastic(inputs: MatchPass, rigid: RigidMatch, settings: Matcher) -> list[Alignment]:
    """Warp the alignments in `rigid.to_refine`, updating their pairs in place, and compare ridge phases."""
    a, b, _, similarity, covariates, model = inputs
    refined, weights = [], model.elastic.vector
    for (rigid_score, measures, partner, *_), weight in rigid.to_refine:
        row = np.array(measures)
        pair_elastically(a.minutiae, b.minutiae, partner, weight, math.radians(settings.angle))
        measure_alignment(a.minutiae, b.minutiae, (a.ridges, b.ridges), partner, weight, row)
        measure_similarity(similarity, partner[None], row[None])
        if a.has_phases and b.has_phases:
            points = make_sample_points(*a.detail.shape)
            warp = warp_elastically(a.minutiae, b.minutiae, partner, weight, points)
            warp = warp.reshape(2, *a.detail.shape)
            differences = compare_phases(a.ridges, b.ridges, warp)
            row[OVERLAP:] = measure_phase_agreement(differences, warp, a.detail, b.detail)
            if sum_terms(row, covariates, weights) > CORRECTION_THRESHOLD:
                correct_coordinates(warp, differences)
                differences = compare_phases(a.ridges, b.ridges, warp)
                row[OVERLAP:] = measure_phase_agreement(differences, warp, a.detail, b.detail)
        blend = max(ACCEPTANCE_THRESHOLD - rigid_score, 0) / (ACCEPTANCE_THRESHOLD - CONFIDENCE_THRESHOLD)
        gain = (sum_terms(row, covariates, weights) - rigid_score) * min(blend, 1)
        refined.append(Alignment(rigid_score + gain, measures, partner, gain, row))
        if refined[-1].score >= CONFIDENCE_THRESHOLD:
            break
    return refined
