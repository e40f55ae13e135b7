import matplotlib.pyplot as plt
import numpy as np
import pytest

import fpwb
from fpwb import FpwbError
from fpwb.experiments.classification import cross_validate
from fpwb.experiments.learning import LearningCurve, learning_curve
from fpwb.experiments.metrics.intervals import Estimate
from fpwb.experiments.protocols import Protocol
from fpwb.views.learning import plot_learning_curve


@pytest.fixture(scope="module")
def train_prints():
    return list(fpwb.open_dataset("sample")[:150:3])


def test_learning_curve_extrapolates_power_law():
    curve = LearningCurve({n: Estimate(1 - n**-0.25 / 2, np.full(4, 1 - n**-0.25 / 2)) for n in (16, 81)})
    assert curve.at(625).value == pytest.approx(0.9)
    assert "would add 6.7 points (6.7 to 6.7), of a gap of 11.7" in curve.explained(0.95, 625)
    plot_learning_curve(curve)
    assert plt.gca().lines[0].get_ydata().tolist() == pytest.approx([75, 250 / 3])
    plt.close()


def test_learning_curve_ends_at_protocol_accuracy(train_prints):
    def make_thumbnail(print_):
        return print_.image[::40, ::40]

    protocol = Protocol(folds=2)
    curve = learning_curve(train_prints, make_thumbnail, protocol)
    assert list(curve.accuracies) == [12, 25, 50]
    assert (
        curve.accuracies[50].value
        == cross_validate(train_prints, make_thumbnail, protocol=protocol).accuracy("paper").value
    )
    with pytest.raises(FpwbError, match="a curve needs 24"):
        learning_curve(train_prints[:20], make_thumbnail, protocol)
