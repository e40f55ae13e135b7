"""Fit the matcher's weights by logistic regression, and calibrate its scores to -10 log10(FMR)."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fpwb.common import FpwbError, check_type
from fpwb.core import Minutiae, as_dataset
from fpwb.experiments.pairs import enroll_prints, is_mated, select_protocol_pairs
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import Matcher, Weights, prepare_template
from fpwb.minutiae.matching.enrollment import AnyExtractor
from fpwb.minutiae.matching.evidence import TERMS, compute_terms
from fpwb.minutiae.matching.matcher import run_pass, start_pass, start_patch_pass
from fpwb.minutiae.matching.pairing import PHASE_AGREEMENT

MIN_MATED_COUNT, MIN_NON_MATED_COUNT = 10, 1000
_ROTATION = TERMS.index("rotation")  # not fitted: on upright prints, a fit would forbid any rotation
# The terms that depend on the two prints, and not on their alignment.
_COVARIATES = list(range(TERMS.index("possible_pairs"), TERMS.index("max_quality") + 1))
_FITTED_PENALTIES = ("fragment", "crowding", "scale")  # the others are margins, which the fit must not cancel
_MAX_ALIGNMENTS = 6  # per pair
_DB_PER_LOGIT = 10 / np.log(10)
_MATED_WEIGHT = 0.3  # relative to a non-mated pair, which focuses the fit on a low FMR
_PRIOR_SIGMA = 12.0  # dB; the Gaussian prior keeps the weights near their initial values if data is scarce
_MAX_FMR, _MIN_FMR, _MIN_TAIL_COUNT = 2e-2, 1e-4, 10  # the calibrated range, and the false matches at its end
_MARGIN = 3.0  # dB, for sensors with higher non-mated scores
_ROUND_COUNT = 4


class Candidates(NamedTuple):
    """The alignments of some pairs of prints."""

    terms: np.ndarray  # (pair, alignment, term), padded with NaN
    covariates: np.ndarray  # (pair, term); only the constant and the columns _COVARIATES are meaningful
    penalties: np.ndarray

    def select_best(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the terms and the score of each pair's best alignment. The score is -1000 if it has none."""
        scores = np.nan_to_num(self.terms @ weights - self.penalties[:, None], nan=-1000)
        return self.terms[np.arange(len(scores)), scores.argmax(axis=1)], scores.max(axis=1)


def fit_matcher(
    prints: Sequence[Any],
    extractor: AnyExtractor = Extractor(),
    matcher: Matcher = Matcher(),
    max_impostor_pairs: int = 50_000,
) -> Matcher:
    """Fit the matcher's weights to labelled prints, and calibrate its scores on their non-mated pairs.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or templates, with known fingers. Evaluate the result on other fingers.
    extractor : Extractor or callable
    matcher : Matcher
        The search settings, and the initial weights, which act as a prior. A weight of 0 stays 0.
    max_impostor_pairs : int
        Maximum expected number of non-mated pairs per set. Larger sets are sampled with a fixed seed.

    Returns
    -------
    Matcher
        With a new `ridge_model` and `patch_model` or, without ridge maps, a new `minutiae_model`.

    Raises
    ------
    FpwbError
        If there are fewer than 10 mated or 1,000 non-mated pairs.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.open_dataset("sample")
    >>> fitted = fit_matcher(prints[:48])
    >>> fpwb.match(*map(fpwb.extract_minutiae, prints[48:50]), fitted) > 40
    True
    """
    check_type(matcher, "matcher", Matcher)
    if not (isinstance(max_impostor_pairs, int) and max_impostor_pairs > MIN_NON_MATED_COUNT):
        raise FpwbError(f"max_impostor_pairs must be an integer above 1,000; got {max_impostor_pairs!r}.")
    dataset = as_dataset(prints)
    pairs = select_protocol_pairs(dataset, "all", max_impostor_pairs)
    templates = np.fromiter(enroll_prints(dataset[:], extractor)[0], object)
    return fit_to_pairs(templates[pairs].tolist(), is_mated(pairs, np.array(dataset.fingers)), matcher)


def fit_to_pairs(pairs: Sequence[Sequence[Minutiae | None]], mated: np.ndarray, matcher: Matcher) -> Matcher:
    """Fit the rigid weights, and then the elastic ones on the alignments that those select."""
    templates = [_prepare_pair(pair, matcher.minutiae_only) for pair in pairs]
    mated, templates = mated[[pair is not None for pair in templates]], list(filter(None, templates))
    if mated.sum() < MIN_MATED_COUNT or (~mated).sum() < MIN_NON_MATED_COUNT:
        counts = f"{mated.sum()} and {(~mated).sum()}"
        raise FpwbError(f"prints must yield at least 10 mated and 1,000 non-mated pairs; got {counts}.")
    if len(has_maps := {bool(a.period and b.period) for a, b in templates}) > 1:
        raise FpwbError("Only some prints have a ridge map; pass matcher=Matcher(minutiae_only=True).")
    model_names = ["ridge_model" if has_maps.pop() else "minutiae_model"]
    model_names += ["patch_model"] * (matcher.patches and all(a.patches and b.patches for a, b in templates))
    for model_name, stage in product(model_names, ("rigid", "elastic")[: 1 + matcher.ridges]):
        settings = matcher.replace(ridges=stage == "elastic", patches=model_name == "patch_model")
        candidates = _collect_candidates(templates, settings)
        weights = _fit_weights(candidates, mated, getattr(getattr(matcher, model_name), stage).vector)
        weights = _calibrate_weights(Candidates(*(array[~mated] for array in candidates)), weights)
        matcher = matcher.replace({f"{model_name}.{stage}": Weights(*weights.round(2).tolist())})
    return matcher


