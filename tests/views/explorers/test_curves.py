"""The principal curve explorer."""

import numpy as np
import pytest
from frames import get_controls, send_request

import fpwb
from fpwb import views
from fpwb.views.explorers.curves import list_fit_steps


@pytest.fixture(scope="module")
def prints():
    return fpwb.open_dataset("sample")[:12]


def test_step_slider_spans_all_steps_and_finds_edits(prints):
    explorer = views.CurveExplorer(prints)
    explorer.set(ridges="raw")
    steps = list_fit_steps(explorer.principal)
    assert get_controls(explorer)["step"]["value"] == get_controls(explorer)["step"]["high"] == len(steps) - 1
    assert steps[-1].graph is explorer.principal.graph
    explorer.run_action(explorer.show_next_edit)
    step = steps[explorer.view.step]
    assert step.title == "Restructuring: short branches"
    center = np.mean(
        [explorer.canvas.axes["graph"].get_xlim(), explorer.canvas.axes["graph"].get_ylim()], axis=1
    )
    assert np.abs(step.find_edited_junctions() - center).sum(axis=1).min() < 1e-3


def test_last_step_stays_selected_after_refit(prints):
    explorer = views.CurveExplorer(prints)
    explorer.set(max_rounds=1)
    send_request(explorer, "set", name="step", value=get_controls(explorer)["step"]["high"])
    previous_step = get_controls(explorer)["step"]["value"]
    explorer.set(max_rounds=50, tolerance=0.0001)
    assert (
        previous_step < get_controls(explorer)["step"]["value"] == len(list_fit_steps(explorer.principal)) - 1
    )
