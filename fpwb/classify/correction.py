"""Classifiers on the pattern network's features: its own output layer, and a fitted residual correction."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_limits

from fpwb.classify.orientation_features import FlowDescriptor
from fpwb.core import PATTERNS
from fpwb.core.classes import MIRRORED_INDICES


class NetworkScores(ClassifierMixin, BaseEstimator):
    """The network's output layer on features from `descriptor`. `fit` has no effect."""

    classes_ = np.array(PATTERNS)

    def __init__(self, descriptor: Any = FlowDescriptor()) -> None:
        self.descriptor = descriptor

    def fit(self, X: np.ndarray, y: Any) -> Self:
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the logits of `classes_`."""
        return self.descriptor.compute_logits(X)[:, np.searchsorted(PATTERNS, self.classes_)].astype(float)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.decision_function(X), axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.decision_function(X).argmax(axis=1)]


class CorrectedScores(NetworkScores):
    """Multinomial logistic regression, offset by the network's logits if `descriptor` uses the network.

    `alpha` is the L2 penalty on the weights, so a small training set changes the logits little.
    """

    def __init__(self, descriptor: Any = FlowDescriptor(), alpha: float = 0.1) -> None:
        self.descriptor = descriptor
        self.alpha = alpha

    def fit(self, X: np.ndarray, y: Any) -> Self:
        if isinstance(self.descriptor, FlowDescriptor) and self.descriptor.mirror:
            X = np.concatenate([X, np.roll(X, X.shape[1] // 2, axis=1)])  # Swapping halves mirrors a print.
            y = [*y, *(PATTERNS[MIRRORED_INDICES[PATTERNS.index(label)]] for label in y)]
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        self.mean_ = X.mean(axis=0)
        self.scale_ = float(np.linalg.norm(X - self.mean_)) / len(X) ** 0.5 or 1.0
        inputs, offsets = self._build_inputs(X), self._compute_offsets(X)
        targets = np.eye(len(self.classes_))[class_indices]

        def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            log_probabilities = log_softmax(offsets + inputs @ weights.reshape(inputs.shape[1], -1), axis=1)
            gradient = (inputs.T @ (np.exp(log_probabilities) - targets)).ravel() + self.alpha * weights
            return self.alpha * weights @ weights / 2 - (targets * log_probabilities).sum(), gradient

        initial_weights = np.zeros(inputs.shape[1] * len(self.classes_))
        with threadpool_limits(1, "blas"):  # Avoids contention between NumPy's and SciPy's thread pools.
            solution = minimize(compute_loss, initial_weights, jac=True, method="L-BFGS-B")
        self.weights_ = solution.x.reshape(inputs.shape[1], -1)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self._compute_offsets(X) + self._build_inputs(X) @ self.weights_

    def _build_inputs(self, X: np.ndarray) -> np.ndarray:
        """Standardize the features and append an intercept column."""
        return np.column_stack([(X - self.mean_) / self.scale_, np.ones(len(X))])

    def _compute_offsets(self, X: np.ndarray) -> np.ndarray | float:
        return super().decision_function(X) if has_network(self.descriptor) else 0.0


def has_network(descriptor: Any) -> bool:
    """Test whether `descriptor` produces the pattern network's features."""
    return isinstance(descriptor, FlowDescriptor) and descriptor.network
