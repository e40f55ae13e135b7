from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fpwb
from fpwb import FpwbError
from fpwb.experiments import Protocol, cross_validate
from fpwb.experiments.protocols import NATURAL_CLASS_FRACTIONS

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
FINGERS = np.array(SAMPLE.fingers)
LABELS = np.array([classes[0] for classes in SAMPLE.classes])


def test_finger_folds_are_stratified_and_disjoint():
    splits = list(Protocol().make_splits(SAMPLE))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(SAMPLE)))
    for _, train, test in splits:
        assert not set(FINGERS[train]) & set(FINGERS[test]) and len(train) + len(test) == len(SAMPLE)
        assert all(9 <= count <= 12 for count in Counter(LABELS[test]).values())


def test_paper_protocol_splits_images_with_natural_class_fractions():
    splits = list(Protocol.paper().make_splits(SAMPLE))
    assert len({tuple(split.test) for split in splits}) == 10
    _, train, test = splits[0]
    assert abs(len(train) - len(test)) <= 1 and set(FINGERS[train]) & set(FINGERS[test])
    assert pd.Series(LABELS[np.r_[train, test]]).value_counts(normalize=True).to_dict() == pytest.approx(
        NATURAL_CLASS_FRACTIONS, abs=0.015
    )
    _, train, test = next(Protocol(shares="balanced").make_splits(SAMPLE[:84]))
    assert set(Counter(LABELS[np.r_[train, test]]).values()) == {15}


def test_split_error_names_the_cause():
    with pytest.raises(FpwbError, match="finger of 001_1 is unknown"):
        cross_validate([replace(SMALL[0], finger=None), *SMALL[1:9]])
    with pytest.raises(FpwbError, match="has one finger"):
        cross_validate(SMALL[:27])
