"""Evaluation of closed-set and open-set identification.

The gallery contains each finger's first impression, and every other impression is a probe. A probe is ranked
only among the references of its own set.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fpwb.classify import pairwise
from fpwb.classify.distances import Metric
from fpwb.common import Failure, FpwbError, check_array, freeze_array
from fpwb.core import Dataset, as_dataset
from fpwb.experiments.classification import Classification
from fpwb.experiments.metrics.accuracy import NO_CLASS
from fpwb.experiments.metrics.error_intervals import ErrorRateEstimator, Trials
from fpwb.experiments.metrics.error_rates import MIN_ERROR_COUNT
from fpwb.experiments.metrics.intervals import Estimate, bootstrap_mean
from fpwb.experiments.protocols import require_fingers
from fpwb.experiments.results import Result, map_prints, stack_tables
from fpwb.experiments.verification import Verification, verify_templates
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import Matcher
from fpwb.minutiae.matching.enrollment import AnyExtractor, AnyMatcher
from fpwb.search import Gallery
from fpwb.texture import AlignedDescriptor, Features

_PENETRATION_RATES = {"within 5%": 0.05, "within 10%": 0.1, "within 12.5%": 0.125, "within 37.5%": 0.375}
_FPIRS = {"FNIR at FPIR 10%": 0.1, "FNIR at FPIR 1%": 0.01}


def split_gallery_and_probes(prints: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split prints into first impressions and probes.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Prints with known fingers.

    Returns
    -------
    references, probes : int array
        Indices into `prints`.
    mates : int array
        For each probe, the index of its mate in `references`.
    """
    prints = as_dataset(prints)
    fingers = require_fingers(prints, "so that mates can be identified")
    order = np.argsort([impression or 0 for impression in prints.impressions], kind="stable")
    _, first_indices, mates = np.unique(fingers[order], return_index=True, return_inverse=True)
    if len(first_indices) == len(prints):
        raise FpwbError(f"No finger in prints has two impressions; got {len(prints)} distinct fingers.")
    return order[first_indices], np.delete(order, first_indices), np.delete(mates, first_indices)


