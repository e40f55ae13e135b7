"""The matcher's public functions: comparison scores, minutia pairs and score terms."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fpwb.common import FpwbError, check_type
from fpwb.core import Minutiae
from fpwb.minutiae.matching.evidence import TERMS, compute_terms
from fpwb.minutiae.matching.matcher import Matcher, compare_templates
from fpwb.minutiae.matching.template import Template, prepare_template, select_template_rows

type Matchable = Minutiae | Template

_SOFTPLUS_WIDTH = 4.0  # dB
# The keys in `Pairing.terms` of the rigid score's terms. Four differ from their field of Weights.
_KEYS = dict(rotation="turn", orientation_error="flow", period_error="period", possible_pairs="choices")
_TERM_KEYS = [_KEYS.get(name, name.replace("_", " ")) for name in TERMS[: TERMS.index("overlap")]]


@dataclass(frozen=True, eq=False)
class Pairing:
    """A comparison score with its paired minutiae and its evidence.

    Attributes
    ----------
    score : float
        As from `match`, in dB.
    first, second : Minutiae
        The compared minutiae.
    pairs : (n, 2) int array
        Indices into `first` and `second`.
    terms : dict of str to float
        Contribution of each evidence term and penalty, in dB. Their sum is `score`, except below about
        10 dB, where a softplus function keeps the score positive.
    scale : float
        Scale factor that was applied to `first` to correct a guessed dpi.
    """

    score: float
    first: Minutiae = field(repr=False)
    second: Minutiae = field(repr=False)
    pairs: np.ndarray = field(repr=False)
    terms: dict[str, float] = field(repr=False)
    scale: float = field(default=1.0, repr=False)

    @property
    def transform(self) -> np.ndarray:
        """The 2 x 3 least-squares similarity transform from the first image's pixels to the second's."""
        scale = self.scale * self.second.dpi / self.first.dpi
        if not len(self.pairs):
            return scale * np.eye(2, 3)
        i, j = self.pairs.T
        source, target = scale * self.first.points[i] @ (1, 1j), self.second.points[j] @ (1, 1j)
        directions = np.exp(1j * np.radians(self.first.angle_deg[i] - self.second.angle_deg[j])).sum()
        rotation = np.exp(1j * np.angle(np.vdot(source - source.mean(), target - target.mean()) + directions))
        columns = [scale * rotation, 1j * scale * rotation, target.mean() - rotation * source.mean()]
        return np.array([np.real(columns), np.imag(columns)])


def _apply_softplus(score: float) -> float:
    return max(score, 0) + _SOFTPLUS_WIDTH * math.log1p(math.exp(-abs(score) / _SOFTPLUS_WIDTH))


def _prepare_pair(first: Matchable, second: Matchable, settings: Matcher) -> list[Template]:
    check_type(settings, "settings", Matcher)
    return [prepare_template(first, settings.minutiae_only), prepare_template(second, settings.minutiae_only)]


def match(first: Matchable, second: Matchable, settings: Matcher = Matcher()) -> float:
    """Compute the similarity score of two prints. It is symmetric, and allows for any rotation.

    Parameters
    ----------
    first, second : Minutiae
        From `extract_minutiae` or `read_minutiae`, at any resolution.
    settings : Matcher

    Returns
    -------
    float
        Non-negative score in dB: -10 log10 of the nominal false match rate, calibrated up to 40.
        `THRESHOLD` (40, or 1 in 10,000) or more is a match.

    Raises
    ------
    NoRidgesError
        If either print has fewer than 4 minutiae, unless it is a fragment with a ridge map.

    References
    ----------
    R. Cappelli, M. Ferrara and D. Maltoni, "Minutia Cylinder-Code: a new representation and matching
    technique for fingerprint recognition", IEEE TPAMI, 2010. The local descriptor derives from it.

    Examples
    --------
    >>> import fpwb
    >>> probe, mated, _, non_mated = map(fpwb.extract_minutiae, fpwb.open_dataset("sample")[:4])
    >>> fpwb.match(probe, mated) >= 40 > fpwb.match(probe, non_mated)
    True
    """
    a, b = _prepare_pair(first, second, settings)
    probe, reference = (a, b) if a.sort_key <= b.sort_key else (b, a)
    return _apply_softplus(compare_templates(probe, reference, settings).score)


def match_many(
    probe: Matchable, references: Iterable[Matchable], settings: Matcher = Matcher()
) -> np.ndarray:
    """Compute the score of one probe against each reference.

    Parameters
    ----------
    probe : Minutiae or Template
    references : iterable of Minutiae or Template
    settings : Matcher

    Returns
    -------
    (n,) float array
        Scores in dB, as from `match`.
    """
    return np.array([match(probe, reference, settings) for reference in references])


def pair_minutiae(first: Minutiae, second: Minutiae, settings: Matcher = Matcher()) -> Pairing:
    """Compare two prints as `match` does, and return the paired minutiae and the evidence too.

    Parameters
    ----------
    first, second : Minutiae
    settings : Matcher

    Returns
    -------
    Pairing
    """
    a, b = _prepare_pair(first, second, settings)
    if a is first or b is second:
        raise FpwbError("first and second must be Minutiae; got a Template.")
    if a.sort_key > b.sort_key:
        pairing = pair_minutiae(second, first, settings)
        return Pairing(pairing.score, first, second, pairing.pairs[:, ::-1], pairing.terms, 1 / pairing.scale)
    score, best, _, _, (_, _, scale, _, covariates, model), penalties = compare_templates(a, b, settings)
    indices = np.flatnonzero(best.partner >= 0)
    rows = select_template_rows(first)[indices], select_template_rows(second)[best.partner[indices]]
    values = np.array(compute_terms(best.measures, covariates)) if len(best.measures) else 0.0
    terms = dict(zip(_TERM_KEYS, (model.rigid.vector * values).tolist(), strict=False))
    terms |= {"ridges": best.elastic_gain, "first pass": 0.0} | {
        name: 0.0 - penalty for name, penalty in penalties.items()
    }
    return Pairing(_apply_softplus(score), first, second, np.column_stack(rows), terms, scale)
