from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import fpwb
from fpwb.experiments import Protocol, cross_validate

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
LABELS = np.array([classes[0] for classes in SAMPLE.classes])


def test_cross_validation_equals_explicit_loop():
    result, vectors = (
        cross_validate(SMALL, metric="canberra"),
        np.array([fpwb.describe(print_) for print_ in SMALL]),
    )
    expected = [
        fpwb.OPFClassifier("canberra").fit(vectors[train], LABELS[train]).predict(vectors[test])
        for _, train, test in Protocol().make_splits(SMALL)
    ]
    table = result.predictions
    assert table["predicted"].tolist() == np.concatenate(expected).tolist()
    true_classes = [SMALL.classes[i] for i in table["print"]]
    either, first = (
        np.mean(
            [
                prediction in classes[:n]
                for prediction, classes in zip(table["predicted"], true_classes, strict=True)
            ]
        )
        for n in (2, 1)
    )
    assert (result.accuracy().value, result.rescored("first").accuracy().value) == pytest.approx(
        (either, first)
    )
    assert list(result.rescored(classes=4).confusion().index) == list("WRAL")
    assert result.rejection_curve()["error"][0] == pytest.approx(1 - either)


def test_failures_count_as_errors_and_unlabeled_prints_are_reported():
    blank = replace(SMALL[1], image=np.zeros((99, 99), np.uint8))
    prints = [SMALL[0], blank, replace(SMALL[2], classes=()), *SMALL[3:]]
    with pytest.warns(UserWarning, match="1 of 45.*001_2"):
        result = cross_validate(prints)
    assert [failure.index for failure in result.failures] == [1, 2]
    assert result.confusion()["none"].sum() == 1 and result.compute_measures()[
        "failed"
    ].value == pytest.approx(1 / 44)
    assert result.accuracy().value == pytest.approx(result.predictions["right"].sum() / 44)


def test_custom_random_classifier_is_seeded():
    first, second = (cross_validate(SMALL, classifier=ExtraTreesClassifier(3)).tests for _ in range(2))
    assert first.equals(second)
