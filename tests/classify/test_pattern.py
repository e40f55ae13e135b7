import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.svm import SVC

import fpwb
from fpwb import FpwbError, PatternClassifier
from fpwb.classify.correction import CorrectedScores, NetworkScores
from fpwb.classify.orientation_features import FlowDescriptor
from fpwb.classify.pattern import ablation, classify_print
from fpwb.experiments.classification import cross_validate

BLANK = fpwb.Fingerprint(np.full((300, 300), 200, np.uint8), name="blank", classes=("A",))


@pytest.fixture(scope="module")
def train_prints():
    return list(fpwb.open_dataset("sample")[:150:3])


@pytest.fixture(scope="module")
def held_out_prints():
    return list(fpwb.open_dataset("sample")[151::3])


def compute_accuracy(predicted, prints):
    return np.mean([label in print_.classes for label, print_ in zip(predicted, prints, strict=True)])


@pytest.mark.parametrize(("method", "min_accuracy"), [("paper", 0.7), ("best", 0.95), ("synthetic", 0.95)])
def test_classifier_generalizes_to_unlabeled_prints(method, min_accuracy, train_prints, held_out_prints):
    classifier = pickle.loads(pickle.dumps(clone(PatternClassifier(method)).fit(train_prints)))
    anonymous = [fpwb.Fingerprint(print_.image) for print_ in held_out_prints]
    predicted, probabilities = classifier.predict(anonymous), classifier.predict_proba(anonymous)
    assert compute_accuracy(predicted, held_out_prints) >= min_accuracy
    assert (classifier.classes_[probabilities.argmax(axis=1)] == predicted).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_paper_method_equals_descriptor_and_opf(train_prints, held_out_prints):
    descriptor = fpwb.Descriptor(bands=3, transform="gabor")
    features = [
        [fpwb.describe(print_, descriptor) for print_ in subset] for subset in (train_prints, held_out_prints)
    ]
    forest = fpwb.OPFClassifier("manhattan").fit(features[0], [print_.classes[0] for print_ in train_prints])
    predicted = PatternClassifier("paper", descriptor, "manhattan").fit(train_prints).predict(held_out_prints)
    assert (predicted == forest.predict(features[1])).all()


def test_classifier_accepts_custom_parts(train_prints, held_out_prints):
    svm = SVC(C=10)
    classifier = PatternClassifier(
        descriptor=lambda print_: FlowDescriptor()(print_).tolist(), classifier=svm
    )
    assert compute_accuracy(classifier.fit(train_prints).predict(held_out_prints), held_out_prints) > 0.85
    assert not hasattr(svm, "support_")
    with pytest.raises(FpwbError, match="has no predict_proba"):
        classifier.predict_proba(held_out_prints)


def test_descriptor_receives_no_name_or_label(train_prints):
    received = set()

    def record_labels(print_):
        received.add((print_.name, print_.finger, print_.impression, print_.classes, print_.truth))
        return [print_.image.mean()]

    classifier = PatternClassifier(descriptor=record_labels).fit(train_prints[:8])
    classifier.predict(train_prints[8:10]), classifier.predict_proba(train_prints[8:10])
    assert received == {("print", None, None, (), None)}


def test_sklearn_cross_validates_with_and_without_y():
    prints = fpwb.open_dataset("sample")[:36:2]
    folds = {"groups": prints.fingers, "cv": GroupKFold(2), "error_score": "raise"}
    model, labels = PatternClassifier("paper"), [classes[0] for classes in prints.classes]
    any_label_scores, first_label_scores = [], []
    for train_indices, test_indices in GroupKFold(2).split(labels, groups=prints.fingers):
        predicted = clone(model).fit(prints[train_indices]).predict(prints[test_indices])
        any_label_scores.append(compute_accuracy(predicted, prints[test_indices]))
        first_label_scores.append(np.mean(predicted == np.take(labels, test_indices)))
    assert cross_val_score(model, prints, **folds).tolist() == any_label_scores
    anonymous = [print_.strip_labels() for print_ in prints]
    assert cross_val_score(model, anonymous, labels, **folds).tolist() == first_label_scores
    assert (
        cross_val_score(model, anonymous, labels, scoring="accuracy", **folds).tolist() == first_label_scores
    )


