"""Pattern classification: arch (A), left loop (L), right loop (R), tented arch (T) or whorl (W)."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fpwb.classify.correction import CorrectedScores, NetworkScores, has_network
from fpwb.classify.distances import Metric, check_metric
from fpwb.classify.opf import OPFClassifier
from fpwb.classify.orientation_features import FlowDescriptor
from fpwb.common import Failure, FpwbError, map_parallel
from fpwb.core import PATTERNS, Dataset, Fingerprint, as_dataset
from fpwb.texture import Descriptor
from fpwb.texture.vectors import AnyDescriptor, check_descriptor, check_length, compute_vectors


class PatternClassifier(ClassifierMixin, BaseEstimator):
    """A descriptor and a classifier, as a scikit-learn classifier whose `X` is a sequence of prints.

    An unusable print is excluded from `fit`, and is predicted as "" with NaN probabilities. Each call warns
    about such prints.

    Parameters
    ----------
    method : {"best", "paper", "synthetic"}
        Selects the default descriptor and classifier.

        - "best": `FlowDescriptor()`, with the network's logits corrected on the training prints. The
          network was trained on NIST-4's fingers 1 to 800, so do not test it on those.
        - "paper": `Descriptor()` and an Optimum-Path Forest.
        - "synthetic": a network that was trained on generated fields only; `fit` has no effect.
    descriptor : Descriptor, FlowDescriptor or callable, optional
        A callable maps a Fingerprint, without its name or labels, to a vector.
    metric : str or callable, optional
        Selects an Optimum-Path Forest with this distance.
    classifier : scikit-learn classifier, optional
        It is cloned before fitting.

    Attributes
    ----------
    classifier_ : object
        The fitted classifier.
    failures_ : list of Failure
        Index and reason of each print that the last call could not use.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.open_dataset("sample")
    >>> classifier = fpwb.PatternClassifier("best").fit(prints[3:33:3])
    >>> classifier.predict(prints[:1]).tolist(), prints[0].classes
    (['L'], ('L',))
    """

    def __init__(
        self,
        method: str = "best",
        descriptor: AnyDescriptor | None = None,
        metric: Metric | None = None,
        classifier: Any = None,
    ) -> None:
        self.method = method
        self.descriptor = descriptor
        self.metric = metric
        self.classifier = classifier
        self.parts()

    def parts(self) -> dict[str, Any]:
        """Return the "descriptor" and the unfitted "classifier", as keywords for `cross_validate`."""
        if self.method not in ("best", "paper", "synthetic"):
            raise FpwbError(f"method must be 'best', 'paper' or 'synthetic'; got {self.method!r}.")
        default = Descriptor() if self.method == "paper" else FlowDescriptor()
        descriptor = default if self.descriptor is None else self.descriptor
        if self.method == "synthetic" and isinstance(descriptor, FlowDescriptor):
            descriptor = replace(descriptor, synthetic=True)
        check_descriptor(descriptor)
        return {"descriptor": descriptor, "classifier": self._make_classifier(descriptor)}

    def _make_classifier(self, descriptor: Any) -> Any:
        if self.method == "synthetic":
            if self.classifier is not None or self.metric is not None or not has_network(descriptor):
                raise FpwbError("method='synthetic' takes no custom classifier, metric or descriptor.")
            return NetworkScores(descriptor)
        if self.classifier is not None:
            if self.metric is not None:
                raise FpwbError(f"metric={self.metric!r} applies to OPF only; omit metric or classifier.")
            if isinstance(self.classifier, type) or not hasattr(self.classifier, "fit"):
                raise FpwbError(f"classifier must be an instance with a fit method; got {self.classifier!r}.")
            return clone(self.classifier, safe=False)
        if self.method == "paper" or self.metric is not None:
            metric = self.metric or "euclidean"
            check_metric(metric)
            return OPFClassifier(metric)
        return CorrectedScores(descriptor, alpha=0.1 if has_network(descriptor) else 0.01)

    def fit(self, prints: Iterable[Fingerprint], y: Iterable[str] | None = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        prints : sequence of Fingerprint
        y : sequence of {"A", "L", "R", "T", "W"}, optional
            One class per print. By default, the first of each print's `classes`.

        Returns
        -------
        self
        """
        if self.method == "synthetic":
            return self
        dataset, classifier = as_dataset(prints), self.parts()["classifier"]
        classes = _get_true_classes(dataset, y)
        unlabeled = [index for index, labels in enumerate(classes) if not labels]
        features, indices = self._compute_features(dataset, unlabeled)
        targets = [classes[index][0] for index in indices]
        if len(set(targets)) < 2:
            raise FpwbError(f"The usable prints must have at least two classes; got {targets[:1]}.")
        classifier.fit(features, np.array(targets))
        self.classifier_ = classifier
        return self

    def predict(self, prints: Iterable[Fingerprint]) -> np.ndarray:
        """Return the class letter of each of `prints`."""
        return self._apply_method(self._get_fitted_classifier().predict, as_dataset(prints), np.array(""))

    def predict_proba(self, prints: Iterable[Fingerprint]) -> np.ndarray:
        """Return the probabilities of `classes_` for each of `prints`, as (prints, classes)."""
        if not hasattr(classifier := self._get_fitted_classifier(), "predict_proba"):
            raise FpwbError(f"classifier {classifier!r} has no predict_proba method; use predict.")
        fill_value = np.full(len(self.classes_), np.nan)
        return self._apply_method(classifier.predict_proba, as_dataset(prints), fill_value)

    def score(self, prints: Iterable[Fingerprint], y: Iterable[str] | None = None) -> float:
        """Return the accuracy on the labeled `prints`. Without `y`, any of a print's classes is correct."""
        dataset = as_dataset(prints)
        pairs = zip(self.predict(dataset), _get_true_classes(dataset, y), strict=True)
        return float(np.mean([predicted in classes for predicted, classes in pairs if classes]))

    def __sklearn_is_fitted__(self) -> bool:
        return self.method == "synthetic" or hasattr(self, "classifier_")

    @property
    def classes_(self) -> np.ndarray:
        """The predictable classes, in the order of the columns of `predict_proba`."""
        return NetworkScores.classes_ if self.method == "synthetic" else self.classifier_.classes_

    def _get_fitted_classifier(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise FpwbError("PatternClassifier is not fitted; call fit first, or use method='synthetic'.")
        return self.parts()["classifier"] if self.method == "synthetic" else self.classifier_

    def _compute_features(self, prints: Dataset, unlabeled: Sequence[int] = ()) -> tuple[Any, list[int]]:
        """Return the features of the usable prints and their indices, and record the failures."""
        describe_print = partial(compute_vectors, descriptors=[self.parts()["descriptor"]])
        results = list(map_parallel(describe_print, prints, "Describing"))
        for index in unlabeled:
            results[index] = Failure(index, f"{prints.names[index]} has no class; add it to the labels.")
        self.failures_ = failures = [result for result in results if isinstance(result, Failure)]
        if failures:
            message = f"{len(failures)} of {len(prints)} prints are excluded; see .failures_."
            warnings.warn(f"{message} {failures[0].reason}", stacklevel=3)
        rows = {index: result["0"] for index, result in enumerate(results) if not isinstance(result, Failure)}
        for index, row in rows.items():
            check_length(row, next(iter(rows.values())).shape, prints.names[index])
        return np.array(list(rows.values())), list(rows)

    def _apply_method(self, method: Callable[[Any], Any], prints: Dataset, fill_value: Any) -> np.ndarray:
        """Apply a classifier's `method` to the usable prints; the others get `fill_value`."""
        features, indices = self._compute_features(prints)
        outputs = np.repeat(fill_value[None], len(prints), axis=0)
        if indices:
            outputs[indices] = method(features)
        return outputs


def _get_true_classes(prints: Dataset, y: Iterable[str] | None) -> list[tuple[str, ...]]:
    """Return each print's classes: from `y` if it is not None, otherwise from the dataset."""
    if y is None:
        if not any(prints.classes):
            raise FpwbError("No print has a class; pass y or open_dataset(labels=), or use classify_print.")
        return prints.classes
    labels = [str(label) for label in y]
    if len(labels) != len(prints) or not set(labels) <= set(PATTERNS):
        raise FpwbError(f"y must be {len(prints)} labels in {PATTERNS}; got {len(labels)}: {labels[:5]}.")
    return [(label,) for label in labels]


@dataclass(frozen=True)
class ClassPrediction:
    """The predicted pattern class of a print.

    Attributes
    ----------
    pattern : {"A", "L", "R", "T", "W"}
        Most probable class.
    confidence : float
        Its probability.
    chances : dict of str to float
        Probability of each of the five classes.
    dpi_guessed : bool
        Whether the prediction depends on an estimated resolution.
    """

    pattern: str
    confidence: float
    chances: dict[str, float]
    dpi_guessed: bool = False


def classify_print(print_: Fingerprint) -> ClassPrediction:
    """Predict the pattern class of one print with the pretrained network, without labeled data.

    Parameters
    ----------
    print_ : Fingerprint

    Returns
    -------
    ClassPrediction

    Raises
    ------
    NoRidgesError
        If the foreground is smaller than 64 x 64 pixels at 500 dpi.

    Examples
    --------
    >>> import fpwb
    >>> fpwb.classify_print(fpwb.open_dataset("sample")[0]).pattern
    'L'
    """
    probabilities = NetworkScores().predict_proba(FlowDescriptor()(print_)[None])[0].tolist()
    pattern, by_class = PATTERNS[np.argmax(probabilities)], dict(zip(PATTERNS, probabilities, strict=True))
    return ClassPrediction(pattern, by_class[pattern], by_class, print_.dpi_guessed)


def ablation() -> dict[str, PatternClassifier]:
    """Build the classifiers of the ablation study.

    Returns
    -------
    dict of str to PatternClassifier
        Unfitted classifiers by description: from paper 1's method to the best one, one change at a time,
        and then the network that saw no real print, alone.
    """
    unweighted = FlowDescriptor(network=False, weighted=False, mirror=False)
    weighted, mirrored = replace(unweighted, weighted=True), FlowDescriptor(network=False)
    return {
        "paper: texture and OPF": PatternClassifier("paper"),
        "orientation field for texture": PatternClassifier("paper", unweighted),
        "+ coherence weights": PatternClassifier("paper", weighted),
        "+ logistic regression for OPF": PatternClassifier("best", weighted),
        "+ mirrored copies": PatternClassifier("best", mirrored),
        "+ network trained on synthetic fields": PatternClassifier("best", FlowDescriptor(synthetic=True)),
        "+ pretraining on NIST-4 (best)": PatternClassifier("best"),
        "the network alone (synthetic)": PatternClassifier("synthetic"),
    }
