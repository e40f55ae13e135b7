"""The score model: a weighted sum of evidence terms, in decibels.

Each term is about 0 for a non-mated pair near the decision threshold, so a weight of 0 removes its evidence
and roughly preserves the scale. scripts/train_matcher.py writes the shipped weights.
"""

import math
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fpwb.common import Parameters, declare_parameter, kernel
from fpwb.common.files import read_json
from fpwb.minutiae.matching import pairing

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
#: The minutia counts of the smaller and the larger template, then the lower and the higher quality.
type Covariates = tuple[int, int, float, float]

_declare_weight = partial(declare_parameter, 0.0, unit="dB", low=-1000, high=1000)


@dataclass(frozen=True)
class Weights(Parameters):
    """The weight of each evidence term in one score. The last three terms need the ridge phases."""

    constant: float = _declare_weight("Intercept, which calibrates the score.")
    support: float = _declare_weight("Mutual compatibility of the initial group of pairs.")
    closeness: float = _declare_weight("Number of pairs, each weighted by its goodness of fit.")
    precision: float = _declare_weight("Number of pairs that fit closely and have high quality.")
    same_kind: float = _declare_weight("Fraction of pairs that are both endings or both bifurcations.")
    unpaired: float = _declare_weight("Number of unpaired minutiae in the overlap.")
    rotation: float = _declare_weight("Rotation between the prints; the full weight applies from 60 degrees.")
    orientation_error: float = _declare_weight("Mean difference of the orientation fields.")
    period_error: float = _declare_weight("Mean difference of the ridge periods.")
    possible_pairs: float = _declare_weight("Product of the minutia counts, which increases chance pairings.")
    size: float = _declare_weight("Minutia count of the smaller template.")
    quality: float = _declare_weight("Mean minutia quality of the poorer template.")
    atypical_quality: float = _declare_weight("Squared deviation of that quality from a typical print's.")
    max_quality: float = _declare_weight("Mean minutia quality of the better template.")
    similarity: float = _declare_weight("Mean similarity of the paired minutiae's local descriptors.")
    peak_similarity: float = _declare_weight("4-norm of those similarities, which the highest ones dominate.")
    overlap: float = _declare_weight("Area that the prints share, weighted by their quality.")
    shared_detail: float = _declare_weight("Area in which both prints deviate from parallel ridges.")
    phase_agreement: float = _declare_weight("The part of that area in which the ridge phases agree.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.vector: np.ndarray
        vars(self)["vector"] = np.array(astuple(self))


TERMS = list(Weights().values())
_ORIENTATION_TERM = TERMS.index("orientation_error")


@dataclass(frozen=True)
class ScoreModel(Parameters):
    """The weights of the score after rigid matching and of the score after elastic refinement."""

    rigid: Weights = Weights()
    elastic: Weights = Weights()


def load_shipped_model(name: str) -> ScoreModel:
    """Return the default of the Matcher field `name`."""
    values = read_json(WEIGHTS_PATH, "settings")["values"]
    items = ((key.partition("."), value) for key, value in values.items())
    return ScoreModel().replace({key: value for (prefix, _, key), value in items if prefix == name})


@kernel
def measure_similarity(similarity: np.ndarray, partners: np.ndarray, measures: np.ndarray) -> None:
    """Write each pairing's SIMILARITY and PEAK_SIMILARITY to its row of `measures`."""
    for k in range(len(partners)):
        total = peak = 0.0
        for i, j in enumerate(partners[k]):
            if j >= 0:
                total, peak = total + similarity[i, j], peak + max(similarity[i, j], 0.0) ** 4
        measures[k, pairing.SIMILARITY] = total / (measures[k, pairing.PAIRED] + 1)
        measures[k, pairing.PEAK_SIMILARITY] = peak**0.25


@kernel
def compute_terms(measures: np.ndarray, covariates: Covariates) -> tuple[float, ...]:
    """Return an alignment's terms, in the order of Weights. Counts enter as logarithms, with an offset."""
    min_count, max_count, quality, max_quality = covariates
    return (
        1.0,
        measures[pairing.SUPPORT] - 0.3,
        math.log((measures[pairing.CLOSENESS] + 0.3) / 5),
        math.log((measures[pairing.PRECISION] + 0.2) / 2.5),
        measures[pairing.SAME_KIND] / (measures[pairing.PAIRED] + 0.5) - 0.5,
        math.log((measures[pairing.UNPAIRED] + 2.0) / 8),
        min(measures[pairing.ROTATION] / pairing.NOMINAL_ROTATION, 1.0) ** 2,
        math.log((measures[pairing.ORIENTATION_ERROR] + 0.05) / 0.4),
        measures[pairing.PERIOD_ERROR] - 0.45,
        math.log((min_count * max_count + 400) / 1500),
        math.log((min_count + 3) / 30),
        quality - 0.8,
        ((quality - 0.8) / 0.2) ** 2,
        max_quality - 0.8,
        measures[pairing.SIMILARITY] - 0.1,
        measures[pairing.PEAK_SIMILARITY] - 0.3,
        math.log((measures[pairing.OVERLAP] + 3.0) / 130),
        math.log((measures[pairing.SHARED_DETAIL] + 0.5) / 26),
        math.log((measures[pairing.PHASE_AGREEMENT] + 0.5) / 2.5),
    )


@kernel
def sum_terms(measures: np.ndarray, covariates: Covariates, weights: np.ndarray) -> float:
    """Return an alignment's score under `Weights.vector`."""
    total = 0.0
    for k, term in enumerate(compute_terms(measures, covariates)):
        total += term * weights[k]
    return total


@kernel
def score_alignments(measures: np.ndarray, covariates: Covariates, weights: np.ndarray) -> np.ndarray:
    """Return each alignment's rigid score and refinement priority.

    The priority is the score without any orientation penalty, which elastic distortion inflates.
    """
    scores = np.empty((len(measures), 2))
    for k in range(len(measures)):
        row = measures[k]  # Iteration would give it another array type, and compile the callees again.
        penalty = min(compute_terms(row, covariates)[_ORIENTATION_TERM] * weights[_ORIENTATION_TERM], 0.0)
        scores[k, 0] = sum_terms(row, covariates, weights)
        scores[k, 1] = scores[k, 0] - penalty
    return scores
