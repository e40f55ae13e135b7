"""Score-level fusion of several systems, cross-validated by finger."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fpwb.common import FpwbError, check_type
from fpwb.experiments.pair_lists import find_named_prints
from fpwb.experiments.verification import Verification

type _Split = tuple[np.ndarray, np.ndarray]

_FOLD_COUNT = 5
_RULES = ("logistic", "sum", "max")
_EPSILON = 1e-30  # keeps a constant system's normalized scores finite
# Each maps (pairs, systems) scores to a common scale, given the training scores.
_NORMALIZATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "z-score": lambda scores, train: (scores - train.mean(axis=0)) / (train.std(axis=0) + _EPSILON),
    "min-max": lambda scores, train: (scores - train.min(axis=0)) / (np.ptp(train, axis=0) + _EPSILON),
    "tanh": lambda scores, train: (np.tanh(0.01 * _NORMALIZATIONS["z-score"](scores, train)) + 1) / 2,
}


def fuse_scores(
    results: Mapping[str, Verification], rule: str = "logistic", normalization: str = "z-score"
) -> Verification:
    """Fuse several systems' comparison scores for the same pairs.

    The fingers are split into five folds. A pair's normalization and weights are fitted on three folds that
    contain neither of its fingers, so the fused error rates are not optimistic.

    Parameters
    ----------
    results : mapping of str to Verification
        Two or more systems. Pairs are identified by their prints' names, and those common to all are fused.
    rule : {"logistic", "sum", "max"}
        A weighted sum from logistic regression, or the sum or the maximum of the normalized scores.
    normalization : {"z-score", "min-max", "tanh"}
        With z the z-score among all training scores, "tanh" is ``(tanh(0.01 z) + 1) / 2``.

    Returns
    -------
    Verification
        Similarity scores. A system's failed comparison counts as its median impostor score, and the fused
        comparison fails only if all do.

    Examples
    --------
    >>> import fpwb
    >>> from fpwb.experiments import verify
    >>> prints = fpwb.open_dataset("sample")[:18]
    >>> systems = {"minutiae": verify(prints), "texture": verify(prints, descriptor=fpwb.Descriptor())}
    >>> fuse_scores(systems).eer.value < systems["texture"].eer.value
    True
    """
    if rule not in _RULES or normalization not in _NORMALIZATIONS:
        choices = f"rule must be one of {_RULES}, and normalization one of {tuple(_NORMALIZATIONS)}"
        raise FpwbError(f"{choices}; got {rule!r} and {normalization!r}.")
    if not isinstance(results, Mapping) or len(results) < 2:
        raise FpwbError(f"results must be a dict of two or more Verifications; got {results!r:.60}.")
    baseline = next(iter(results.values()))
    rows = np.column_stack([_find_pair_rows(name, result, baseline) for name, result in results.items()])
    is_common, systems = (rows >= 0).all(axis=1), list(results.values())
    columns = zip(systems, rows[is_common].T, strict=True)
    scores = np.column_stack([result.compared_scores[indices] for result, indices in columns])
    scores *= [-1 if result.distances else 1 for result in systems]
    pairs, is_mated, outputs = baseline.pairs[is_common], baseline.mates[is_common], np.empty(len(scores))
    for train, test in _split_pairs(pairs, baseline.fingers, is_mated):
        outputs[test] = _fuse_fold(scores, is_mated, train, test, rule, normalization)
    outputs[np.isnan(scores).all(axis=1)] = np.nan
    scored_prints = set(np.unique(pairs[~np.isnan(outputs)]))
    failures = [failure for failure in baseline.failures if failure.index not in scored_prints]
    settings: dict[str, Any] = {"rule": rule, "normalization": normalization, "compared": "fused scores"}
    settings["systems"] = {name: result.settings for name, result in results.items()}
    notes = [f"Only the {len(pairs):,} pairs that every system has are fused."] * (not is_common.all())
    return Verification(pairs, outputs, baseline.fingers, failures, baseline.prints, settings, notes=notes)


def _find_pair_rows(name: str, result: Verification, baseline: Verification) -> np.ndarray:
    """Return the row in `result` of each pair of `baseline`, in either order of its prints; -1 if absent."""
    check_type(result, f"results[{name!r}]", Verification)
    if result.independent:
        raise FpwbError(f"results[{name!r}] has no probe and reference names, so it cannot be fused.")
    indices = np.arange(len(result.fingers))
    if baseline.prints and result.prints and baseline.prints.names != result.prints.names:
        indices = find_named_prints(baseline.prints, result.names)
    elif len(indices) != len(baseline.fingers):
        raise FpwbError(f"results[{name!r}] must have {len(baseline.fingers)} prints; got {len(indices)}.")
    pairs = indices[result.pairs]
    # The same order of the prints takes precedence, since a matcher may be asymmetric.
    keys = np.r_[pairs, pairs[:, ::-1]] @ [2**32, 1]
    rows = pd.Series(np.tile(np.arange(len(pairs)), 2), keys)[~pd.Index(keys).duplicated()]
    matches = rows.reindex(baseline.pairs @ [2**32, 1], fill_value=-1).to_numpy()
    if (matches < 0).all() or np.any((result.mates[matches] != baseline.mates) & (matches >= 0)):
        raise FpwbError(f"results[{name!r}] must share pairs with the baseline, with the same finger labels.")
    return matches


def _split_pairs(pairs: np.ndarray, fingers: np.ndarray, is_mated: np.ndarray) -> Iterator[_Split]:
    """Yield training and test masks for each two folds. No finger is in both masks, and each pair is tested.

    A pair within one fold gets a random second fold. Otherwise mated pairs would get separate models,
    whose scale would reveal the label.
    """
    indices, rng = np.unique(fingers, return_inverse=True)[1], np.random.default_rng(0)
    has_mates = np.isin(np.arange(indices.max() + 1), indices[pairs[is_mated]])
    folds = (np.lexsort((rng.random(len(has_mates)), has_mates)).argsort() % _FOLD_COUNT)[indices[pairs]]
    offsets = rng.integers(1, _FOLD_COUNT, len(pairs)) * np.equal(*folds.T)
    test_folds = np.sort(np.c_[folds[:, 0], (folds[:, 1] + offsets) % _FOLD_COUNT])
    for fold_pair in combinations(range(_FOLD_COUNT), 2):
        train, test = ~np.isin(folds, fold_pair).any(axis=1), (test_folds == fold_pair).all(axis=1)
        if len(np.unique(is_mated[train])) < 2:
            raise FpwbError(f"{_FOLD_COUNT} folds need more fingers with mated pairs; got {has_mates.sum()}.")
        if test.any():
            yield train, test


def _fuse_fold(
    scores: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray, rule: str, normalization: str
) -> np.ndarray:
    """Fit the normalization and the rule on the rows `train`, and fuse the rows `test`."""
    table = pd.DataFrame(np.where(np.isfinite(scores), scores, np.nan))
    fill_values = np.where(scores == np.inf, table[train].max(), table[train & ~labels].median())
    scores = np.where(np.isfinite(scores), scores, np.nan_to_num(fill_values))
    scores = _NORMALIZATIONS[normalization](scores, scores[train])
    if rule != "logistic":
        return scores[test].sum(axis=1) if rule == "sum" else scores[test].max(axis=1)
    from sklearn.linear_model import LogisticRegression

    features = _NORMALIZATIONS["z-score"](scores, scores[train])  # The penalty assumes a unit scale.
    model = LogisticRegression(class_weight="balanced").fit(features[train], labels[train])
    return model.decision_function(features[test])
