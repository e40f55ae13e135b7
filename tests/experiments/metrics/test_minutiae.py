import numpy as np

import fpwb
from fpwb.experiments import paper2
from fpwb.experiments.metrics import MinutiaCounts, score_minutiae


def make_minutiae(*rows):
    return fpwb.Minutiae(np.reshape([(*row, 0, 1) for row in rows], (-1, 5)))


def test_counts_reproduce_the_published_accuracy():
    means = MinutiaCounts(*paper2.load_paper2_table("means").iloc[0])
    assert np.round([means.accuracy, means.precision, means.recall, means.f1], 3).tolist() == [
        0.884,
        0.946,
        0.937,
        0.942,
    ]
    assert paper2.load_paper2_table("table1")[["minutiae", "pseudo", "lost"]].sum().tolist() == [1113, 60, 55]


def test_assignment_is_one_to_one_and_optimal():
    truth = make_minutiae((0, 0, 0), (14, 0, 0))
    assert score_minutiae(make_minutiae((8, 0, 350), (28, 0, 20)), truth) == MinutiaCounts(2, 0, 0)
    assert score_minutiae(make_minutiae((-3, 0, 0), (-4, 0, 0)), truth) == MinutiaCounts(2, 1, 1)
    assert score_minutiae(make_minutiae((0, 0, 180)), truth) == MinutiaCounts(1, 1, 2)
    assert score_minutiae(make_minutiae(), truth) == MinutiaCounts(0, 0, 2)


def test_border_minutiae_are_ignored():
    depth = np.tile(np.maximum(np.arange(100.0) - 10, 0), (200, 1))
    truth = make_minutiae((20, 10, 0), (20, 50, 0), (28, 90, 0))
    extracted = make_minutiae((28, 10, 0), (20, 90, 0), (20, 130, 0), (3, 170, 0))
    assert score_minutiae(extracted, truth, depth=depth) == MinutiaCounts(2, 1, 0)
