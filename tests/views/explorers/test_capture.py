"""The quality and resolution explorers."""

import numpy as np
import pytest

import fpwb
from fpwb import views
from fpwb.views.explorers.capture import _draw_clarity


@pytest.fixture(scope="module")
def prints():
    return fpwb.open_dataset("sample")[:12]


def test_degradation_lowers_quality_and_is_reported(prints):
    explorer = views.QualityExplorer(prints)
    assert explorer.quality.score == fpwb.assess_quality(prints[0]).score
    for degradation, problem in (
        ({"smudge": 150}, "smudged"),
        ({"fading": 70}, "too faint"),
        ({"contact": 10}, "too small"),
    ):
        explorer.reset()
        explorer.set(degradation)
        assert problem in explorer.quality.problems
        assert explorer.quality.score < fpwb.assess_quality(prints[0]).score


def test_recall_drops_below_two_pixels_per_period(prints):
    table = views.ResolutionExplorer(prints).table.set_index("dpi")
    assert table.recall[500] == 1 and table.recall[200] > 0.9 and table.recall[50] < 0.2
    assert table.score[500] == pytest.approx(fpwb.match(*map(fpwb.extract_minutiae, prints[:2])))


def test_clarity_of_zero_is_drawn_dark():
    explorer = views.QualityExplorer("sample")
    clarity = np.zeros_like(explorer.quality.map)
    explorer.panel("quality", _draw_clarity, clarity, explorer.minutiae.steps.field)
    explorer.canvas.render_panels()
    x, y = explorer.canvas.axes["quality"].transData.transform((208, 240)).astype(int)
    assert explorer.canvas.pixels[-y, x, :3].tolist() == [68, 1, 84]  # the start of viridis


def test_smudge_is_centered_on_foreground(prints):
    page = np.pad(prints[0].image, ((0, 0), (400, 0)), constant_values=255)
    image = views.degrade_print(fpwb.Fingerprint(page), views.Degradation(smudge=80)).image
    assert (image[220:260, 590:630] == 60).all() and (image[:, :400] == 255).all()