def _prepare_pair(pair: Sequence[Any], minutiae_only: bool) -> Any:
    """Return the templates in the order of comparison, or None if one cannot be matched."""
    try:
        templates = [prepare_template(minutiae, minutiae_only) for minutiae in pair if minutiae]
    except FpwbError:
        return None
    return sorted(templates, key=lambda template: template.sort_key) if len(templates) == 2 else None


def _collect_candidates(pairs: list[Any], matcher: Matcher) -> Candidates:
    """Run the last pass on each pair. Keep its refined alignments or, without `ridges`, its rigid ones."""
    terms, penalties = np.full((len(pairs), _MAX_ALIGNMENTS, len(TERMS)), np.nan), np.zeros(len(pairs))
    covariates, no_measures = np.zeros((len(pairs), len(TERMS))), np.zeros(PHASE_AGREEMENT + 1, np.float32)
    for index, (a, b) in enumerate(pairs):
        inputs = start_pass(a, b, 1.0, matcher)
        result = run_pass(start_patch_pass(inputs, matcher) if matcher.patches else inputs, matcher)
        rows = (
            [alignment.elastic_measures for alignment in result.refined]
            if matcher.ridges
            else result.rigid.measures
        )
        for k, row in enumerate([row for row in rows if row is not None][:_MAX_ALIGNMENTS]):
            terms[index, k] = compute_terms(row, inputs.covariates)
        covariates[index] = compute_terms(no_measures, inputs.covariates)
        penalties[index] = sum(result.penalties[name] for name in _FITTED_PENALTIES)
    return Candidates(terms, covariates, penalties)


def _fit_logistic(features: np.ndarray, labels: np.ndarray, offsets: Any, sample_weights: Any) -> np.ndarray:
    """Return the coefficients, in dB, to add to the log odds `offsets`. Column 0 is the intercept."""
    precisions = (np.arange(features.shape[1]) > 0) * (_DB_PER_LOGIT / _PRIOR_SIGMA) ** 2

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shrinkage = offsets / _DB_PER_LOGIT + features @ coefficients, precisions * coefficients
        loss = (
            np.sum(sample_weights * (np.logaddexp(0, logits) - labels * logits))
            + shrinkage @ coefficients / 2
        )
        return loss, (sample_weights * (expit(logits) - labels)) @ features + shrinkage

    return _DB_PER_LOGIT * minimize(compute_loss, np.zeros(len(precisions)), jac=True, tol=1e-3).x


def _fit_weights(candidates: Candidates, mated: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """Alternate between selecting each pair's best alignment and regressing `mated` on its terms."""
    weights, free = initial.copy(), np.setdiff1d(np.union1d(0, np.flatnonzero(initial)), _ROTATION)
    for _ in range(_ROUND_COUNT):
        rows, scores = candidates.select_best(weights)
        valid, floor = np.isfinite(rows[:, 0]), np.quantile(scores[~mated], 1 - _MAX_FMR)
        # A mated pair that scores as a non-mated one is misaligned or has no overlap: it is an outlier.
        sample_weights = np.where(mated, _MATED_WEIGHT * np.maximum(expit((scores - floor) / 4), 0.05), 1)
        rows, offsets = rows[valid], rows[valid] @ initial - 30
        weights[free] = initial[free] + _fit_logistic(
            rows[:, free], mated[valid], offsets, sample_weights[valid]
        )
    return weights


def _calibrate_weights(non_mated: Candidates, weights: np.ndarray) -> np.ndarray:
    """Alternately make the FMR independent of the prints' size and quality, and scale the score to dB."""
    rates = np.geomspace(_MAX_FMR, max(_MIN_FMR, _MIN_TAIL_COUNT / len(non_mated.terms) / 2), 8)
    columns, rotation_weight = [0, *(k for k in _COVARIATES if weights[k])], weights[_ROTATION]
    for _ in range(_ROUND_COUNT):
        scores = non_mated.select_best(weights)[1]
        is_false_match = scores > np.quantile(scores, 1 - rates[len(rates) // 2])
        weights[columns[1:]] -= _fit_logistic(non_mated.covariates[:, columns], is_false_match, -30, 1)[1:]
        thresholds = np.quantile(non_mated.select_best(weights)[1], 1 - rates)
        slope, offset = np.polyfit(thresholds, -10 * np.log10(rates), 1)
        weights = weights * slope
        weights[0], weights[_ROTATION] = weights[0] + offset - _MARGIN, rotation_weight
    return weights
