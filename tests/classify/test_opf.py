import logging

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

from fpwb import FpwbError, OPFClassifier
from fpwb.classify import forest
from fpwb.classify.distances import ALL_METRICS, pairwise

ORACLES = {
    "cosine": "cosine",
    "bray_curtis": "braycurtis",
    "canberra": "canberra",
    "euclidean": "euclidean",
    "manhattan": "cityblock",
    "squared_chord": lambda a, b: np.sum((np.sqrt(a) - np.sqrt(b)) ** 2),
    "squared_chi_squared": lambda a, b: np.sum(((a - b) ** 2)[a + b > 0] / (a + b)[a + b > 0]),
}


def make_clusters(count, feature_count, seed=0):
    generator = np.random.default_rng(seed)
    labels = generator.integers(3, size=count)
    samples = generator.random((count, feature_count)) + 0.3 * generator.random((3, feature_count))[labels]
    return samples.astype(np.float32), labels


@pytest.mark.parametrize("metric", ALL_METRICS)
@pytest.mark.parametrize("feature_count", [3, 101])
def test_distances_match_scipy(metric, feature_count):
    x = make_clusters(67, feature_count)[0]
    x[:, 0] = 0
    x[1] = x[0] * 1.0001
    expected = cdist(x.astype(float), x.astype(float), ORACLES[metric])
    np.testing.assert_allclose(pairwise(x, metric=metric), expected, rtol=2e-5, atol=1e-9)
    np.testing.assert_allclose(pairwise(x[:35], x, metric), expected[:35], rtol=2e-5, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra", "squared_chord"])
def test_predictions_match_opfython(metric, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # opfython writes a log file.
    models = pytest.importorskip("opfython.models")
    monkeypatch.setattr(logging.root.manager, "disable", logging.CRITICAL)
    x, y = make_clusters(240, 12)
    peer = models.SupervisedOPF(distance="euclidean")
    peer.distance_fn = lambda a, b: cdist([a], [b], ORACLES[metric])[0, 0]
    peer.fit(x[:70].astype(float), y[:70])
    classifier = OPFClassifier(metric).fit(x[:70], y[:70])
    assert classifier.predict(x[70:]).tolist() == peer.predict(x[70:].astype(float))
    np.testing.assert_allclose(classifier.costs_, [node.cost for node in peer.subgraph.nodes], rtol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "bray_curtis", "precomputed"])
@pytest.mark.filterwarnings("ignore")
def test_classifier_passes_sklearn_checks(metric):
    check_estimator(OPFClassifier(metric))


def test_forest_matches_worked_example():
    opf = OPFClassifier().fit([[0], [3], [4], [6], [7.5]], list("aaabb"))
    assert opf.mst_edges_[:2].tolist() == [[1, 2], [3, 4]] and opf.prototypes_.tolist() == [2, 3]
    assert opf.costs_.tolist() == [3, 1, 0, 0, 1.5] and opf.predecessors_.tolist() == [1, 2, -1, -1, 3]
    assert opf.order_.tolist() == [2, 3, 1, 4, 0] and opf.roots_.tolist() == [2, 2, 2, 3, 3]
    assert opf.optimum_path([-1]) == ([2, 1, 0], 3) and opf.class_costs([[5.5]]).tolist() == [[1.5, 0.5]]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "precomputed"])
def test_forest_is_independent_of_block_size(metric, monkeypatch):
    x, y = make_clusters(150, 40)
    x[7], y[7] = x[99], y[99]
    distances = cdist(x, x, ORACLES.get(metric, "euclidean"))
    train, test = (
        (distances[:100, :100], distances[100:, :100]) if metric == "precomputed" else (x[:100], x[100:])
    )
    single_block = OPFClassifier(metric).fit(train, y[:100])
    expected = single_block.class_costs(test)
    monkeypatch.setattr(forest, "BLOCK_SIZE", 33)
    multi_block = OPFClassifier(metric).fit(train, y[:100])
    assert multi_block.mst_weights_.sum() == pytest.approx(
        minimum_spanning_tree(distances[:100, :100] + 1).sum() - 99
    )
    np.testing.assert_allclose(multi_block.class_costs(test), expected, rtol=1e-6)


def test_confidence_ranks_predictions_with_custom_metric():
    x, y = make_clusters(400, 100)
    opf = OPFClassifier(lambda a, b: np.abs(a - b).sum()).fit(x[:100], y[:100])
    assert np.array_equal(
        opf.predict(x[100:]), OPFClassifier("manhattan").fit(x[:100], y[:100]).predict(x[100:])
    )
    correct = (opf.predict(x[100:]) == y[100:])[opf.predict_proba(x[100:]).max(axis=1).argsort()]
    assert correct[-100:].mean() > correct[:100].mean() + 0.2


@pytest.mark.parametrize(
    ("metric", "value", "message"),
    [
        ("euclidean", np.nan, "NaN"),
        ("squared_chord", -1, "Negative"),
        ("hamming", 1, "metric"),
        (lambda a, b: -1, 1, "metric"),
    ],
)
def test_fit_rejects_invalid_features_and_metrics(metric, value, message):
    with pytest.raises(FpwbError, match=message):
        OPFClassifier(metric).fit([[1], [value]], [0, 1])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (np.ones((2, 3, 4)), None, r"shape \(samples, features\)"),
        ([["a", "b"]], None, "numeric array"),
        ([[1j, 2]], None, "numeric array"),
        ([[1, 2]], [[1, 2, 3]], "got 2 and 3"),
        ([[1e300]], None, "beyond 1e15"),
    ],
)
def test_pairwise_rejects_invalid_arrays(first, second, message):
    with pytest.raises(FpwbError, match=message):
        pairwise(first, second)
