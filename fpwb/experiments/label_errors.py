"""Detection of probable errors in finger labels, and of prints of one finger among unlabeled ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fpwb.common import Declaration, Failure, FpwbError
from fpwb.core import Dataset, as_dataset
from fpwb.experiments.pairs import enroll_prints, is_mated, score_pairs, select_protocol_pairs
from fpwb.experiments.results import list_digests, map_or_raise
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import THRESHOLD, Matcher
from fpwb.minutiae.matching.enrollment import AnyExtractor
from fpwb.search import encode_neighborhoods, score_neighborhoods

type Finding = tuple[int, str, int, float]  # print index, problem, index of the other print, score

MAX_PAIR_COUNT = 10_000_000
_MIN_SCREENED_COUNT = 200  # prints; in a smaller set, matching all pairs is as fast as the index
_CANDIDATE_COUNT = 12  # per print, including itself
_COLUMNS = ["name", "finger", "problem", "other", "other_finger", "score", "best_mate"]
# Margins are in dB above 10 log10(n), the expected maximum of n impostor scores.
_MIN_MATCH_MARGIN = 25.0  # An impostor exceeds it for one print in 300.
_MIN_MATE_MARGIN = 15.0  # An impostor exceeds it for one print in 30.
_DUPLICATE_MARGIN = 20.0  # An impostor exceeds it in one collection of 100.
_THRESHOLD = Declaration(THRESHOLD, "A score in dB.", high=np.inf)
_MIN_SCORE_RATIO = 0.5  # of the best genuine score, for two labels to denote one finger


def audit(prints: Sequence[Any], extractor: AnyExtractor = Extractor()) -> pd.DataFrame:
    """Compare the prints within each set, and list those whose labels are probably wrong.

    In a set of 200 or more, a print is matched with its mates and with its nearest candidates in the
    neighborhood index. In a smaller set, all pairs are matched.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or templates, with at most ten million pairs.
    extractor : Extractor or callable
        As for `verify`.

    Returns
    -------
    DataFrame
        Columns name, finger, problem, other and other_finger (the conflicting print), score (of the two, in
        dB) and best_mate (the print's highest genuine score). If either of two prints may have the wrong
        label, one row names both.

    Examples
    --------
    >>> import fpwb
    >>> prints = list(fpwb.open_dataset("sample")[:6])
    >>> audit([*prints, replace(prints[0], name="copy")])[["name", "problem", "other"]]
       name    problem  other
    0  copy  duplicate  001_1
    """
    prints = as_dataset(prints)
    # A print of an unknown finger gets a unique finger, so that it can still be detected as a duplicate.
    records = tuple(record._replace(finger=record.finger or record.name) for record in prints.records)
    prints = replace(prints, records=records)
    pairs, templates, _ = _enroll_dataset(prints, extractor)
    rows = screen_pairs(templates, prints.sets, pairs) | is_mated(pairs, np.array(prints.fingers))
    scores = np.zeros(len(pairs))  # An excluded pair still counts toward the expected maximum.
    scores[rows] = score_pairs(templates, pairs[rows], Matcher())
    return find_suspects(prints, pairs, scores)


def find_duplicates(
    prints: Sequence[Any], extractor: AnyExtractor = Extractor(), threshold: float | None = None
) -> pd.DataFrame:
    """List the pairs of prints that are probably of one finger. Labels and sets are ignored.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or templates, with at most ten million pairs.
    extractor : Extractor or callable
        As for `verify`.
    threshold : float, optional
        Minimum score in dB. For n pairs, the default is 10 log10(n) + 20 and at least 40, at which one
        collection in a hundred nominally has a false match.

    Returns
    -------
    DataFrame
        Columns name, other and score, by decreasing score. `attrs` holds "threshold" and "failures".

    Examples
    --------
    >>> import fpwb
    >>> find_duplicates(fpwb.open_dataset("sample")[[0, 3, 6, 4]])[["name", "other"]]
        name  other
    0  002_1  002_2
    """
    prints = as_dataset(prints)
    if threshold is None:
        threshold = max(THRESHOLD, 10 * np.log10(max(math.comb(len(prints), 2), 1)) + _DUPLICATE_MARGIN)
    threshold = _THRESHOLD.check_value("threshold", threshold)
    records = tuple(record._replace(finger=str(index)) for index, record in enumerate(prints.records))
    pairs, templates, failures = _enroll_dataset(replace(prints, records=records), extractor)
    scores = score_pairs(templates, pairs, Matcher())
    names, other_names = np.array(prints.names, object)[pairs[scores >= threshold].T]
    table = pd.DataFrame({"name": names, "other": other_names, "score": scores[scores >= threshold]})
    table.attrs = {"threshold": threshold, "failures": failures}
    return table.sort_values("score", ascending=False, ignore_index=True)


def _enroll_dataset(prints: Dataset, extractor: AnyExtractor) -> tuple[np.ndarray, list[Any], list[Failure]]:
    """Return all pairs within each set, the templates, and the failures to enroll."""
    if (count := sum(math.comb(size, 2) for size in pd.Series(prints.sets).value_counts())) > MAX_PAIR_COUNT:
        raise FpwbError(f"prints has {count:,} pairs, above the limit of {MAX_PAIR_COUNT:,}; pass subsets.")
    return select_protocol_pairs(prints, "all", MAX_PAIR_COUNT), *enroll_prints(prints, extractor)


def screen_pairs(templates: list[Any], sets: list[str], pairs: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs that may match: in a large set, each print's candidates from the index.

    The index assumes equal scale, so it excludes no pair of a print whose dpi is an estimate.
    """
    is_candidate = np.ones(len(pairs), bool)
    is_usable = [bool(template and not template.dpi_guessed) for template in templates]
    for _, members in pd.Series(np.fromiter(templates, object))[is_usable].groupby(pd.Series(sets)):
        if len(members) >= _MIN_SCREENED_COUNT:
            codes = np.array(list(map(encode_neighborhoods, members)))
            score_probe = partial(score_neighborhoods, codes=codes)
            scores = np.array(list(map_or_raise(score_probe, members.tolist(), "Screening")))
            is_near = scores >= np.sort(scores)[:, [-_CANDIDATE_COUNT]]
            i, j = (members.index.get_indexer(column) for column in pairs.T)
            is_candidate &= (i < 0) | (j < 0) | is_near[i, j] | is_near[j, i]
    return is_candidate


def find_suspects(prints: Dataset, pairs: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Run `audit` on existing scores of fpwb's matcher. NaN denotes a failed comparison."""
    pairs, scores = pairs[~np.isnan(scores)], scores[~np.isnan(scores)]
    mask = is_mated(pairs, np.array(prints.fingers))
    genuine, impostor = (_find_best_pairs(pairs[rows], scores[rows], len(prints)) for rows in (mask, ~mask))
    findings = [*_find_exact_duplicates(prints), *_find_false_matches(genuine, impostor, prints.fingers)]
    flagged_prints = {index for i, _, j, _ in findings for index in (i, j)}
    has_low_margin = genuine["margin"] < _MIN_MATE_MARGIN
    for i, row in genuine[has_low_margin & ~genuine.index.isin(flagged_prints)].iterrows():
        findings.append((i, "matches none of its mates", int(row["other"]), row["score"]))
    rows: dict[frozenset[int], tuple[Any, ...]] = {}
    for i, problem, j, score in findings:
        labels = prints.names[i], prints.fingers[i], problem, prints.names[j], prints.fingers[j]
        rows.setdefault(frozenset([i, j]), (*labels, score, genuine["score"][i]))
    return pd.DataFrame(rows.values(), columns=_COLUMNS)


def _find_best_pairs(pairs: np.ndarray, scores: np.ndarray, print_count: int) -> pd.DataFrame:
    """Return each print's highest `score`, the `other` print of that pair, and the `margin` in dB."""
    table = pd.DataFrame({"print": pairs.ravel(), "other": pairs[:, ::-1].ravel(), "score": scores.repeat(2)})
    groups = table.groupby("print")["score"]
    maxima = table.loc[groups.idxmax()].set_index("print")
    return maxima.assign(margin=maxima["score"] - 10 * np.log10(groups.size())).reindex(range(print_count))


def _find_exact_duplicates(prints: Dataset) -> Iterator[Finding]:
    """Yield the prints whose pixels or minutiae equal those of an earlier print, in any set."""
    first_indices: dict[Any, int] = {}
    for index, digest in enumerate(list_digests(prints)):
        if digest and (first_index := first_indices.setdefault(digest[0], index)) != index:
            yield index, "duplicate", first_index, np.nan


def _find_false_matches(genuine: pd.DataFrame, impostor: pd.DataFrame, fingers: Any) -> Iterator[Finding]:
    """Yield the matches between different fingers, in order of decreasing score."""
    matches_mate, finger_pairs = genuine["score"] >= THRESHOLD, set()
    false_matches = impostor[(impostor["margin"] >= _MIN_MATCH_MARGIN) & (impostor["score"] >= THRESHOLD)]
    for i, row in false_matches.sort_values("score", ascending=False).iterrows():
        j = int(row["other"])
        if not matches_mate[i]:
            yield i, "matches another finger", j, row["score"]
        elif matches_mate[j] and row["score"] >= _MIN_SCORE_RATIO * genuine["score"][[i, j]].min():
            if (finger_pair := frozenset([fingers[i], fingers[j]])) not in finger_pairs:
                yield i, "one finger under two labels", j, row["score"]
            finger_pairs.add(finger_pair)