def test_mirroring_swaps_loops_and_rotation_preserves_class(train_prints):
    for print_ in train_prints[:4]:
        prediction = classify_print(print_)
        assert prediction.pattern == print_.classes[0] and prediction.confidence == max(
            prediction.chances.values()
        )
        mirrored = classify_print(fpwb.Fingerprint(print_.image[:, ::-1]))
        assert mirrored.chances["R"] == pytest.approx(prediction.chances["L"], abs=0.03)
        for rotation_count in (1, 2, 3):
            assert (
                classify_print(fpwb.Fingerprint(np.rot90(print_.image, rotation_count))).pattern
                == prediction.pattern
            )


def test_prediction_reports_estimated_dpi(train_prints):
    assert not classify_print(fpwb.Fingerprint(train_prints[0].image, 500)).dpi_guessed
    assert classify_print(fpwb.Fingerprint(train_prints[0].image, None)).dpi_guessed


def test_alpha_controls_correction_strength(train_prints):
    features = np.array([FlowDescriptor()(print_) for print_ in train_prints])
    network_labels = NetworkScores().predict(features)
    swapped = np.array([{"W": "A", "A": "W"}.get(label, label) for label in network_labels])
    assert (CorrectedScores(alpha=1e6).fit(features, swapped).predict(features) == network_labels).all()
    assert (CorrectedScores().fit(features, swapped).predict(features) == swapped).mean() > 0.9


@pytest.mark.parametrize("method", ["paper", "best"])
def test_unusable_prints_are_reported(method, train_prints):
    with pytest.warns(UserWarning, match="2 of 12 prints are excluded.*blank"):
        classifier = PatternClassifier(method).fit(
            [BLANK, replace(train_prints[0], classes=()), *train_prints[:10]]
        )
    assert [failure.index for failure in classifier.failures_] == [0, 1]
    with pytest.warns(UserWarning, match="1 of 2"):
        assert classifier.predict([BLANK, train_prints[1]]).tolist() == ["", "W"]
        assert np.isnan(classifier.predict_proba([BLANK, train_prints[1]])).all(axis=1).tolist() == [
            True,
            False,
        ]
    assert classifier.predict([]).shape == (0,)


def test_classify_rejects_blank_noise_and_fragment(train_prints):
    noise = np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8)
    for image in (BLANK.image, noise, train_prints[0].image[200:240, 200:240]):
        with pytest.raises(fpwb.NoRidgesError):
            classify_print(fpwb.Fingerprint(image))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda prints: PatternClassifier("good"), "method must be .*'good'"),
        (lambda prints: PatternClassifier(descriptor=fpwb.Descriptor), "descriptor must be"),
        (lambda prints: PatternClassifier(classifier=SVC), "classifier must be"),
        (lambda prints: PatternClassifier(metric="nearest"), "nearest"),
        (lambda prints: PatternClassifier(metric="manhattan", classifier=SVC()), "OPF only"),
        (lambda prints: PatternClassifier("synthetic", fpwb.Descriptor()), "takes no custom"),
        (lambda prints: PatternClassifier().predict(prints), "not fitted"),
        (lambda prints: PatternClassifier().fit(prints[:1]), "at least two classes"),
        (lambda prints: PatternClassifier().fit([replace(prints[0], classes=())]), "No print has a class"),
        (lambda prints: PatternClassifier().fit(prints[:2], [0, 1]), "y must be 2 labels in"),
        (lambda prints: classify_print(prints[0].image), "Fingerprint"),
    ],
)
def test_classifier_rejects_invalid_arguments(call, message, train_prints):
    with pytest.raises(FpwbError, match=message):
        call(train_prints)


def test_ablation_ends_above_paper_accuracy(train_prints):
    scores = [cross_validate(train_prints, **step.parts()).accuracy().value for step in ablation().values()]
    assert min(scores) > 0.6 and min(scores[-2:]) > scores[0]


def test_synthetic_method_classifies_nist4(real_data):
    prints = fpwb.open_dataset(real_data("nist4"))[:300:2]
    assert compute_accuracy(PatternClassifier("synthetic").predict(prints), prints) > 0.9
