"""The Optimum-Path Forest explorer."""

import numpy as np
from frames import click_panel, run_code

from fpwb import views


def test_relabeled_sample_becomes_prototype():
    explorer = views.ForestExplorer()
    sample = explorer.forest.order_[-1]
    click_panel(explorer, "left", explorer.forest.samples_[sample], shift=True)
    assert sample in explorer.forest.prototypes_
    assert np.array_equal(run_code(explorer)["forest"].labels_, explorer.forest.labels_)