@dataclass(frozen=True, eq=False, repr=False)
class Retrieval(Result):
    """Probe-to-gallery distances and their identification rates. `evaluate_search` returns one.

    Parameters
    ----------
    prints : Dataset
        References and probes, as `split_gallery_and_probes` divides them.
    settings : dict
        Settings for the provenance record.
    distances : (probes, references) array_like
        Infinite or NaN where either print failed. Such a mate is never identified, and its penetration is 1.
    failures : list of Failure
        Prints that could not be used.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.open_dataset("sample")[[0, 1, 3, 4]]  # two impressions of two fingers
    >>> Retrieval(prints, {}, [[1, 5], [2, 3]], []).ranks["rank"].tolist()
    [1, 2]
    """

    prints: Dataset
    settings: dict[str, Any]
    distances: np.ndarray
    failures: list[Failure]

    def __post_init__(self) -> None:
        distances = check_array(self.distances, "distances", _mask_same_set(self.prints).shape, finite=False)
        vars(self)["distances"] = freeze_array(np.fmin(distances, np.inf))

    def __repr__(self) -> str:
        return f"Mean penetration {self.mean_penetration():.1%}, with {len(self.failures)} failures"

    def describe_protocol(self) -> str:
        """Return the counts of probes and references, as a sentence."""
        suffix = ", within each set." if len(set(self.prints.sets)) > 1 else "."
        probe_count, finger_count = self.distances.shape
        return f"{probe_count:,} probes against the first impressions of {finger_count:,} fingers{suffix}"

    @property
    def size(self) -> int:
        """Number of references in the gallery, or in that of the largest set."""
        return int(self.ranks["entries"].max())

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """One row per probe: print (its index), name, finger, and its mate's distance and rank.

        Ties rank before the mate. `entries` is the gallery size, and `impostor` the nearest non-mate's
        distance.
        """
        _, probes, mates = split_gallery_and_probes(self.prints)
        distances, probe_prints = self.distances[np.arange(len(mates)), mates], self.prints[probes]
        impostor_mask = _mask_same_set(self.prints) & (np.arange(self.distances.shape[1]) != mates[:, None])
        table = pd.DataFrame({"print": probes, "name": probe_prints.names, "finger": probe_prints.fingers})
        return table.assign(
            distance=distances,
            rank=1 + (self.distances <= distances[:, None]).sum(axis=1, where=impostor_mask),
            entries=1 + impostor_mask.sum(axis=1),
            impostor=self.distances.min(axis=1, where=impostor_mask, initial=np.inf),
        )

    def get_trial_table(self) -> pd.DataFrame:
        """Return `ranks`, with NaN for infinite distances."""
        return self.ranks.replace(np.inf, np.nan)

    def _is_identified(self, rank: Any) -> pd.Series:
        """Return a mask of the probes whose mate is among the `rank` nearest references."""
        return (self.ranks["rank"] <= rank) & np.isfinite(self.ranks["distance"])

    def at_rank(self, rank: Any = 1) -> Estimate:
        """Estimate the identification rate: the fraction of mates among the `rank` nearest references."""
        return bootstrap_mean(self._is_identified(rank), self.ranks["finger"])

    def within(self, penetration: float) -> Estimate:
        """Estimate the identification rate when the fraction `penetration` of the gallery is searched."""
        if not 0 <= penetration <= 1:
            raise FpwbError(f"penetration must be a fraction in [0, 1]; got {penetration!r}.")
        return self.at_rank(penetration * self.ranks["entries"] + 1e-9)

    def mean_penetration(self) -> Estimate:
        """Estimate the mean fraction of the gallery that an incremental search visits to reach the mate."""
        return bootstrap_mean(self.ranks["rank"] / self.ranks["entries"], self.ranks["finger"])

    def curve(self) -> pd.DataFrame:
        """Return the cumulative match characteristic (CMC): columns rank, penetration and accuracy."""
        ranks = np.arange(1, self.size + 1)
        accuracy = _compute_cdf(self.ranks["rank"].where(self._is_identified(self.size), np.inf), ranks)
        sizes = self.ranks["entries"].value_counts(normalize=True)
        penetration = np.minimum(ranks[:, None] / sizes.index.to_numpy(), 1) @ sizes.to_numpy()
        return pd.DataFrame({"rank": ranks, "penetration": penetration, "accuracy": accuracy})

    def radius_curve(self, points: int = 200) -> pd.DataFrame:
        """Return radius, penetration and accuracy of a fixed-radius search, at up to `points` radii."""
        distances, mate_distances = self.distances[_mask_same_set(self.prints)], self.ranks["distance"]
        samples = np.sort(distances[np.isfinite(distances)])
        radii = np.unique(samples[np.rint(np.linspace(0, 1, points) ** 2 * (len(samples) - 1)).astype(int)])
        penetration, accuracy = _compute_cdf(distances, radii), _compute_cdf(mate_distances, radii)
        return pd.DataFrame({"radius": radii, "penetration": penetration, "accuracy": accuracy})

    @cached_property
    def _open_set_estimator(self) -> ErrorRateEstimator:
        """Bootstrap of two searches per probe: with its mate in the gallery, and without."""
        names, indices = np.unique(self.ranks["finger"].to_numpy(str), return_inverse=True)
        scores = -self.ranks["distance"].where(self._is_identified(1), np.inf).to_numpy(float)
        mated_trials = Trials(scores, indices[:, None], len(indices) / len(names))
        non_mated_trials = replace(mated_trials, scores=-self.ranks["impostor"].to_numpy(float))
        return ErrorRateEstimator(mated_trials, non_mated_trials, tuple(names.tolist()))

    def fnir(self, fpir: float = 0.01) -> Estimate:
        """Estimate the false negative identification rate at rank 1.

        Parameters
        ----------
        fpir : float
            Maximum false positive identification rate: the fraction of non-mated searches with a candidate.

        Returns
        -------
        Estimate
        """
        if not 0 <= fpir < 1:
            raise FpwbError(f"fpir must be a fraction in [0, 1); got {fpir!r}.")
        return self._open_set_estimator.estimate_fnmr_at_fmr(fpir)

    def open_set_curve(self) -> pd.DataFrame:
        """Return the open-set error trade-off: columns radius, FPIR and FNIR."""
        radii = np.setdiff1d(self.ranks[["distance", "impostor"]].to_numpy(float), [-np.inf, np.inf])
        fpir, fnir = self._open_set_estimator.compute_rates(-radii)
        return pd.DataFrame({"radius": radii, "FPIR": fpir, "FNIR": fnir})

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the identification measures by name, and the rank-1 rate of each of several sets."""
        fingers, sets = self.ranks["finger"], np.array(self.prints.sets)[self.ranks["print"]]
        measures = {"rank 1": self.at_rank(1)}
        measures |= {name: self.within(rate) for name, rate in _PENETRATION_RATES.items()}
        measures["mean penetration"] = self.mean_penetration()
        measures["failed"] = bootstrap_mean(~np.isfinite(self.ranks["distance"]), fingers)
        measures |= {name: self.fnir(fpir) for name, fpir in _FPIRS.items()}
        for name, hits in self._is_identified(1).groupby(sets, sort=False) if len(set(sets)) > 1 else ():
            measures[f"rank 1, {name}"] = bootstrap_mean(hits, fingers[hits.index])
        return measures

    def summary(self) -> pd.DataFrame:
        """Return the measures as a table. `enough_pairs` is false if FPIR * search count is below 3."""
        table = super().summary()
        return table.assign(enough_pairs=~(table["measure"].map(_FPIRS) * len(self.ranks) < MIN_ERROR_COUNT))


def _compute_cdf(values: Any, points: np.ndarray) -> np.ndarray:
    """Return the fraction of `values` at or below each of `points`."""
    return np.sort(values).searchsorted(points, "right") / len(values)


def _mask_same_set(prints: Dataset) -> np.ndarray:
    """Return a (probes, references) mask of the pairs within one set."""
    references, probes, _ = split_gallery_and_probes(prints)
    sets = np.unique(prints.sets, return_inverse=True)[1]
    return sets[probes, None] == sets[references]


def evaluate_search(
    prints: Sequence[Any],
    descriptor: Any = None,
    metric: Metric | None = None,
    method: str | None = None,
    extractor: AnyExtractor | None = None,
    shortlist: int | None = None,
    matcher: AnyMatcher | None = None,
) -> Retrieval:
    """Enroll the first impressions and search for all other impressions.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or templates, with known fingers.
    descriptor, metric, shortlist : optional
        As for `Gallery`. They do not apply to the method "minutiae".
    method : {"paper", "texture", "best", "minutiae"}, optional
        A method of `Gallery`, or "minutiae" to match each probe with every reference. The default is "paper"
        for images and "minutiae" for templates.
    extractor, matcher : optional
        As for `verify`. They apply to the methods "best" and "minutiae".

    Returns
    -------
    Retrieval

    Raises
    ------
    FpwbError
        If an argument does not apply to `method`.

    Examples
    --------
    >>> import fpwb
    >>> evaluate_search(fpwb.open_dataset("sample")[:9], method="minutiae").at_rank(1).value
    1.0
    """
    prints = as_dataset(prints)
    references, probes, _ = split_gallery_and_probes(prints)
    method = method or ("minutiae" if prints.holds_templates else "paper")
    if method == "minutiae":
        if any(argument is not None for argument in (descriptor, metric, shortlist)):
            raise FpwbError("descriptor, metric and shortlist must be None for method='minutiae'.")
        system = extractor or Extractor(), matcher or Matcher()
        return search_scores(verify_templates(prints, list_search_pairs(prints), {"name": method}, *system))
    if method in ("paper", "texture") and (extractor is not None or matcher is not None):
        raise FpwbError(f"method={method!r} uses no extractor or matcher; pass method='best' or 'minutiae'.")
    options: dict[str, Any] = {"extractor": extractor, "matcher": matcher, "shortlist": shortlist}
    gallery = Gallery(prints[references], method, descriptor, metric, **options, cache=True)
    rows, failures = map_prints(gallery.distances, prints[probes], "Searching")
    distances = np.array([np.full(len(references), np.inf) if row is None else row for row in rows])
    failures = [replace(failure, index=int(probes[failure.index])) for failure in failures]
    failures += [replace(failure, index=int(references[failure.index])) for failure in gallery.failures]
    input_description = f"{'templates' if prints.holds_templates else 'images'} ({method})"
    return Retrieval(prints, vars(gallery.method) | {"compared": input_description}, distances, failures)


def list_search_pairs(prints: Dataset) -> np.ndarray:
    """Return (reference, probe) indices of each probe with every first impression of its set."""
    references, probes, _ = split_gallery_and_probes(prints)
    rows, columns = np.nonzero(_mask_same_set(prints))
    return np.c_[references[columns], probes[rows]]


def search_scores(result: Verification) -> Retrieval:
    """Evaluate identification from existing verification scores.

    Parameters
    ----------
    result : Verification
        Named scores of every probe with every first impression of its set.

    Returns
    -------
    Retrieval
    """
    if result.prints is None:
        raise FpwbError("Identification requires named scores; result.prints is None.")
    references, probes, _ = split_gallery_and_probes(result.prints)
    sets = pd.Series(result.prints.sets)
    error = FpwbError("Each probe needs a score with every first impression; some are absent.")
    if sets[references].value_counts()[sets[probes]].sum() > len(result.scores):  # before the allocation
        raise error
    pair_distances = np.where(np.isnan(result.compared_scores), np.inf, -result.similarities)
    rows, columns = (pd.Index(indices).get_indexer(sets.index) for indices in (probes, references))
    distances = np.where(_mask_same_set(result.prints), np.nan, np.inf)
    for i, j in (result.pairs.T[::-1], result.pairs.T):  # The probe-first order takes precedence.
        is_search = (rows[i] >= 0) & (columns[j] >= 0)
        distances[rows[i[is_search]], columns[j[is_search]]] = pair_distances[is_search]
    if np.isnan(distances).any():
        raise error
    return Retrieval(result.prints, result.settings, distances, list(result.failures))


def search_features(prints: Dataset, features: Features, metric: Metric = "euclidean") -> Retrieval:
    """Run `evaluate_search` on precomputed feature vectors, one per print."""
    references, probes, _ = split_gallery_and_probes(prints)
    rows, columns, vectors = features.usable[probes], features.usable[references], features.vectors
    distances = np.full((len(probes), len(references)), np.inf, np.float32)
    distances[np.ix_(rows, columns)] = pairwise(vectors[probes[rows]], vectors[references[columns]], metric)
    return Retrieval(prints, {"metric": metric}, distances, features.failures)


def exclusive_curve(result: Classification) -> pd.DataFrame:
    """Evaluate retrieval by exclusive classification.

    References are binned by predicted class, and a probe visits the bins in order of decreasing confidence.
    True classes are not used: a mate is retrieved if it is in a visited bin.

    Parameters
    ----------
    result : Classification
        Cross-validation that splits by finger and tests every fold.

    Returns
    -------
    DataFrame
        Columns bins, penetration and accuracy. The first row is the search of the predicted class alone.
    """
    if result.protocol.split != "finger" or not result.protocol.every_fold:
        raise FpwbError(
            "result.protocol must have split='finger' and every_fold=True for exclusive search; "
            f"got split={result.protocol.split!r} and every_fold={result.protocol.every_fold}."
        )
    tests = result.tests[result.tests["repeat"] == 0]
    references, probes, mates = split_gallery_and_probes(result.prints[tests["print"].to_numpy()])
    labels = tests["predicted"].to_numpy()[:, None]
    bins, has_class = labels == result.confidences.columns.to_numpy(), labels[probes] != NO_CLASS
    order = np.argsort(-(result.confidences.loc[tests.index].to_numpy() + bins)[probes], kind="stable")
    sizes, hits = bins[references].mean(axis=0)[order], np.take_along_axis(bins[references][mates], order, 1)
    penetration, accuracy = (has_class * np.array([sizes, hits])).mean(axis=1).cumsum(axis=1)
    counts = np.arange(1, len(accuracy) + 1)
    return pd.DataFrame({"bins": counts, "penetration": penetration, "accuracy": accuracy})


def texture_ablation(prints: Sequence[Any]) -> pd.DataFrame:
    """Evaluate each step from paper 1's search to the texture search.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints with known fingers.

    Returns
    -------
    DataFrame
        The column step, and the columns of `Retrieval.summary`.
    """
    steps = {
        "paper 1's descriptor": None,
        "orientation on a grid": AlignedDescriptor(shift=0, turn=0, period_weight=0, weighted=False),
        "+ quality weights": AlignedDescriptor(shift=0, turn=0, period_weight=0),
        "+ translations": AlignedDescriptor(turn=0, period_weight=0),
        "+ rotations": AlignedDescriptor(period_weight=0),
        "+ ridge period": AlignedDescriptor(),
    }
    return stack_tables({step: evaluate_search(prints, steps[step]).summary() for step in steps}, "step")
