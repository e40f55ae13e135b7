"""Learning curves: classification accuracy against the number of fingers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fpwb.common import FpwbError
from fpwb.core import Dataset, as_dataset
from fpwb.experiments.classification import validate_features
from fpwb.experiments.metrics.intervals import Estimate, as_columns
from fpwb.experiments.protocols import Protocol, Split, get_finger_keys
from fpwb.texture import Descriptor, describe_all
from fpwb.texture.vectors import AnyDescriptor

PAPER_ACCURACY, PAPER_FINGER_COUNT = 0.8964, 1024  # Paper 1 tests on 1,024 prints: half of 1,024 pairs.
_MIN_FINGER_COUNT = 12  # per subset


@dataclass(frozen=True)
class LearningCurve:
    """Paper 1's accuracy by number of fingers. `learning_curve` returns one.

    Parameters
    ----------
    accuracies : dict of int to Estimate
        Accuracy by the number of fingers in the training and test sets together.
    """

    accuracies: dict[int, Estimate]

    def to_frame(self) -> pd.DataFrame:
        """Return a table with the columns fingers, value, low and high."""
        return pd.DataFrame({"fingers": size, **as_columns(value)} for size, value in self.accuracies.items())

    def at(self, fingers: float) -> Estimate:
        """Estimate the accuracy for a number of `fingers` from a power law fitted to the error rates.

        Beyond the measured sizes this is an extrapolation, whose interval excludes the model error.
        """
        estimates = list(self.accuracies.values())
        errors = 1 - np.array([np.append(estimate.value, estimate.replicates) for estimate in estimates])
        slope, intercept = np.polyfit(np.log(list(self.accuracies)), np.log(np.maximum(errors, 1e-3)), 1)
        values = 1 - np.exp(intercept) * fingers**slope
        return Estimate(float(values[0]), values[1:], estimates[0].fingers)

    def explained(self, published: float = PAPER_ACCURACY, fingers: float = PAPER_FINGER_COUNT) -> str:
        """Describe the part of the gap to the `published` accuracy that the count `fingers` accounts for."""
        size = max(self.accuracies)
        accuracy = self.accuracies[size].value
        text = f"{size} fingers give {accuracy:.1%}, against the published {published:.2%} from {fingers:,}."
        if accuracy >= published or size >= fingers:
            return f"{text} There is no gap for a smaller data set to explain."
        target, start = self.at(fingers), self.at(size)
        gain = Estimate(100 * (target.value - start.value), 100 * (target.replicates - start.replicates))
        return (
            f"{text} By the fitted power law, that many would add {gain.value:.1f} points "
            f"({gain.low:.1f} to {gain.high:.1f}), of a gap of {100 * (published - accuracy):.1f}."
        )


def learning_curve(
    prints: Sequence[Any], descriptor: AnyDescriptor = Descriptor(), protocol: Protocol = Protocol.paper()
) -> LearningCurve:
    """Cross-validate OPF on all the sampled fingers, and within halves, quarters and eighths of them.

    Every size tests the same prints, and a test print's mate is in the training set equally often.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints with classes. `protocol` must sample at least 24 fingers.
    descriptor : Descriptor or callable
        As for `cross_validate`.
    protocol : Protocol
        Splits and scoring rule.

    Returns
    -------
    LearningCurve

    Examples
    --------
    >>> import fpwb
    >>> curve = learning_curve(fpwb.open_dataset("sample")[:90:3], protocol=Protocol(folds=2))
    >>> curve.to_frame()["fingers"].tolist()
    [15, 30]
    """
    prints = as_dataset(prints)
    splits = list(protocol.make_splits(prints))
    finger_count = len(set(get_finger_keys(prints)[np.r_[splits[0].train, splits[0].test]]))
    if finger_count < 2 * _MIN_FINGER_COUNT:
        raise FpwbError(f"protocol samples {finger_count} fingers; a curve needs {2 * _MIN_FINGER_COUNT}.")
    features, accuracies = describe_all(prints, descriptor), {}
    for count in (count for count in (8, 4, 2, 1) if finger_count >= count * _MIN_FINGER_COUNT):
        subsets = list(_partition_splits(prints, splits, count, protocol.seed))
        result = validate_features(prints, features, protocol=protocol, splits=subsets)
        accuracies[round(finger_count / count)] = result.accuracy("paper")
    return LearningCurve(accuracies)


def _partition_splits(prints: Dataset, splits: list[Split], count: int, seed: int) -> Iterator[Split]:
    """Yield each of `splits` restricted to each of `count` stratified subsets of its fingers."""
    fingers = get_finger_keys(prints)
    for repeat, train, test in splits:
        indices = np.random.default_rng([seed, repeat, count]).permutation(np.r_[train, test])
        labels = {fingers[index]: prints.classes[index][0] for index in indices}
        for offset in range(count):
            in_subset = np.isin(fingers, sorted(labels, key=labels.__getitem__)[offset::count])
            if in_subset[test].any():
                yield Split(repeat, train[in_subset[train]], test[in_subset[test]])
