"""Classification protocols: class distribution, train-test splits and scoring rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng

from fpwb.common import FpwbError, Parameters, declare_parameter
from fpwb.core import Dataset, Fingerprint, as_dataset

NATURAL_CLASS_FRACTIONS = {"W": 0.279, "R": 0.317, "L": 0.338, "A": 0.037, "T": 0.029}


class Split(NamedTuple):
    """Repeat number, and indices of the training and test prints."""

    repeat: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Protocol(Parameters):
    """Cross-validation protocol.

    The default is five stratified folds by finger. `Protocol.paper()` is ten random halves of the images.

    Examples
    --------
    >>> import fpwb
    >>> [len(split.test) for split in Protocol(folds=3).make_splits(fpwb.open_dataset("sample")[:45])]
    [15, 15, 15]
    """

    shares: str = declare_parameter(
        "given",
        "Use every print, or sample fingers to the natural or a uniform class distribution.",
        choices=("given", "natural", "balanced"),
        paper="natural",
        label="class distribution",
        choice_labels=("as in the data", "natural", "uniform"),
    )
    split: str = declare_parameter(
        "finger",
        "A split by image leaks fingers from the training set into the test set.",
        choices=("finger", "image"),
        paper="image",
        label="split by",
    )
    label: str = declare_parameter(
        "either",
        "Whether a print's second class also counts as correct.",
        choices=("either", "first"),
        paper="first",
        label="correct label",
        choice_labels=("either class", "first class only"),
    )
    classes: int = declare_parameter(5, "With 4, arch and tented arch are merged.", choices=(5, 4))
    folds: int = declare_parameter(5, "Number of stratified folds.", low=2, high=20, paper=2)
    every_fold: bool = declare_parameter(True, "Test every fold, or only the first.", paper=False)
    repeats: int = declare_parameter(1, "Number of independent repetitions.", low=1, high=100, paper=10)
    seed: int = declare_parameter(0, "Random seed of the sampling and the splits.", low=0, high=2**31)

    def make_splits(self, prints: Sequence[Fingerprint]) -> Iterator[Split]:
        """Generate the stratified splits.

        Parameters
        ----------
        prints : sequence of Fingerprint
            Prints without a class are in no split.

        Yields
        ------
        Split
        """
        prints = as_dataset(prints)
        indices = np.flatnonzero([bool(classes) for classes in prints.classes])
        if self.split == "finger":
            require_fingers(prints[indices], "or use Protocol(split='image') if no finger repeats")
        fingers, labels = get_finger_keys(prints)[indices], np.array([prints.classes[i][0] for i in indices])
        groups = fingers if self.split == "finger" else indices
        _check_class_sizes(labels, groups, self.split)
        for repeat in range(self.repeats):
            rng = default_rng([self.seed, repeat])
            mask = _sample_fingers(fingers, labels, self.shares, rng)
            folds = _rank_groups(groups[mask], labels[mask], rng) % self.folds
            for fold in np.unique(folds) if self.every_fold else [0]:
                yield Split(repeat, indices[mask][folds != fold], indices[mask][folds == fold])


def get_finger_keys(prints: Dataset) -> np.ndarray:
    """Return each print's finger as a string. A print of an unknown finger gets a unique key."""
    return np.array([f"print {i}" if key is None else str(key) for i, key in enumerate(prints.fingers)])


def require_fingers(prints: Dataset, hint: str) -> np.ndarray:
    """Return each print's finger. If one is unknown, raise FpwbError with the suffix `hint`."""
    if None in prints.fingers:
        name = prints.names[prints.fingers.index(None)]
        raise FpwbError(f"The finger of {name} is unknown; specify it in a labels table, {hint}.")
    return get_finger_keys(prints)


def find_first_impressions(prints: Dataset) -> np.ndarray:
    """Return, for each print, the index of its finger's first impression."""
    order = np.argsort([impression or 0 for impression in prints.impressions], kind="stable")
    _, starts, inverse = np.unique(get_finger_keys(prints)[order], return_index=True, return_inverse=True)
    return order[starts][inverse][order.argsort()]


def _check_class_sizes(labels: np.ndarray, groups: np.ndarray, unit: str) -> None:
    """Raise FpwbError unless there are two classes, each with two groups. `unit` names a group."""
    if len(set(labels)) < 2:
        raise FpwbError(f"prints has fewer than two classes ({len(set(labels))}); specify a labels table.")
    for label in np.unique(labels):
        if len(set(groups[labels == label])) < 2:
            raise FpwbError(f"Class {label} has one {unit}; training and testing require at least two.")


def _sample_fingers(fingers: np.ndarray, labels: np.ndarray, shares: str, rng: Generator) -> np.ndarray:
    """Return a mask of the largest sample with the distribution `shares` and 2+ fingers per class."""
    if shares == "given":
        return np.ones(len(fingers), bool)
    names, first_indices = np.unique(fingers, return_index=True)
    members = {label: names[labels[first_indices] == label] for label in np.unique(labels[first_indices])}
    fractions = NATURAL_CLASS_FRACTIONS if shares == "natural" else dict.fromkeys(members, 1.0)
    if extras := members.keys() - fractions.keys():
        raise FpwbError(f"Class {min(extras)} has no natural frequency; use shares='given' or 'balanced'.")
    size = min(len(members[label]) / fractions[label] for label in members)
    samples = [rng.permutation(members[label])[: max(round(size * fractions[label]), 2)] for label in members]
    return np.isin(fingers, np.concatenate(samples))


def _rank_groups(groups: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    """Return the rank of each print's group after shuffling the groups and sorting them by class."""
    _, first_indices, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.lexsort((rng.random(len(first_indices)), labels[first_indices])).argsort()[inverse]
