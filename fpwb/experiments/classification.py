"""Cross-validation of exclusive classification."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from fpwb.classify import OPFClassifier, pairwise
from fpwb.classify.distances import Metric, check_metric
from fpwb.common import Failure, FpwbError, check_type, track_progress
from fpwb.core import Dataset, Fingerprint, as_dataset
from fpwb.experiments.metrics.accuracy import NO_CLASS, compute_confusion_matrix, estimate_accuracy
from fpwb.experiments.metrics.intervals import Estimate, bootstrap_mean
from fpwb.experiments.protocols import Protocol, Split, get_finger_keys
from fpwb.experiments.results import Result
from fpwb.texture import Descriptor, Features, describe_all
from fpwb.texture.vectors import AnyDescriptor

_MAX_PRECOMPUTED_PRINTS = 6000  # Their distance matrix takes 144 MB.


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Result):
    """Predictions of a cross-validation. `cross_validate` returns one.

    Parameters
    ----------
    prints : Dataset
        The labeled prints.
    protocol : Protocol
        Splits and scoring rule.
    settings : dict
        Settings for the provenance record.
    tests : DataFrame
        One row per prediction: repeat, split, print (its index), predicted and confidence.
    confidences : DataFrame
        The rows of `tests`, with a column per class.
    splits : DataFrame
        One row per split: train and test sizes, prototypes (OPF only) and seconds of CPU time.
    failures : list of Failure
        Prints that could not be used, which count as errors, and unlabeled prints, which are not tested.

    Examples
    --------
    >>> import fpwb
    >>> result = cross_validate(fpwb.open_dataset("sample")[:45:3], protocol=Protocol(folds=3))
    >>> result.rescored(classes=4).confusion().index.tolist()
    ['W', 'R', 'A', 'L']
    """

    prints: Dataset
    protocol: Protocol
    settings: dict[str, Any]
    tests: pd.DataFrame
    confidences: pd.DataFrame
    splits: pd.DataFrame
    failures: list[Failure]

    def __repr__(self) -> str:
        return f"Accuracy {self.accuracy():.1%} on {len(self.tests)} tests; {len(self.failures)} failures"

    def rescored(self, label: str | None = None, classes: int | None = None) -> Self:
        """Return the same predictions with the protocol's `label` or `classes` replaced."""
        rule = {"label": label or self.protocol.label, "classes": classes or self.protocol.classes}
        protocol = self.protocol.replace(rule)
        return replace(self, protocol=protocol, settings=self.settings | {"protocol": protocol})

    @property
    def predictions(self) -> pd.DataFrame:
        """`tests` with the columns name, finger, true (the class) and right (whether it was predicted)."""
        indices, aliases = self.tests["print"].to_numpy(), {"T": "A"} if self.protocol.classes == 4 else {}
        outputs, targets = [aliases.get(label, label) for label in self.tests["predicted"].tolist()], []
        for index, output in zip(indices, outputs, strict=True):
            labels = [aliases.get(label, label) for label in self.prints.classes[index]]
            targets.append(output if self.protocol.label == "either" and output in labels else labels[0])
        names, fingers = np.array(self.prints.names)[indices], get_finger_keys(self.prints)[indices]
        table = self.tests.assign(name=names, finger=fingers, true=targets, predicted=outputs)
        return table.assign(right=np.equal(targets, outputs))

    def get_trial_table(self) -> pd.DataFrame:
        """Return `predictions`."""
        return self.predictions

    def confusion(self) -> pd.DataFrame:
        """Return the confusion matrix summed over all splits, with a row per true class."""
        table = self.predictions
        return compute_confusion_matrix(table["true"], table["predicted"])

    def accuracy(self, measure: str = "plain") -> Estimate:
        """Estimate the fraction of correct predictions or, with `measure="paper"`, paper 1's accuracy."""
        table, fingers = self.predictions, get_finger_keys(self.prints)
        return estimate_accuracy(table["true"], table["predicted"], table["print"], fingers, measure)

    def rejection_curve(self) -> pd.DataFrame:
        """Return the error rate against the rejection rate: columns rejected, error and threshold."""
        table = self.predictions.sort_values("confidence", ascending=False, kind="stable")
        reject_rates = 1 - np.arange(1, len(table) + 1) / len(table)
        curve = pd.DataFrame({"rejected": reject_rates, "error": 1 - table["right"].expanding().mean()})
        return curve.assign(threshold=table["confidence"])[::-1].reset_index(drop=True)

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the accuracy under each scoring rule, and the fraction of unclassified prints."""
        table = self.predictions
        return {
            "accuracy": self.accuracy(),
            "paper's accuracy": self.accuracy("paper"),
            "first label": self.rescored(label="first").accuracy(),
            "four classes": self.rescored(classes=4).accuracy(),
            "failed": bootstrap_mean(table["predicted"] == NO_CLASS, table["finger"]),
        }


def cross_validate(
    prints: Sequence[Fingerprint],
    descriptor: AnyDescriptor = Descriptor(),
    metric: Metric = "euclidean",
    classifier: Any = None,
    protocol: Protocol = Protocol(),
) -> Classification:
    """Train and test a classifier on each split of `protocol`. The default method is paper 1's.

    Parameters
    ----------
    prints : sequence of Fingerprint
        Prints with classes.
    descriptor : Descriptor or callable
        Settings, or a function from a Fingerprint to a feature vector.
    metric : str or callable
        Distance of the Optimum-Path Forest (OPF): a name, or a function of two vectors.
    classifier : scikit-learn classifier, optional
        Replaces OPF. Each unset `random_state` takes the protocol's seed.
    protocol : Protocol
        Splits and scoring rule.

    Returns
    -------
    Classification

    Examples
    --------
    >>> import fpwb
    >>> result = cross_validate(fpwb.open_dataset("sample")[:45:3], metric="manhattan")
    >>> len(result.predictions), len(result.splits)
    (15, 5)
    """
    prints = as_dataset(prints)
    check_metric(metric)
    check_type(protocol, "protocol", Protocol)
    if classifier is not None and (isinstance(classifier, type) or not hasattr(classifier, "fit")):
        raise FpwbError(f"classifier must be an estimator instance, such as SVC(); got {classifier!r}.")
    splits = list(protocol.make_splits(prints))
    result = validate_features(prints, describe_all(prints, descriptor), metric, classifier, protocol, splits)
    return replace(result, settings={"descriptor": descriptor, **result.settings})


def validate_features(
    prints: Dataset,
    features: Features,
    metric: Metric = "euclidean",
    classifier: Any = None,
    protocol: Protocol = Protocol(),
    splits: Sequence[Split] | None = None,
) -> Classification:
    """Run `cross_validate` on precomputed `features`, and on `splits` if these are given."""
    if classifier is not None and metric != "euclidean":
        raise FpwbError(f"metric={metric!r} applies to OPF only; omit it, or set it on the classifier.")
    vectors, mask, splits = features.vectors, features.usable, splits or list(protocol.make_splits(prints))
    labels = np.array([classes[0] if classes else NO_CLASS for classes in prints.classes])
    estimator = OPFClassifier(metric) if classifier is None else classifier
    if is_precomputed := classifier is None and len(vectors) <= _MAX_PRECOMPUTED_PRINTS:
        estimator, vectors = OPFClassifier("precomputed"), np.zeros((len(vectors),) * 2, np.float32)
        vectors[np.ix_(mask, mask)] = pairwise(features.vectors[mask], metric=metric)
    tests, confidences, sizes = [], [], []
    for index, (repeat, train, test) in enumerate(track_progress(splits, "Testing", len(splits))):
        if not len(train := train[mask[train]]):
            raise FpwbError(f"Split {index} has no usable training print; repair the files or add prints.")
        start_time = time.process_time()
        inputs = vectors.take(train, axis=1) if is_precomputed else vectors
        model = _clone_estimator(estimator, protocol.seed)
        model.fit(inputs[train], labels[train])
        outputs, confidence = _predict_classes(model, inputs[test], mask[test])
        cpu_time = time.process_time() - start_time
        confidences.append(confidence)
        tests.append(pd.DataFrame({"repeat": repeat, "split": index, "print": test, "predicted": outputs}))
        prototypes = len(model.prototypes_) if isinstance(model, OPFClassifier) else np.nan
        sizes.append({"train": len(train), "test": len(test), "prototypes": prototypes, "seconds": cpu_time})
    confidence = pd.concat(confidences, ignore_index=True).fillna(0.0)
    table = pd.concat(tests, ignore_index=True).assign(confidence=confidence.max(axis=1))
    failures = [Failure(i, f"{r.name} has no class.") for i, r in enumerate(prints.records) if not r.classes]
    settings = {"metric": metric, "classifier": classifier, "protocol": protocol}
    failures = features.failures + failures
    return Classification(prints, protocol, settings, table, confidence, pd.DataFrame(sizes), failures)


def _clone_estimator(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy of `estimator` with every unset `random_state` set to `seed`."""
    model = clone(estimator, safe=False)
    for name, value in model.get_params().items() if hasattr(model, "get_params") else ():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: seed})
    return model


def _predict_classes(model: Any, inputs: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the classes and confidences of `inputs`. Without `predict_proba`, confidences are one-hot."""
    labels, table, inputs = np.full(len(inputs), NO_CLASS, object), pd.DataFrame(), inputs[mask]
    if len(inputs) and hasattr(model, "predict_proba"):
        table = pd.DataFrame(model.predict_proba(inputs), columns=model.classes_)
        labels[mask] = table.T.idxmax() if isinstance(model, OPFClassifier) else model.predict(inputs)
    elif len(inputs):
        labels[mask] = model.predict(inputs)
        table = pd.get_dummies(labels[mask], dtype=float)
    return labels, table.set_axis(np.flatnonzero(mask)).reindex(range(len(mask)))
