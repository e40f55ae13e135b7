"""Evaluation of one-to-one verification from genuine and impostor scores."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fpwb.baselines import match_nbis_templates
from fpwb.classify.distances import Metric
from fpwb.common import Failure, FpwbError, PathLike, check_array, freeze_array, write_csv
from fpwb.core import Dataset, as_dataset
from fpwb.experiments.metrics import error_intervals, error_rates
from fpwb.experiments.metrics.intervals import Estimate, as_table, bootstrap_mean
from fpwb.experiments.pair_lists import MAX_IMPOSTOR_PAIRS, select_pairs
from fpwb.experiments.pairs import count_protocol_pairs, enroll_prints, is_mated, measure_pairs, score_pairs
from fpwb.experiments.results import Result, stack_tables
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import THRESHOLD, Matcher, describe_evidence, match
from fpwb.minutiae.matching.enrollment import AnyExtractor, AnyMatcher, make_scorer
from fpwb.texture.vectors import AnyDescriptor

ALL_SETS = "all"
_PROTOCOL_NAMES = {"all": "All pairs", "fvc": "FVC protocol", "listed": "Listed pairs"}
_FMR_LIMITS = {"FMR100": 0.01, "FMR1000": 0.001, "ZeroFMR": 0}


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Result):
    """Comparison scores and their error rates. `verify` and `read_scores` return one.

    Parameters
    ----------
    pairs : (n, 2) int array_like
        Indices of the two prints of each comparison.
    scores : (n,) array_like
        Comparison scores. NaN denotes a failed comparison, which never matches.
    fingers : (m,) array_like
        Finger of each print.
    failures : sequence of Failure
        Prints that failed to enroll.
    prints : Dataset, optional
        Names and sets of the prints.
    settings : dict
        Settings for the provenance record.
    threshold : float, optional
        The matcher's decision threshold, if it has one.
    distances : bool
        Whether lower scores are more similar.
    independent : bool
        Whether the fingers are unknown, so that the intervals resample single scores.
    notes : sequence of str
        Remarks to show with the result.

    Examples
    --------
    >>> result = Verification([[0, 1], [2, 3], [0, 2], [1, 3]], [9, 4, 5, 1], ["a", "a", "b", "b"])
    >>> result.eer.value, result.false_match(threshold=6).value
    (0.5, 0.0)
    """

    pairs: np.ndarray
    scores: np.ndarray
    fingers: np.ndarray
    failures: Sequence[Failure] = ()
    prints: Dataset | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    distances: bool = False
    independent: bool = False
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        pairs, fingers = check_array(self.pairs, "pairs", ("n", 2)), np.asarray(self.fingers)
        scores = check_array(self.scores, "scores", (len(pairs),), finite=False)
        if fingers.ndim != 1 or pairs.dtype.kind not in "iu" or np.any((pairs < 0) | (pairs >= len(fingers))):
            raise FpwbError(
                f"pairs must be integer indices into the 1-D array fingers; got {pairs.dtype} values "
                f"{np.unique(pairs)} and fingers of shape {fingers.shape}."
            )
        vars(self).update(pairs=freeze_array(pairs), scores=freeze_array(scores, float), fingers=fingers)
        _check_pair_kinds(self.mates)

    def __repr__(self) -> str:
        counts = f"{self.mates.sum():,} genuine and {(~self.mates).sum():,} impostor pairs"
        lines = [f"EER {self.eer:.2%} on {counts}, with {len(self.failures)} failures"]
        lines += [f"  {name}: {subset.eer:.2%}" for name, subset in self.sets.items()]
        return "\n".join([*lines, *self.notes])

    @cached_property
    def mates(self) -> np.ndarray:
        """Mask of the mated pairs."""
        return is_mated(self.pairs, self.fingers)

    @property
    def genuine(self) -> np.ndarray:
        """Scores of the mated pairs."""
        return self.scores[self.mates]

    @property
    def impostor(self) -> np.ndarray:
        """Scores of the non-mated pairs."""
        return self.scores[~self.mates]

    @property
    def compared_scores(self) -> np.ndarray:
        """`scores`, with NaN for the pairs of a print that failed to enroll."""
        return np.where(self._failed_prints[self.pairs].any(axis=1), np.nan, self.scores)

    @property
    def similarities(self) -> np.ndarray:
        """`scores`, negated if they are distances, with -inf for NaN."""
        return np.fmax(-self.scores if self.distances else self.scores, -np.inf)

    @property
    def in_decibels(self) -> bool:
        """Whether the scores are on the scale of fpwb's matcher."""
        return self.threshold == THRESHOLD and "matcher" in self.settings

    @property
    def names(self) -> np.ndarray:
        """Name of each print, or its index if there are no names."""
        return np.array(range(len(self.fingers)) if self.prints is None else self.prints.names, object)

    @cached_property
    def sets(self) -> dict[str, Self]:
        """Result of each set, such as each FVC sensor; empty if there is only one set."""
        if self.prints is None or len(set(self.prints.sets)) < 2:
            return {}
        subsets = {}
        for name in dict.fromkeys(self.prints.sets):
            in_set = np.equal(self.prints.sets, name)
            rows, indices = in_set[self.pairs].all(axis=1), np.cumsum(in_set) - 1
            if len(np.unique(self.mates[rows])) == 2:
                failures = [replace(f, index=int(indices[f.index])) for f in self.failures if in_set[f.index]]
                trials: Any = {"pairs": indices[self.pairs[rows]], "scores": self.scores[rows]}
                labels: Any = {"fingers": self.fingers[in_set], "prints": self.prints[in_set]}
                subsets[name] = replace(self, failures=failures, **trials, **labels)
        return subsets

    @cached_property
    def _failed_prints(self) -> np.ndarray:
        """Mask of the prints that failed to enroll."""
        return np.isin(np.arange(len(self.fingers)), [failure.index for failure in self.failures])

    @cached_property
    def _estimator(self) -> error_intervals.ErrorRateEstimator:
        """Bootstrap of `similarities`."""
        if self.independent:
            return error_intervals.make_independent_estimator(self.similarities, self.mates)
        return error_intervals.make_finger_estimator(self.similarities, self.pairs, self.fingers)

    def describe_protocol(self) -> str:
        """Return the protocol and the counts of pairs, prints and fingers, as a sentence."""
        protocol = self.settings.get("protocol")
        is_given = protocol is None or (protocol == "all" and "files" in self.settings)
        name = "Given scores" if is_given else _PROTOCOL_NAMES[str(protocol)]
        if self.prints and "most_strangers" in self.settings:
            is_sampled = len(self.scores) < count_protocol_pairs(self.prints, str(protocol))
            name += " within each set" * bool(self.sets) + ", with sampled impostors" * is_sampled
        text = f"{name}: {len(self.genuine):,} genuine and {len(self.impostor):,} impostor pairs"
        counts = f" of {len(self.fingers):,} prints of {len(np.unique(self.fingers)):,} fingers"
        return f"{text}{'' if self.independent else counts}."

    def convert_threshold(self, threshold: Any = None) -> Any:
        """Convert `threshold`, by default the matcher's, to the scale of `similarities`."""
        if (threshold := self.threshold if threshold is None else threshold) is None:
            raise FpwbError("threshold is None, and these scores have no default threshold; pass a value.")
        return np.asarray(threshold, float) * (-1 if self.distances else 1)

    def compute_rates(self, threshold: float | np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the FMR and FNMR at each `threshold`, by default the matcher's, without intervals."""
        return self._estimator.compute_rates(self.convert_threshold(threshold))

    def false_match(self, threshold: float | None = None) -> Estimate:
        """Estimate the false match rate (FMR) at `threshold`, by default the matcher's."""
        return self._estimator.estimate_fmr(self.convert_threshold(threshold))

    def false_non_match(self, threshold: float | None = None) -> Estimate:
        """Estimate the false non-match rate (FNMR) at `threshold`, by default the matcher's."""
        return self._estimator.estimate_fnmr(self.convert_threshold(threshold))

    def find_threshold(self, fmr: float = 0.001) -> float:
        """Return the most permissive threshold whose FMR does not exceed `fmr`, in the unit of `scores`."""
        threshold = error_rates.find_threshold(self.similarities[~self.mates], fmr)
        return -threshold if self.distances else threshold

    def compute_fnmr(self, fmr: float = 0.001) -> Estimate:
        """Estimate the FNMR at `find_threshold(fmr)`. The interval includes the threshold's uncertainty."""
        return self._estimator.estimate_fnmr_at_fmr(fmr)

    @property
    def eer_threshold(self) -> float:
        """Threshold at which `eer` is the mean of the FMR and FNMR, in the unit of `scores`."""
        scores = self.similarities
        threshold = error_rates.find_eer_threshold(scores[self.mates], scores[~self.mates])
        return -threshold if self.distances else threshold

    def list_operating_points(self) -> pd.DataFrame:
        """Return point, threshold, false_match and false_non_match at the EER and at FVC's three FMRs."""
        points = {"EER": self.eer_threshold}
        points |= {name: self.find_threshold(fmr) for name, fmr in _FMR_LIMITS.items()}
        fmr, fnmr = self.compute_rates(thresholds := np.array([*points.values()]))
        table = pd.DataFrame({"point": list(points), "threshold": thresholds})
        return table.assign(false_match=fmr, false_non_match=fnmr)

    def compute_roc_curve(self) -> pd.DataFrame:
        """Return the receiver operating characteristic: columns threshold, false_match and true_match."""
        curve = self.det()
        return curve.assign(true_match=1 - curve.pop("false_non_match"))

    def det(self) -> pd.DataFrame:
        """Return the detection error trade-off curve: columns threshold, false_match and false_non_match."""
        scores = self.similarities
        thresholds, fmr, fnmr = error_rates.compute_det_curve(scores[self.mates], scores[~self.mates])
        thresholds = -thresholds if self.distances else thresholds
        return pd.DataFrame({"threshold": thresholds, "false_match": fmr, "false_non_match": fnmr})

    @cached_property
    def eer(self) -> Estimate:
        """Equal error rate as FVC defines it: the mean of EERlow and EERhigh."""
        return self._estimator.estimate_eer()

    @cached_property
    def _pooled_measures(self) -> dict[str, Estimate]:
        """Measures over all sets together."""
        measures = {name: self._estimator.estimate_fnmr_at_fmr(fmr) for name, fmr in _FMR_LIMITS.items()}
        if self.threshold is not None:
            measures |= {"false match": self.false_match(), "false non-match": self.false_non_match()}
        if not self.independent:
            measures["failure to enrol"] = bootstrap_mean(self._failed_prints, self.fingers)
        return {"EER": self.eer, **measures}

    def compute_measures(self) -> dict[str, Estimate]:
        """Return FVC's measures, the rates at `threshold`, the failure-to-enroll rate and each set's EER.

        FMR100, FMR1000 and ZeroFMR are the FNMR at an FMR of 1%, 0.1% and 0.
        """
        return self._pooled_measures | {f"EER, {name}": subset.eer for name, subset in self.sets.items()}

    def summary(self) -> pd.DataFrame:
        """Return a table of measure, value, low, high and enough_pairs (by the rule of three).

        With several sets, the first column is `set`, and its value "all" denotes the pooled pairs.
        """
        tables = {name: result._summarize_pooled() for name, result in ({ALL_SETS: self} | self.sets).items()}
        return stack_tables(tables, "set") if self.sets else tables[ALL_SETS]

    def _summarize_pooled(self) -> pd.DataFrame:
        """Tabulate `_pooled_measures`, and flag those with fewer than MIN_ERROR_COUNT expected errors."""
        table = as_table(self._pooled_measures)
        genuine_count, impostor_count = self.mates.sum(), (~self.mates).sum()
        pair_counts = {"EER": min(genuine_count, impostor_count), "false non-match": genuine_count}
        pair_counts |= dict.fromkeys([*_FMR_LIMITS, "false match"], impostor_count)
        # With too few pairs for FMR1000, ZeroFMR is no stricter than it.
        rates = table["measure"].map(_FMR_LIMITS | {"ZeroFMR": 0.001}).fillna(table["value"])
        error_counts = (rates * table["measure"].map(pair_counts)).round(6)
        return table.assign(enough_pairs=~(error_counts < error_rates.MIN_ERROR_COUNT))

    def to_frame(self, rows: Any = slice(None)) -> pd.DataFrame:
        """Return probe, reference, score (or distance) and genuine for the pairs in `rows`."""
        probes, references = self.names[self.pairs[rows].T]
        columns = {} if self.independent else {"probe": probes, "reference": references}
        columns |= {"distance" if self.distances else "score": self.scores[rows], "genuine": self.mates[rows]}
        return pd.DataFrame(columns, np.arange(len(self.scores))[rows])

    def get_trial_table(self) -> pd.DataFrame:
        """Return `to_frame` with NaN for the pairs of a failed print, and a column `set` for several sets."""
        table = self.to_frame().assign(**{"distance" if self.distances else "score": self.compared_scores})
        if self.prints is not None and self.sets:
            table["set"] = np.array(self.prints.sets, object)[self.pairs[:, 0]]
        return table

    def hardest(self, count: int = 5) -> pd.DataFrame:
        """Return `to_frame` for the `count` least similar mated and most similar non-mated pairs."""
        order = np.argsort(self.similarities, kind="stable")
        genuine_rows, impostor_rows = order[self.mates[order]], order[~self.mates[order]][::-1]
        return self.to_frame(np.append(genuine_rows[:count], impostor_rows[:count]))

    def save_scores(self, path: PathLike) -> None:
        """Write the scores to the CSV file `path`, for `read_scores`. Failed comparisons are blank."""
        write_csv(path, self.get_trial_table())


def _check_pair_kinds(mask: np.ndarray) -> None:
    """Raise FpwbError unless there are both mated and non-mated pairs."""
    if mask.all() or not mask.any():
        counts = f"{mask.sum()} mated and {(~mask).sum()} non-mated pairs"
        raise FpwbError(f"A set needs two fingers, one with two impressions; got {counts}.")


def verify(
    prints: Sequence[Any],
    extractor: AnyExtractor = Extractor(),
    matcher: AnyMatcher = Matcher(),
    most_strangers: int = MAX_IMPOSTOR_PAIRS,
    protocol: str = "all",
    *,
    descriptor: AnyDescriptor | None = None,
    metric: Metric | None = None,
    pairs: Any = None,
) -> Verification:
    """Enroll the prints and compare them in pairs within each set.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or templates, with known fingers.
    extractor : Extractor or callable
        Settings, or a function from a Fingerprint to a template: Minutiae or, for your own `matcher`, any
        object. None is a failure to enroll.
    matcher : Matcher or callable
        Settings, or a function from two templates to a similarity score.
    most_strangers : int
        Maximum expected number of impostor pairs per set. Larger sets are sampled with a fixed seed.
    protocol : {"all", "fvc"}
        All pairs, or FVC's: all mated pairs, and the non-mated pairs of first impressions.
    descriptor : Descriptor or callable, optional
        Compare feature vectors instead of templates. A function maps a Fingerprint to an array or a tensor.
    metric : str or callable, optional
        Distance between the vectors of `descriptor`, such as "cosine". The default is "euclidean".
    pairs : path-like, DataFrame or (n, 2) array_like, optional
        The pairs to compare instead of a protocol's: probe and reference as names, paths or indices, and
        optionally a third column, genuine. The result has only the listed prints.

    Returns
    -------
    Verification
        A failed comparison scores 0, or the minimum score if that is negative. With `descriptor`, the scores
        are distances, and that of a failed comparison is NaN.

    Examples
    --------
    >>> import fpwb
    >>> result = verify(fpwb.open_dataset("sample")[:6])
    >>> result.eer.value, len(result.genuine), result.compared_features
    (0.0, 6, 'minutiae and ridges')
    >>> verify(result.prints, descriptor=fpwb.Descriptor(), metric="cosine").distances
    True
    """
    if (metric is not None) if descriptor is None else (extractor != Extractor() or matcher != Matcher()):
        raise FpwbError("metric requires descriptor, which is mutually exclusive with extractor and matcher.")
    prints, pairs, settings = select_pairs(as_dataset(prints), protocol, pairs, most_strangers)
    if descriptor is None:
        return verify_templates(prints, pairs, settings, extractor, matcher)
    _check_pair_kinds(is_mated(pairs, fingers := np.array(prints.fingers, str)))
    metric = "euclidean" if metric is None else metric
    distances, failures = measure_pairs(prints, pairs, descriptor, metric)
    settings |= {"descriptor": descriptor, "metric": metric, "compared": "feature vectors"}
    return Verification(pairs, distances, fingers, failures, prints, settings, distances=True)


def verify_templates(
    prints: Dataset, pairs: np.ndarray, settings: dict[str, Any], extractor: AnyExtractor, matcher: AnyMatcher
) -> Verification:
    """Run `verify` with an extractor and a matcher on the result of `select_pairs`."""
    make_scorer(matcher := Matcher() if matcher is match else matcher)  # Validate it before the extraction.
    _check_pair_kinds(is_mated(pairs, fingers := np.array(prints.fingers, str)))
    prints = replace(prints)  # A copy, because `enroll_prints` attaches the digests of this run.
    templates, failures = enroll_prints(prints, extractor, matcher)
    scores = score_pairs(templates, pairs, matcher)
    is_nan, is_failed = np.isnan(scores), np.isin(pairs, [failure.index for failure in failures]).any(axis=1)
    if count := np.sum(is_nan & ~is_failed):
        warnings.warn(f"{count} pairs have too few minutiae for the matcher and do not match.", stacklevel=3)
    scores[is_nan] = scores[~is_nan].min(initial=0)
    settings = settings | {"matcher": matcher, "extractor": None if prints.holds_templates else extractor}
    settings["compared"] = describe_evidence((item for item in templates if item is not None), matcher)
    settings |= {"compared": "minutiae only"} if matcher is match_nbis_templates else {}
    threshold = THRESHOLD if isinstance(matcher, Matcher) else None
    return Verification(pairs, scores, fingers, failures, prints, settings, threshold)
