"""The synthesis explorer."""

import numpy as np
import pytest
from frames import click_panel, run_code

from fpwb import views


def test_click_moves_nearest_singular_point():
    explorer = views.GrowthExplorer()
    cores, target = explorer.finger.cores, explorer.finger.deltas[0].round() + (20, 10)
    click_panel(explorer, "left", target)
    assert explorer.finger.deltas[0] == pytest.approx(target)
    assert explorer.finger.cores == pytest.approx(cores, abs=0.5)
    assert "a left loop" in explorer.readout
    for dx in 40, -40, -70:
        click_panel(explorer, "left", (cores[0, 0] + dx, target[1]))
    assert "a right loop" in explorer.readout
    assert np.array_equal(run_code(explorer)["finger"].wave, explorer.finger.wave)
