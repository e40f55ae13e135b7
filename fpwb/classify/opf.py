"""The supervised Optimum-Path Forest classifier, as paper 1 uses it."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fpwb.classify.distances import NON_NEGATIVE, Metric, as_features, compute_distance_block
from fpwb.classify.forest import build_forest, build_spanning_tree, iterate_blocks, relax_costs
from fpwb.common import FpwbError


class OPFClassifier(ClassifierMixin, BaseEstimator):
    """A supervised Optimum-Path Forest, with scikit-learn's classifier interface.

    The cost of a path is its maximum edge weight (f_max). The minimum spanning tree contains an optimum path
    between any two samples. Training builds that tree, selects the endpoints of its inter-class edges as
    prototypes, and propagates path costs from them.

    Parameters
    ----------
    metric : str or callable
        A metric of `fpwb.classify.pairwise`, or "precomputed".

    Attributes
    ----------
    mst_edges_, mst_weights_ : (n - 1, 2) and (n - 1,) arrays
        Edges of the minimum spanning tree as pairs of sample indices, and their weights, ascending.
    prototypes_ : array
        Indices of the samples at which paths start.
    costs_, predecessors_, roots_ : (n,) arrays
        Each sample's path cost, its predecessor on the path (-1 for a prototype) and its prototype.
    order_ : (n,) array
        Sample indices in the order in which they joined the forest.
    labels_ : (n,) array
        Each sample's class.

    References
    ----------
    J. P. Papa, A. X. Falcão and C. T. N. Suzuki, "Supervised pattern classification based on optimum-path
    forest", International Journal of Imaging Systems and Technology 19(2), 2009.

    Examples
    --------
    >>> import fpwb
    >>> forest = fpwb.OPFClassifier().fit([[0], [3], [4], [6], [7.5]], list("aaabb"))
    >>> forest.prototypes_.tolist(), forest.predict([[1], [5.5]]).tolist()
    ([2, 3], ['a', 'b'])
    """

    def __init__(self, metric: Metric = "euclidean") -> None:
        self.metric = metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.positive_only = self.metric in (*NON_NEGATIVE, "precomputed")
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Build the forest.

        Parameters
        ----------
        X : (n, feature count) array
            Feature vectors, or an (n, n) distance matrix if `metric` is "precomputed".
        y : (n,) array
            Classes.

        Returns
        -------
        self
        """
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_all_finite=False)
        self.samples_ = self._check_features(X)
        check_classification_targets(y)
        if self.metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise FpwbError(f"X must be a square matrix for metric='precomputed'; got shape {X.shape}.")
        self.classes_, self._targets = np.unique(y, return_inverse=True)
        self.labels_ = self.classes_[self._targets]
        self.mst_edges_, self.mst_weights_ = build_spanning_tree(len(X), self._compute_training_block)
        edge_classes = self._targets[self.mst_edges_]
        boundary_edges = self.mst_edges_[edge_classes[:, 0] != edge_classes[:, 1]]
        self.prototypes_ = np.unique(boundary_edges) if len(boundary_edges) else np.array([0])
        forest = build_forest(self.mst_edges_, self.mst_weights_, self.prototypes_)
        self.costs_, self.predecessors_, self.roots_, self.order_ = forest
        return self

    def class_costs(self, X: Any) -> np.ndarray:
        """Return the minimum path cost from each class to each row of `X`, as (rows, classes)."""
        X = self._check_queries(X)
        costs = np.full((len(X), len(self.classes_)), np.inf, np.float32)
        for rows in iterate_blocks(len(X)):
            for columns in iterate_blocks(len(self.samples_)):
                block = self._compute_distances(X[rows], columns)
                relax_costs(block, self.costs_[columns].copy(), self._targets[columns].copy(), costs[rows])
        return costs

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the minimum path cost for each row of `X`."""
        class_indices = self.class_costs(X).argmin(axis=1)
        return self.classes_[class_indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a softmax of the negative `class_costs`, which ranks predictions but is not calibrated.

        The temperature is half the standard deviation of the tree's weights, for invariance to feature scale.
        """
        costs = self.class_costs(X).astype(float)
        scale = (np.std(self.mst_weights_) or self.mst_weights_[0]) if len(self.mst_weights_) else 0
        weights = np.exp((costs.min(axis=1, keepdims=True) - costs) / (scale / 2 or 1))
        return weights / weights.sum(axis=1, keepdims=True)

    def training_path(self, sample: int) -> list[int]:
        """Return the sample indices on the optimum path from a prototype to the training sample `sample`."""
        check_is_fitted(self)
        path = [int(sample)]
        while self.predecessors_[path[-1]] >= 0:
            path.append(int(self.predecessors_[path[-1]]))
        return path[::-1]

    def optimum_path(self, x: Any) -> tuple[list[int], float]:
        """Return the sample indices on the optimum path from a prototype to the vector `x`, and its cost."""
        distances = self._compute_distances(self._check_queries(np.reshape(x, (1, -1))), slice(None))[0]
        costs = np.maximum(distances, self.costs_)
        predecessor = np.lexsort((distances, self._targets, costs))[0]
        return self.training_path(predecessor), float(costs[predecessor])

    def _check_features(self, X: np.ndarray) -> np.ndarray:
        if self.metric == "precomputed" and X.min() < 0:
            raise FpwbError(f"Negative values in data are invalid for metric='precomputed'; got {X.min():g}.")
        return as_features(X, "euclidean" if self.metric == "precomputed" else self.metric)

    def _check_queries(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        queries = self._check_features(check_array(X, dtype=np.float32, ensure_all_finite=False))
        validate_data(self, X, reset=False, skip_check_array=True)
        return queries

    def _compute_distances(self, x: np.ndarray, columns: slice, is_symmetric: bool = False) -> np.ndarray:
        """Return the distances from the vectors `x` to the training samples `columns`."""
        if self.metric == "precomputed":
            return np.ascontiguousarray(x[:, columns])
        y = x if is_symmetric else np.require(self.samples_[columns], requirements="W")
        return compute_distance_block(x, y, self.metric)

    def _compute_training_block(self, rows: slice, columns: slice) -> np.ndarray:
        return self._compute_distances(self.samples_[rows], columns, rows == columns)
