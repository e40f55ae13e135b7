"""The partial result that a widget displays while a collection is reprocessed."""

import io

import numpy as np
import pandas as pd
import pytest
from frames import get_frame, press_button, send_request

import fpwb
from fpwb import views
from fpwb.views.widgets.explorer import PENDING


@pytest.fixture(scope="module")
def prints():
    return [print_ for print_ in fpwb.open_dataset("sample")[:30] if print_.impression < 3]


def record_updates(explorer, on_partial=lambda: None):
    """Return a list that receives the state and the pixels of each later update of the widget."""
    updates = []

    def record_update(change):
        updates.append((change["new"], explorer.canvas.pixels.copy()))
        if len(updates) == 1 and change["new"]["pending_panels"] is not None:
            on_partial()

    get_frame(explorer).observe(record_update, "state")
    return updates


@pytest.mark.parametrize(
    ("name", "control", "values"),
    [
        ("DescriptorExplorer", "descriptor.bands", (1, 2)),
        ("ConfusionExplorer", "descriptor.bands", (1, 2)),
        ("ComparisonExplorer", "descriptor.bands", (1, 2)),
        ("RetrievalExplorer", "descriptor.bands", (1, 2)),
        ("MatchExplorer", "distance", (6, 25)),
    ],
)
def test_partial_result_shows_nothing_of_previous_result(prints, name, control, values):
    """Two explorers with different previous results have the same partial result."""
    partial_results = []
    for previous in {}, {control: values[0]}:
        explorer = getattr(views, name)(prints)
        explorer.set(previous)
        updates = record_updates(explorer)
        send_request(explorer, "set", name=control, value=values[1])
        (partial, pixels), (final, _) = updates
        assert partial["readout"].endswith(PENDING) and not partial["downloads"]
        assert all(button["disabled"] for button in partial["buttons"])
        assert final["pending_panels"] is None and PENDING not in final["readout"] and final["downloads"]
        partial_results.append((partial["readout"], pixels))
    np.testing.assert_equal(*partial_results)


def test_pair_is_answered_first_and_cached_result_is_not_deferred(prints):
    explorer = views.MatchExplorer(prints[:6])
    updates = record_updates(explorer)
    send_request(explorer, "set", name="distance", value=6)
    score = fpwb.match(*map(fpwb.extract_minutiae, prints[:2]), explorer.settings)
    assert updates[0][0]["readout"].startswith(f"The score is {score:.1f} dB")
    send_request(explorer, "set", name="threshold", value=20)
    assert [state["pending_panels"] for state, _ in updates] == [("scores", "det"), None, None]


@pytest.mark.parametrize("action", ["download", "button"])
def test_request_that_cancels_update_gets_new_result(prints, action):
    explorer, files = views.RetrievalExplorer(prints), []
    arguments = {"suffix": "ranks.csv"} if action == "download" else {"name": "pin_curve"}
    record_updates(explorer, lambda: frame.submit_request({"action": action, "arguments": arguments}))
    frame = get_frame(explorer)
    frame.send = lambda message, buffers: files.extend(buffers)
    send_request(explorer, "set", name="metric", value="canberra")
    send_request(explorer, "dismiss")  # waits for the second request
    ranks = pd.read_csv(io.BytesIO(files[0])) if files else explorer.view_state["paper, canberra"].ranks
    assert ranks["distance"].tolist() == pytest.approx(explorer.result.ranks["distance"].tolist(), rel=1e-3)


def test_markup_tables_are_deferred_only_for_other_prints(prints, tmp_path):
    editor = views.MarkupExplorer(prints[:2], directory=tmp_path)
    updates = record_updates(editor)
    for button in "confirm_all", "show_next_print":
        press_button(editor, button)
    send_request(editor, "set", name="filters.low_quality", value=0.9)
    assert [(state["pending_panels"], bool(state["tables"])) for state, _ in updates] == [
        (None, True),
        (None, True),
        ((), False),
        (None, True),
    ]
